#include "tests/simulation/simulation.h"

#include <list>

#include "relay/delivery/drainer.h"
#include "relay/intake/push_intake.h"
#include "relay/intake/queue_intake.h"
#include "relay/space/log_keeper.h"
#include "tests/simulation/auditor.h"
#include "tests/support/memory_engine.h"

namespace forebay::simulation {
namespace {

// Each source is named after its kind.
const std::vector<std::string> kSources = {config::kEventHubsKind, config::kQueueKind,
                                           config::kHttpKind};

struct Settings {
  explicit Settings(World& world)
      : calm(world.OneIn(10)),
        destructive(!calm && world.OneIn(3)),
        has_store(!world.OneIn(5)),
        log{.max_size = world.OneIn(3) ? 40'000 : 1 << 30,
            .sources = kSources,
            .replayable = {config::kEventHubsKind},
            .drop_oldest = destructive && world.OneIn(2)},
        hub{.on_gap = config::OnGap::kContinue,
            .max_batch_size = 1 + world.Below(5),
            .poll_timeout = 300ms,
            .prefetch_count = 5 + world.Below(20),
            .partition_refresh = 10s},
        queue{
            .delete_after = world.OneIn(2) ? config::DeleteAfter::kAck : config::DeleteAfter::kWal,
            .batch_size = 1 + world.Below(5),
            .visibility_timeout = 20s,
            .max_in_flight = 10 + world.Below(30),
            .operation_timeout = 9s},
        batching{.max_batch_rows = 1 + world.Below(40), .ack_timeout = 10s, .max_retry_pause = 3s} {
  }

  bool calm;  // no fault at all
  bool destructive;
  bool has_store;
  storage::LogOptions log;
  config::EventHubs hub;
  config::Queue queue;
  config::Batching batching;
};

// All that a power cut destroys.
struct Relay {
  Relay(World& world, const Settings& settings, testing::MemoryDisk& disk, Queue& queue,
        Table& table, Store& store, Health::Output output)
      : log(*storage::Log::Open(std::make_unique<testing::MemoryEngine>(disk), settings.log)),
        health(std::move(output)),
        context{*log, world.clock, health, shared, static_cast<std::uint64_t>(world.Below(1000))},
        committer(context),
        janitor(context, kSources),
        checkpointer(context, settings.has_store ? &store : nullptr, 1s, [] {}),
        hub_intake(context, config::kEventHubsKind, settings.hub, checkpointer),
        queue_intake(context, config::kQueueKind, settings.queue, queue),
        push_intake(context, config::kHttpKind, "run") {
    for (const std::string& name : kSources) {
      drainers.emplace_back(context,
                            config::Source{.name = name, .target = {.batching = settings.batching}},
                            encoder, table);
    }
  }

  std::unique_ptr<storage::Log> log;
  Health health;
  relay::SharedState shared;
  relay::Context context;
  relay::Committer committer;
  relay::Janitor janitor;
  relay::Checkpointer checkpointer;
  relay::HubIntake hub_intake;
  relay::QueueIntake queue_intake;
  relay::PushIntake push_intake;
  Encoder encoder;
  std::list<relay::Drainer> drainers;
  std::optional<HubConnection> connection;
};

class Simulation {
 public:
  Simulation(std::uint64_t seed, bool narrate) : world_(seed), narrate_(narrate) {
    world_.latency = world_.OneIn(6) ? 2500ms : 100ms;
    world_.bad_events = world_.OneIn(2);
    queue_.deletes_on_ack = settings_.queue.delete_after == config::DeleteAfter::kAck;
    store_.on_advance = [this] { auditor_.CheckCheckpoints(); };
    disk_.on_synced = [this](auto batch) { auditor_.OnSynced(batch); };
    disk_.fault = [this] {
      return world_.Now() < disk_fails_until_ ? Fail(Code::kUnavailable, "I/O error") : Ok();
    };
    if (settings_.log.drop_oldest) auditor_.excuses.insert("dropped");
    Boot();
  }

