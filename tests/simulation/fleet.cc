// Three relays that share a hub through leases, while they come, go, die and freeze.
#include <list>

#include "relay/delivery/drainer.h"
#include "relay/space/log_keeper.h"
#include "tests/simulation/auditor.h"
#include "tests/simulation/simulation.h"
#include "tests/support/memory_engine.h"

namespace forebay::simulation {
namespace {

constexpr Duration kLease = 12s;
constexpr int kPartitions = 7;
const std::string kSource = config::kEventHubsKind;
const config::EventHubs kOptions{.on_gap = config::OnGap::kContinue,
                                 .max_batch_size = 3,
                                 .poll_timeout = 300ms,
                                 .prefetch_count = 20,
                                 .partition_refresh = 10s};

// All that a power cut destroys.
struct Process {
  Process(World& world, testing::MemoryDisk& disk, Table& table, Store& store,
          const std::string& name, Health::Output output)
      : log(*storage::Log::Open(std::make_unique<testing::MemoryEngine>(disk),
                                {.max_size = 1 << 30,
                                 .sources = {kSource},
                                 .replayable = {kSource},
                                 .id_if_new = name})),
        health(std::move(output)),
        context{*log, world.clock, health, shared, static_cast<std::uint64_t>(world.Below(1000))},
        ownership(context, kSource, kOptions, name, kLease, [] {}),
        checkpointer(context, &store, 1s, [] {}, {&ownership}),
        intake(context, kSource, kOptions, checkpointer, &ownership),
        drainer(
            context,
            {.name = kSource, .target = {.batching = {.ack_timeout = 10s, .max_retry_pause = 3s}}},
            encoder, table) {}

  std::unique_ptr<storage::Log> log;
  Health health;
  relay::SharedState shared;
  relay::Context context;
  relay::Committer committer{context};
  relay::Janitor janitor{context, {kSource}};
  relay::Ownership ownership;
  relay::Checkpointer checkpointer;
  relay::HubIntake intake;
  Encoder encoder;
  relay::Drainer drainer;
  std::optional<HubConnection> connection;
  Instant stop_by = kNever;
};

// A box, with its own link to the table.
struct Box {
  Box(World& world, Hub& hub, const Store& store) : table(world), auditor(world, hub, store) {
    disk.on_synced = [this](auto batch) { auditor.OnSynced(batch); };
  }

  Table table;
  Auditor auditor;
  testing::MemoryDisk disk;
  Instant idle_until;  // off, or frozen
  Instant store_cut_until;
  std::optional<Process> process;
};

class Fleet {
 public:
  Fleet(std::uint64_t seed, bool narrate) : world_(seed), narrate_(narrate) {
    hub_.partitions = kPartitions;
    store_.on_advance = [this] { boxes_.front().auditor.CheckCheckpoints(); };
    for (int i = 0; i < 3; ++i) {
      Box& box = boxes_.emplace_back(world_, hub_, store_);
      box.idle_until = world_.Now() + 1s * world_.Below(30);
      if (expiring_) box.auditor.excuses.insert("retention");
    }
  }

  Summary Run() {
    world_.faulty = !planned_;
    for (int tick = 0; tick < 900; ++tick) {
      if (world_.OneIn(2)) Produce();
      for (Box& box : boxes_) Disturb(box);
      if (world_.Fault(400)) store_.down_until = world_.Now() + 1s * world_.Below(40);
      if (expiring_ && !store_.hub.empty() && world_.Fault(40)) Expire();
      Step();
    }
    world_.faulty = false;
    Say("faults stop");
    for (int round = 0; !Unsettled().empty(); ++round) {
      Require(round < 60, "never stuck", Unsettled());
      for (int tick = 0; tick < 30; ++tick) Step();
    }
    int losses = 0;
    for (const Box& box : boxes_) losses += box.auditor.losses;
    for (const auto& [body, copies] : world_.delivered) {
      Require(copies == 1 || !planned_, "no duplicate in a planned hand-over", body);
    }
    return {world_.trace, world_.delivered.size(), 0, losses};
  }

 private:
  void Say(const std::string& text) {
    world_.Trace(text);
    if (narrate_) fmt::print("{:8} {}\n", Millis(world_.Now().time_since_epoch() - 1h), text);
  }

