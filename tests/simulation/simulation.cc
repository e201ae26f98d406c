// One seeded run: it draws a config, brings faults and commands on, and then lets all settle.
#include "tests/simulation/simulation.h"

#include "relay/ledger/causes.h"
#include "tests/simulation/commands.h"

namespace forebay::simulation {
namespace {

using storage::SkipCause;

constexpr std::int64_t kSmallCap = 256 << 10;
constexpr std::int64_t kRoomyVolume = std::int64_t{1} << 40;

class Simulation {
 public:
  Simulation(std::uint64_t seed, bool narrate) : gateway_(seed, narrate) {
    DrawSettings();
    gateway_.Boot();
  }

  Summary Run() {
    world_.faulty = !calm_;
    for (int tick = 0; tick < 300; ++tick) {
      for (auto events = world_.Below(busy_ ? 3 : 4); events > (busy_ ? 0 : 2); --events) Produce();
      if (tick == 30 && long_outage_)
        (world_.OneIn(2) ? table_.down_until : table_.silent_until) = kNever;
      if (tick == 220 && long_outage_) table_.down_until = table_.silent_until = {};
      InjectFaults();
      if (has_operator_) IssueCommands();
      if (destructive_ && log().Lanes(settings_.hub_source).size() >= 2) Destroy();
      gateway_.Step(world_.OneIn(30) ? 5s : 300ms);
    }
    world_.faulty = false;
    gateway_.disk.volume = kRoomyVolume;
    gateway_.Say("faults stop");
    if (!destructive_ && log().Lanes(settings_.hub_source).size() >= 2 && world_.OneIn(4)) {
      gateway_.Say("but the checkpoint store stays down");
      store_.down_until = kNever;
      Settle(/*with_store=*/false);
      store_.down_until = {};
    }
    Settle(settings_.has_store);
    auditor_.CheckLossesStayOnRecord(gateway_.Losses());
    if (world_.bad_one_in == 0 && !destructive_ && !has_operator_ && !routed_ && !fresh_first_)
      CheckOrder();
    if (!destructive_ && !dropped_letters_) CheckDeadRecords();
    Require(gateway_.hub.longest_wait_for_a_description < 1min,
            "control traffic does not wait behind data");
    for (const auto& [body, copies] : world_.delivered)
      Require(copies == 1 || !calm_ || world_.a_rotation_ran_out, "no duplicate without a fault",
              body);
    return {world_.trace, world_.delivered.size(), world_.dead_letters.size(), auditor_.losses()};
  }

  void PrintLog() {
    fmt::print("The log at the failure:{}\n", DescribeLanes());
    for (const storage::Skip& loss : gateway_.Losses())
      fmt::print("  lane {} lost {} to {}: {}\n", loss.lane, loss.first, loss.last,
                 relay::DescribeCause(loss));
  }

 private:
  storage::Log& log() { return gateway_.context().log; }
  Input AnyInput() { return kInputs.at(world_.Below(4)); }
  Instant AWhile() { return world_.Now() + 1s * world_.Below(30); }

  void Produce() {
    if (!at_the_cap_) {
      gateway_.Produce(AnyInput(), world_.NewBody());
      return;
    }
    const bool bad = world_.bad_one_in > 0 && world_.OneIn(world_.bad_one_in);
    gateway_.Produce(world_.OneIn(3) ? AnyInput() : Input::kHttp,
                     world_.NewBody(bad ? "bad" : "good"));
  }