  Summary Run() {
    world_.faulty = !settings_.calm;
    for (int tick = 0; tick < 300; ++tick) {
      if (world_.OneIn(3)) Produce(world_.Below(4));
      InjectFaults();
      Step(world_.OneIn(30) ? 5s : 300ms);
    }
    world_.faulty = false;
    disk_.spare = 1 << 30;
    Settle();
    if (!world_.bad_events && !settings_.destructive) CheckOrder();
    for (const auto& [body, copies] : world_.delivered) {
      Require(copies == 1 || !settings_.calm, "no duplicate without a fault", body);
    }
    return {world_.trace, world_.delivered.size(), world_.dead_letters.size(), auditor_.losses};
  }

 private:
  void Say(const std::string& text) {
    world_.Trace(text);
    if (narrate_) fmt::print("{:8} {}\n", Millis(world_.Now().time_since_epoch() - 1h), text);
  }

  void Boot() {
    relay_.reset();
    queue_.Reconnect();
    disk_.CutPower(world_.Below(4));
    Say("boot");
    relay_.emplace(world_, settings_, disk_, queue_, table_, store_,
                   [this](Level, auto part, auto state, auto message) {
                     Say(fmt::format("{}: {}: {}", part, state, message));
                   });
  }

  // 0 and 1 are the hub's partitions, 2 is the queue, and 3 the sender.
  std::string Produce(std::int64_t where) {
    std::string body = world_.NewEvent();
    if (where < 2) {
      Hub::Partition& partition = hub_.partition(std::to_string(where));
      partition.last += partition.begin <= partition.last && world_.Fault(15) ? 3 : 1;
      partition.events[partition.last] = body;
    } else if (where == 2) {
      queue_.Put(owed_.emplace_back(body));
    } else {
      relay_->push_intake.Offer("", {body}, [this, body](const Status& status) {
        if (!status.ok()) return;
        Require(world_.synced.contains(body), "a request is confirmed only after the sync", body);
        owed_.push_back(body);
      });
    }
    return body;
  }

  void InjectFaults() {
    const auto for_a_while = [this] { return world_.Now() + 1s * world_.Below(30); };
    if (world_.Fault(100)) Boot();
    if (world_.Fault(150)) disk_fails_until_ = for_a_while();
    if (world_.Fault(100)) disk_.spare = disk_.spare > 0 && world_.OneIn(2) ? 0 : 1 << 30;
    if (world_.Fault(100)) table_.down_until = for_a_while();
    if (world_.Fault(100)) store_.down_until = for_a_while();
    if (world_.Fault(200))
      world_.clock.wall_offset_us += (world_.Below(9) - 4) * 31'536'000'000'000;
    if (world_.Fault(1000)) {
      table_.refuses_all_until = for_a_while();
      // A table that is mended and broken again in mid-proof can frame a good row.
      auditor_.table_has_refused_all = true;
    }
    if (world_.Fault(100) && relay_->connection) {
      relay_->hub_intake.OnDisconnected();
      relay_->connection.reset();
      hub_down_until_ = for_a_while();
    }
    if (settings_.destructive && relay_->log->Lanes(config::kEventHubsKind).size() >= 2) Destroy();
  }

  void Destroy() {
    const std::string id = std::to_string(world_.Below(2));
    Hub::Partition& partition = hub_.partition(id);
    if (world_.Fault(60)) {
      auditor_.excuses.insert("retention");
      partition.begin = std::max(partition.begin, partition.last + 1 - world_.Below(4));
      const auto kept = partition.events.lower_bound(partition.begin);
      if (kept != partition.events.end()) partition.begin = kept->first;
    }
    if (world_.Fault(500) && hub_.created_at_ms == 1) {
      Say("the hub is re-created");
      auditor_.excuses.insert("re-created");
      hub_.generations[++hub_.created_at_ms];
    } else if (world_.Fault(300)) {
      const storage::Sequence after = world_.OneIn(2) ? partition.last : partition.begin - 1;
      Say(fmt::format("partition {} is reset to after {}", id, after));
      auditor_.excuses.insert("reset");
      const storage::Origin origin{config::kEventHubsKind,
                                   config::kEventHubsKind,
                                   settings_.hub.scope(),
                                   id,
                                   {hub_.created_at_ms}};
      Require(relay::ResetPartition(*relay_->log, {origin, after}, 0).ok(), "a reset is taken");
    }
    if (world_.Fault(15)) DamageABlock();
  }