  Hub::Partition& AnyPartition() {
    return hub_.partition(std::to_string(world_.Below(kPartitions)));
  }

  void Produce() {
    Hub::Partition& partition = AnyPartition();
    partition.events[++partition.last] = world_.NewEvent();
  }

  void Expire() {
    Hub::Partition& partition = AnyPartition();
    partition.begin = std::max(partition.begin, partition.last - world_.Below(3));
  }

  void Disturb(Box& box) {
    const Instant a_while = world_.Now() + 1s * world_.Below(50);
    if (!box.process || box.process->stop_by != kNever) return;
    if (world_.OneIn(300)) {
      box.process->ownership.Leave();
      box.process->stop_by = world_.Now() + 10s;
    } else if (world_.Fault(300)) {
      Say("a power cut");
      box.process.reset();
      box.idle_until = a_while;
    } else if (world_.Fault(400)) {
      box.idle_until = a_while;
    }
    if (world_.Fault(200)) box.table.down_until = a_while;
    if (world_.Fault(400)) box.store_cut_until = a_while;
  }

  void Boot(Box& box) {
    box.disk.CutPower(world_.Below(4));
    const std::string name = "run" + std::to_string(++runs_);
    box.process.emplace(world_, box.disk, box.table, store_, name,
                        [this, name](Level, auto part, auto state, auto message) {
                          Say(fmt::format("{} {}: {}: {}", name, part, state, message));
                        });
    Process& process = *box.process;
    process.intake.OnConnected(process.connection.emplace(world_, hub_, process.intake));
  }

  // The steps of a clean stop, as the program takes them.
  void StopIfDue(Box& box) {
    Process& process = *box.process;
    if (process.stop_by == kNever) return;
    if (process.ownership.handing_over() && world_.Now() < process.stop_by) return;
    process.drainer.Stop();
    if (!process.drainer.stopped()) return;
    process.intake.Close();
    process.log->Commit(storage::Sync::kYes).IgnoreError();
    process.checkpointer.Finish().IgnoreError();
    process.log->Commit(storage::Sync::kYes).IgnoreError();
    Say("a clean stop");
    box.process.reset();
    box.idle_until = world_.Now() + 1s * world_.Below(30);
  }

  void Step() {
    world_.clock.now += 4ms * world_.Below(100);
    world_.DeliverWhatIsDue();
    const auto turn = [this](auto& part) {
      if (!world_.OneIn(4)) part.Step();
    };
    for (Box& box : boxes_) {
      if (world_.Now() < box.idle_until) continue;
      if (!box.process) Boot(box);
      Process& process = *box.process;
      store_.cut_off = world_.Now() < box.store_cut_until;
      process.connection->Step();
      turn(process.intake);
      turn(process.committer);
      turn(process.checkpointer);
      if (process.ownership.has_looked() || process.checkpointer.unreachable())
        turn(process.drainer);
      turn(process.janitor);
      StopIfDue(box);
    }
  }

  // What is not yet as it must be in the end.
  std::string Unsettled() {
    for (const std::string& body : world_.synced) {
      if (!world_.delivered.contains(body)) return "a log had " + body;
    }
    std::map<std::string, int> holdings;
    for (const std::string& id : hub_.ids()) {
      // The auditor has seen to it that a checkpoint passes nothing unaccounted for.
      if (!store_.hub.contains(id) || store_.hub[id].sequence != hub_.partition(id).last) {
        return "the checkpoint of partition " + id;
      }
      const auto& [lease, until] = store_.leases[id];
      if (lease.owner.empty() || until <= world_.Now()) return "the lease of partition " + id;
      ++holdings[lease.owner];
    }
    for (const auto& [owner, count] : holdings) {
      if (holdings.size() != 3 || count < kPartitions / 3 || count > kPartitions / 3 + 1)
        return "the split";
    }
    return "";
  }

  World world_;
  const bool narrate_;
  const bool planned_ = world_.OneIn(4);
  const bool expiring_ = !planned_ && world_.OneIn(2);
  Hub hub_;
  Store store_{world_};
  std::list<Box> boxes_;
  int runs_ = 0;
};

}  // namespace

Summary SimulateFleet(std::uint64_t seed, bool narrate) { return Fleet(seed, narrate).Run(); }

}  // namespace forebay::simulation