  void DrawSettings() {
    world_.latency = world_.OneIn(6) ? 2500ms : 100ms;
    world_.bad_one_in = world_.OneIn(2) ? 0 : world_.OneIn(3) ? 2 : 25;
    settings_.has_store = !world_.OneIn(5);
    world_.several_records = world_.OneIn(2);
    if (routed_) settings_.route = 0;
    if (world_.OneIn(4)) world_.bytes_per_second = 16'000;
    if (world_.OneIn(4)) table_.refusal_code = Code::kInternal;
    if (at_the_cap_ && world_.OneIn(2)) world_.bad_one_in = 2;
    if (at_the_cap_ || world_.OneIn(3)) {
      settings_.max_size = kSmallCap;
      settings_.drop_oldest = destructive_ && !world_.OneIn(3);
      world_.padding = busy_ ? 2000 : 200;
    }
    if (world_.OneIn(4)) settings_.keep_delivered = 20s;
    if (world_.OneIn(4)) settings_.min_sync_interval = 1s;
    settings_.streams = 1 + world_.Below(3);
    settings_.hub.on_gap = world_.OneIn(3) ? relay::OnGap::kStop : relay::OnGap::kContinue;
    settings_.hub.max_batch_size = 1 + world_.Below(5);
    settings_.hub.prefetch_count = 5 + world_.Below(20);
    if (world_.OneIn(2)) settings_.queue.delete_after = relay::DeleteAfter::kAck;
    settings_.queue.batch_size = 1 + world_.Below(5);
    // If every message in flight is bad, a refused row rightly waits for a person.
    settings_.queue.max_in_flight = (world_.bad_one_in == 2 ? 40 : 10) + world_.Below(30);
    settings_.batching.max_batch_rows = 1 + world_.Below(at_the_cap_ ? 200 : 40);
    if (fresh_first_) settings_.drain_order = config::DrainOrder::kFreshFirst;
    if (world_.OneIn(4)) settings_.batching.max_batch_delay = 1s * world_.Below(5);
    if (world_.OneIn(4))
      settings_.priorities[world_.OneIn(2) ? kHttpKind : kQueueKind] = world_.Below(10);
    if (world_.OneIn(4)) settings_.stripes = 2 + world_.Below(2);
    // Requests that other stripes have taken are sent again when one ends early.
    if (world_.OneIn(4) && (!calm_ || settings_.stripes == 1)) table_.acks_part_one_in = 10;
  }

  void InjectFaults() {
    testing::MemoryDisk& disk = gateway_.disk;
    if (world_.Fault(100)) {
      if (world_.OneIn(4)) settings_.hub_source += "-renamed";
      if (routed_ && world_.OneIn(2))
        settings_.route = world_.OneIn(3) ? RouteRule() : world_.Below(3);
      gateway_.Boot();
    }
    // A failing disk would excuse the very refusals that a run at the cap looks for.
    if (!at_the_cap_ && world_.Fault(150)) gateway_.disk_fails_until = AWhile();
    if (!at_the_cap_ && world_.Fault(100))
      disk.volume =
          disk.volume == kRoomyVolume && world_.OneIn(2) ? disk.total() / 2 : kRoomyVolume;
    if (world_.Fault(100)) table_.down_until = std::max(table_.down_until, AWhile());
    if (world_.Fault(100)) store_.down_until = AWhile();
    if (routed_ && world_.Fault(60)) gateway_.route_table.down_until = AWhile();
    if (world_.Fault(200))
      world_.clock.wall_offset_us += (world_.Below(9) - 4) * 31'536'000'000'000;
    if (world_.Fault(1000)) {
      table_.refuses_all_until = AWhile();
      // If a table is fixed and broken again during a search for a refused row, a good row can be
      // taken for the refused one.
      auditor_.table_has_refused_all = true;
    }
    if (world_.Fault(100)) gateway_.DisconnectHub(AWhile());
  }

  // A command may fail, as when the disk does. The promises hold either way.
  void IssueCommands() {
    const std::vector<storage::Lane> lanes =
        world_.Fault(15) ? log().StagedLanes() : std::vector<storage::Lane>();
    if (lanes.empty()) return;
    const storage::Lane& lane = lanes[world_.Below(std::ssize(lanes))];
    const std::int64_t choice = world_.Below(12);
    Status status;
    if (choice < 2) status = RetryDeadLetters(gateway_);
    if (choice == 2 || choice == 3) {
      std::vector<std::string> ids = DeadLetterIds(gateway_);
      std::erase_if(ids, [this](const std::string& /*id*/) { return world_.OneIn(2); });
      if (!ids.empty()) status = RetryDeadLetters(gateway_, ids);
    }
    if (choice == 4) world_.bad_events_fixed = world_.OneIn(3);
    if (choice == 5 && world_.OneIn(2)) status = DropLetters();
    if (choice == 6) status = Import(gateway_, world_.Below(50), 1 + world_.Below(4));
    if (choice == 7) status = Replay(gateway_, lane);
    if (choice >= 10 && destructive_)
      status = DropBacklog(gateway_, lane.id, lane.durable.sequence - world_.Below(3));
    if (!status.ok()) gateway_.Say(Message(status));
  }