  void DamageABlock() {
    const std::string space = storage::BlockSpace(kSources[world_.Below(3)]);
    auto& records = disk_.synced[space];
    if (records.empty()) return;
    auto& [key, value] = *std::next(records.begin(), world_.Below(std::ssize(records)));
    if (storage::TagOf(key) != storage::Tag::kBlock || !disk_.current[space].contains(key)) return;
    auditor_.excuses.insert("damaged");
    ++value[world_.Below(std::ssize(value))];
    disk_.current[space][key] = value;
  }

  // Each part has a thread of its own, and so may miss a turn.
  void Step(Duration longest) {
    world_.clock.now += longest * world_.Below(100) / 100;
    world_.DeliverWhatIsDue();
    Relay& relay = *relay_;
    if (!relay.connection && world_.Now() >= hub_down_until_) {
      relay.hub_intake.OnConnected(relay.connection.emplace(world_, hub_, relay.hub_intake));
    }
    if (relay.connection) relay.connection->Step();
    const auto turn = [this](auto& part) {
      if (!world_.OneIn(4)) part.Step();
    };
    turn(relay.hub_intake);
    turn(relay.queue_intake);
    turn(relay.push_intake);
    turn(relay.committer);
    for (relay::Drainer& drainer : relay.drainers) {
      for (int request = 0; request < 3; ++request) turn(drainer);
    }
    turn(relay.checkpointer);
    turn(relay.janitor);
  }

  // What is still missing of all that came before `hub` was copied, and of the first `owed`.
  std::string Missing(const Hub& hub, std::size_t owed) {
    for (const auto& [created_at_ms, partitions] : hub.generations) {
      for (const std::string id : {"0", "1"}) {
        const Hub::Partition& partition = partitions.at(id == "1");
        for (const auto& [sequence, body] : partition.events) {
          if (!auditor_.AccountedFor(id, created_at_ms, sequence, body)) return body;
        }
        if (!settings_.has_store || created_at_ms != hub.created_at_ms) continue;
        if (!store_.hub.contains(id) || store_.hub[id].generation.created_at_ms != created_at_ms ||
            store_.hub[id].sequence < partition.last) {
          return "the checkpoint of partition " + id;
        }
      }
    }
    for (std::size_t i = 0; i < owed; ++i) {
      if (!auditor_.AccountedFor(owed_[i]) || queue_.Has(owed_[i])) return owed_[i];
    }
    return "";
  }

  // Once faults stop, everything is accounted for and a fresh event flows from every source.
  void Settle() {
    Say("faults stop");
    const Hub hub = hub_;
    const std::size_t owed = owed_.size();
    std::array<std::vector<std::string>, 4> fresh;
    const auto flows = [this](const std::vector<std::string>& bodies) {
      return std::ranges::any_of(bodies,
                                 [this](const auto& b) { return world_.delivered.contains(b); });
    };
    for (int round = 0; !std::ranges::all_of(fresh, flows) || !Missing(hub, owed).empty();
         ++round) {
      Require(round < 150, "never stuck", Missing(hub, owed));
      for (std::int64_t where = 0; where < 4; ++where) fresh.at(where).push_back(Produce(where));
      for (int tick = 0; tick < 30; ++tick) Step(1s);
    }
  }

  void CheckOrder() {
    std::map<std::string, std::size_t> arrived;
    for (const std::string& body : table_.first_copies) arrived.emplace(body, arrived.size());
    for (const Hub::Partition& partition : hub_.generations[1]) {
      std::size_t previous = 0;
      for (const auto& [sequence, body] : partition.events) {
        if (!arrived.contains(body) || auditor_.table_has_refused_all) continue;
        Require(std::exchange(previous, arrived[body]) <= arrived[body], "in order", body);
      }
    }
  }

  World world_;
  const bool narrate_;
  const Settings settings_{world_};
  testing::MemoryDisk disk_;
  Hub hub_;
  Queue queue_{world_};
  Table table_{world_};
  Store store_{world_};
  Auditor auditor_{world_, hub_, store_};
  std::vector<std::string> owed_;  // put in the queue, or confirmed to the sender
  Instant disk_fails_until_;
  Instant hub_down_until_;
  std::optional<Relay> relay_;
};

}  // namespace

Summary Simulate(std::uint64_t seed, bool narrate) { return Simulation(seed, narrate).Run(); }

}  // namespace forebay::simulation