  void Destroy() {
    Hub& hub = gateway_.hub;
    const Input input = kInputs.at(world_.Below(2));
    Hub::Partition& partition = hub.partition(gateway_.OriginOf(input).partition);
    if (world_.Fault(60)) {
      if (settings_.hub.on_gap == relay::OnGap::kContinue)
        auditor_.allowed_causes.insert(SkipCause::kExpired);
      partition.begin = std::max(partition.begin, partition.last + 1 - world_.Below(4));
      partition.begin_lags_by = world_.OneIn(2) ? world_.Below(5) : 0;
      const auto kept = partition.events.lower_bound(partition.begin);
      if (kept != partition.events.end()) partition.begin = kept->first;
      gateway_.Say(fmt::format("partition {} now begins at {}", gateway_.OriginOf(input).partition,
                               partition.begin));
    }
    if (world_.Fault(500) && hub.created_at_ms == 1) {
      gateway_.Say("the hub is re-created");
      auditor_.allowed_causes.insert(SkipCause::kSourceRecreated);
      hub.generations[++hub.created_at_ms];
    } else if (world_.Fault(300)) {
      ResetPartition(gateway_, input, world_.OneIn(2) ? partition.last : partition.begin - 1)
          .IgnoreError();
    }
    if (damaging_ && world_.Fault(15)) DamageABlock();
    if (!damaging_ && settings_.has_store && world_.Fault(100)) BackUpOrRestoreTheStore();
  }

  void BackUpOrRestoreTheStore() {
    if (!backup_) {
      backup_ = store_.tables();
      return;
    }
    gateway_.Say("the checkpoint store is restored from a backup");
    store_.tables() = *std::exchange(backup_, std::nullopt);
  }

  void DamageABlock() {
    testing::MemoryDisk& disk = gateway_.disk;
    const std::string space = storage::BlockSpace(gateway_.OriginOf(AnyInput()).source);
    auto& records = disk.synced[space];
    if (records.empty()) return;
    auto& [key, value] = *std::next(records.begin(), world_.Below(std::ssize(records)));
    const auto current = disk.current[space].find(key);
    if (storage::TagOf(key) != storage::Tag::kBlock || current == disk.current[space].end() ||
        current->second != value)
      return;
    auditor_.allowed_causes.insert({SkipCause::kDamaged, SkipCause::kDamagedAndExpired,
                                    SkipCause::kDamagedAndSourceRecreated,
                                    SkipCause::kDamagedAndLostBySource});
    ++value[world_.Below(std::ssize(value))];
    current->second = value;
  }

  // What is still missing of all that came before `hub` was copied, and of the first `owed`.
  std::string Missing(const Hub& hub, std::size_t owed, bool with_store) {
    for (const auto& [created_at_ms, partitions] : hub.generations) {
      for (const std::string id : {"0", "1"}) {
        const Hub::Partition& partition = partitions.at(id == "1" ? 1 : 0);
        for (const auto& [sequence, body] : partition.events) {
          if (!auditor_.AccountedFor(id, created_at_ms, sequence, body))
            return fmt::format("{}, sequence {} of partition {}", body, sequence, id);
        }
        if (!with_store || created_at_ms != hub.created_at_ms) continue;
        if (!store_.hub.contains(id) || store_.hub[id].generation.created_at_ms != created_at_ms ||
            store_.hub[id].sequence < partition.last) {
          return "the checkpoint of partition " + id;
        }
      }
    }
    for (std::size_t i = 0; i < owed; ++i) {
      const std::string& body = gateway_.owed[i];
      if (!auditor_.AccountedFor(body) || gateway_.queue.Has(body)) return body;
    }
    for (const storage::Skip& loss :
         with_store ? gateway_.Losses() : std::vector<storage::Skip>()) {
      if (!loss.summary() && !store_.Has(loss.origin, loss.last))
        return "a loss record in the store";
    }
    for (const storage::Lane& lane : log().Lanes()) {
      if (!lane.is_intake() || (lane.ended() && store_.down_until != kNever))
        return fmt::format("the end of lane {}", lane.id);
    }
    return "";
  }

  std::string DescribeLanes() {
    std::string text;
    for (const storage::Lane& lane : log().Lanes()) {
      text += fmt::format("\n  lane {} of {} partition {}: from {}, acked {}, durable {}", lane.id,
                          lane.origin.source, lane.origin.partition, lane.start, lane.acked(),
                          lane.durable.sequence);
    }
    for (const Condition& condition : gateway_.context().health.Conditions()) {
      if (condition.state != State::kOk)
        text += fmt::format("\n  {}: {}", condition.part.name, Message(condition.last_error));
    }
    return text;
  }

  // Does what the relay's messages ask a person to do, and nothing else.
  void AttendToMessages() {
    for (const Condition& condition : gateway_.context().health.Conditions()) {
      if (condition.state != State::kBlocked) continue;
      const std::string message = Message(condition.last_error);
      if (message.find("forebay deadletter") != std::string::npos) {
        // A relay that blames a few dead letters for a full log stays stuck, and so fails.
        if (gateway_.DeadLetterBytes() > settings_.max_size / 32) DropLetters().IgnoreError();
      }
      for (const Input input : {Input::kPartition0, Input::kPartition1}) {
        const storage::Origin origin = gateway_.OriginOf(input);
        if (condition.part.name == relay::PartitionPart(origin).name &&
            settings_.hub.on_gap == relay::OnGap::kStop)
          ResetPartition(gateway_, input, gateway_.hub.partition(origin.partition).begin - 1)
              .IgnoreError();
      }
    }
  }

  // Once faults stop, everything is accounted for and a fresh event flows from every source.
  void Settle(bool with_store) {
    const Hub hub = gateway_.hub;
    const std::size_t owed = gateway_.owed.size();
    std::map<Input, std::vector<std::string>> fresh;
    const auto flows = [&](Input input) {
      return std::ranges::any_of(
          fresh[input], [this](const auto& body) { return world_.delivered.contains(body); });
    };
    for (int round = 0;; ++round) {
      const std::string missing = Missing(hub, owed, with_store);
      if (missing.empty() && std::ranges::all_of(kInputs, flows)) return;
      if (round == 400) Require(false, "never stuck", missing + DescribeLanes());
      for (const Input input : kInputs) {
        if (!flows(input) || round % 8 == 0)
          fresh[input].push_back(gateway_.Produce(input, world_.NewBody()));
      }
      for (int tick = 0; tick < 30; ++tick) gateway_.Step(1s);
      AttendToMessages();
    }
  }

  Status DropLetters() {
    dropped_letters_ = true;
    return DropDeadLetters(gateway_);
  }

  // Retries and changes of route lose no record.
  void CheckDeadRecords() {
    std::set<std::string> owed = world_.dead_records;
    relay::DeadLetterChoice all;
    for (relay::DeadLetters::More more = all.after; more;) {
      all.after = *more;
      more = gateway_.context()
                 .ledger.dead_letters
                 .List(all, {},
                       [&](const relay::DeadLetter& letter) {
                         for (const std::string& record : MissingRecords(*letter.event))
                           owed.erase(record);
                       })
                 .value();
    }
    for (const std::string& record : owed)
      Require(world_.rows.contains(record), "a bad record is a row or in a letter", record);
  }

  void CheckOrder() {
    std::map<std::string, std::size_t> arrived;
    for (const std::string& body : table_.first_copies) arrived.emplace(body, arrived.size());
    for (const Hub::Partition& partition : gateway_.hub.generations[1]) {
      std::size_t previous = 0;
      for (const auto& [sequence, body] : partition.events) {
        if (!arrived.contains(body) || auditor_.table_has_refused_all) continue;
        Require(std::exchange(previous, arrived[body]) <= arrived[body], "in order", body);
      }
    }
  }

  Gateway gateway_;
  World& world_ = gateway_.world;
  Settings& settings_ = gateway_.settings;
  Table& table_ = gateway_.table;
  Store& store_ = gateway_.store;
  Auditor& auditor_ = gateway_.auditor;

  const bool calm_ = world_.OneIn(10);                  // no fault at all
  const bool destructive_ = !calm_ && world_.OneIn(2);  // events may be lost
  const bool damaging_ = destructive_ && world_.OneIn(2);
  const bool has_operator_ = !calm_ && world_.OneIn(2);
  const bool at_the_cap_ = !calm_ && world_.OneIn(8);  // one source fills a small log in an outage
  const bool long_outage_ = at_the_cap_ || (!calm_ && world_.OneIn(4));  // after a healthy start
  const bool busy_ = at_the_cap_ || world_.OneIn(6);
  const bool routed_ = world_.OneIn(3);
  const bool fresh_first_ = world_.OneIn(3);
  bool dropped_letters_ = false;
  std::optional<Store::Backup> backup_;
};

}  // namespace

Summary Simulate(std::uint64_t seed, bool narrate) {
  Simulation simulation(seed, narrate);
  try {
    return simulation.Run();
  } catch (const std::runtime_error&) {
    if (narrate) simulation.PrintLog();
    throw;
  }
}

}  // namespace forebay::simulation
