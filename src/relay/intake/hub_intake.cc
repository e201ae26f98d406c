#include "relay/intake/hub_intake.h"

#include <algorithm>

#include "base/text.h"
#include "relay/ledger/ledger.h"

namespace forebay::relay {
namespace {

// How long a partition that has a local position waits for the checkpoint store, which may have a
// later one.
constexpr Duration kWaitForStore = 1500ms;
// Partitions that are being read are described in turn, for their lag and to find silent links.
constexpr Duration kRoutineDescribeEvery = 500ms;
constexpr std::size_t kLeastRoutineDescribes = 8;
constexpr int kFirstLookAttempts = 3;

}  // namespace

HubIntake::HubIntake(const Context& context, storage::Origin hub, const HubOptions& options,
                     Checkpointer& checkpointer, Ownership* ownership)
    : hub_{context, options},
      origin_(std::move(hub)),
      source_(origin_.source),
      checkpointer_(checkpointer),
      ownership_(ownership),
      backoff_(200ms, options.longest_pause, context.seed) {}

storage::Origin HubIntake::OriginOf(const std::string& partition,
                                    storage::Generation generation) const {
  return {source_, origin_.kind, origin_.scope, partition, generation};
}

std::vector<storage::Lane> HubIntake::LanesOf(const std::string& partition) const {
  return hub_.context.ledger.lanes.Current(OriginOf(partition, {}));
}

PartitionReader& HubIntake::reader(const std::string& partition) {
  return *(refetchers_.contains(partition) ? refetchers_ : readers_).at(partition);
}

void HubIntake::ForEachActive(
    const std::function<void(const std::string&, PartitionReader&)>& visit) {
  for (auto& [id, reader] : refetchers_) visit(id, *reader);
  for (auto& [id, reader] : readers_) {
    if (!refetchers_.contains(id)) visit(id, *reader);
  }
}

void HubIntake::FollowLanes() {
  const bool one_ended =
      std::erase_if(refetchers_, [](const auto& e) { return e.second->done(); }) > 0;
  const storage::LaneId next_lane = hub_.context.log.next_lane();
  if (std::exchange(lanes_followed_, next_lane) == next_lane && !one_ended) return;
  for (const storage::Lane& lane : hub_.context.log.StagedLanes(source_)) {
    const std::string& partition = lane.origin.partition;
    const auto reading = readers_.find(partition);
    if (!SameScope(lane.origin, OriginOf(partition, {}))) {
      if (!lane.wants_fetching()) continue;
      PartitionReader(hub_, lane).GiveUp(storage::SkipCause::kDamagedAndSourceChanged);
    } else if (lane.wants_fetching() && !refetchers_.contains(partition)) {
      if (ownership_ != nullptr && reading == readers_.end()) continue;
      if (reading != readers_.end()) reading->second->Close();
      refetchers_[partition] = std::make_unique<PartitionReader>(hub_, lane);
    } else if (lane.is_intake() && !lane.ended() && reading != readers_.end() &&
               lane.id > reading->second->lane()) {
      reading->second->Close();
      reading->second = std::make_unique<PartitionReader>(hub_, lane);
    }
  }
}

void HubIntake::OnConnected(HubLink& link) {
  hub_.link = &link;
  refresh_at_ = hub_.context.clock.Now();
  events_taken_before_ = hub_.events_taken;
}

Instant HubIntake::OnDisconnected(const Status& cause) {
  const Instant now = hub_.context.clock.Now();
  ReportIfWorking(now);
  hub_.link = nullptr;
  describing_ = working_ = false;
  answered_at_.reset();
  ForEachActive([](const auto& /*id*/, PartitionReader& reader) { reader.OnDisconnected(); });
  if (!cause.ok()) hub_.context.health.Trouble(SourcePart(source_), cause);
  return now + backoff_.Next();
}

// An answer alone is no progress: each connection may go on to fail at its first attach.
void HubIntake::ReportIfWorking(Instant now) {
  if (working_ || !answered_at_) return;
  working_ = hub_.events_taken > events_taken_before_ || now >= *answered_at_ + kSettlesIn;
  if (working_) backoff_.Reset();
  const Part part = SourcePart(source_);
  if (working_ || hub_.context.health.state(part) == State::kOk) {
    hub_.context.health.Fine(
        part, fmt::format("connected to hub {} at {}", origin_.scope.at(1), origin_.scope.at(0)));
  }
}

void HubIntake::ReportIfCaughtUp() {
  if (caught_up_ || !partition_ids_ || (ownership_ != nullptr && !has_its_share_)) return;
  caught_up_ = std::ranges::all_of(*partition_ids_, [this](const std::string& id) {
    const auto reading = readers_.find(id);
    return reading != readers_.end() ? reading->second->caught_up()
                                     : ownership_ != nullptr || !Assigned(id);
  });
  if (caught_up_)
    hub_.context.shared.Count(
        source_, [](SourceCounters& counters) { counters.has_read_initial_backlog = true; });
}

std::optional<TimeSearch> HubIntake::TimeToFind() const {
  if (hub_.options.start_time_ms && !first_look_.empty() && readers_.empty() &&
      start_known_.empty())
    return TimeSearch{*hub_.options.start_time_ms};
  std::optional<TimeSearch> search;
  for (const auto& [id, reader] : readers_) {
    const std::int64_t at_ms = reader->start_at_ms().value_or(0);
    if (at_ms == 0) continue;
    if (!search) search = {.at_ms = at_ms, .epochs = hub_.epochs, .only = std::set<std::string>()};
    if (search->at_ms == at_ms) search->only->insert(id);
  }
  return search;
}

void HubIntake::OnDescribed(const HubFacts& facts) {
  describing_ = false;
  const Instant now = hub_.context.clock.Now();
  if (!answered_at_) answered_at_ = now;
  hub_.partitions = std::max<std::int64_t>(1, std::ssize(facts.ids));
  hub_.replicated = facts.replicated;
  if (!first_looked_at_) first_looked_at_ = now;
  TellReaders(facts);
  if (!looking_for_partitions_) return;
  if (std::exchange(created_at_ms_, facts.created_at_ms) != facts.created_at_ms) {
    first_look_.clear();
    std::erase_if(awaiting_start_,
                  [this](const auto& entry) { return !readers_.contains(entry.first); });
  }
  // "Latest" means when the relay first looked, however long the store then takes.
  const bool first_time = !WasReadBefore(facts) && (hub_.options.start_mode != StartMode::kLatest ||
                                                    awaiting_start_.empty());
  if (first_time && !ContinueFirstLook(facts)) return;
  looking_for_partitions_ = false;
  refresh_at_ = now + hub_.options.partition_refresh;
  partition_ids_ = facts.ids;
  Propose(facts, first_time);
  ReportAbsentPartitions(facts);
}

void HubIntake::TellReaders(const HubFacts& facts) {
  ForEachActive([&](const std::string& id, PartitionReader& reader) {
    const auto found = std::ranges::find(facts.partitions, id, &PartitionFacts::id);
    if (found != facts.partitions.end()) return reader.OnFacts(facts.created_at_ms, &*found);
    if (!facts.ids.contains(id)) return reader.OnFacts(facts.created_at_ms, nullptr);
    reader.OnHubFacts(facts.created_at_ms);
    if (facts.failures.contains(id)) reader.OnDescribeFailed(facts.failures.at(id));
  });
}

void HubIntake::ReportAbsentPartitions(const HubFacts& facts) {
  std::vector<std::string> absent;
  for (const std::string& id : hub_.options.partitions.value_or(std::set<std::string>())) {
    if (!facts.ids.contains(id)) absent.push_back(id);
  }
  const Part part = SourcePart(source_, "partitions of ");
  if (absent.empty()) return hub_.context.health.Forget(part);
  hub_.context.health.Trouble(
      part,
      Fail(Code::kNotFound, "the hub has no partition {}; check `partitions`", Join(absent, ", ")));
}

bool HubIntake::WasReadBefore(const HubFacts& facts) const {
  return !readers_.empty() || !start_known_.empty() ||
         std::ranges::any_of(facts.ids, [this](const auto& id) { return !LanesOf(id).empty(); });
}

bool HubIntake::ContinueFirstLook(const HubFacts& facts) {
  for (const PartitionFacts& partition : facts.partitions)
    first_look_[partition.id].facts = partition;
  for (const auto& [id, cause] : facts.failures) ++first_look_[id].failures;
  bool complete = true;
  for (const std::string& id : facts.ids) {
    if (first_look_[id].facts || first_look_[id].failures >= kFirstLookAttempts) continue;
    to_describe_.AddUrgent(id);
    complete = false;
  }
  return complete;
}

std::int64_t HubIntake::StartTimeMs() const {
  if (hub_.options.start_time_ms) return std::max<std::int64_t>(0, *hub_.options.start_time_ms);
  if (hub_.options.start_mode == StartMode::kEarliest) return 0;
  const Clock& clock = hub_.context.clock;
  return clock.WallMicros() / 1000 - Millis(clock.Now() - first_looked_at_.value_or(clock.Now()));
}

// start_mode holds only for a hub that has never been read. Later partitions are read whole. For a
// partition that could not be described, its reader finds the position once that is possible.
void HubIntake::Propose(const HubFacts& facts, bool first_time) {
  const auto unstarted = [this](const std::string& id) {
    return !readers_.contains(id) && !start_known_.contains(id);
  };
  if (std::ranges::none_of(facts.ids, unstarted)) return;

  const bool latest = hub_.options.start_mode == StartMode::kLatest;
  for (const std::string& id : facts.ids) {
    if (!unstarted(id) || (latest && awaiting_start_.contains(id))) continue;
    StartProposal& proposal = awaiting_start_[id];
    proposal = {OriginOf(id, {.created_at_ms = facts.created_at_ms})};
    if (const auto lanes = LanesOf(id); !lanes.empty()) {
      // What lies between the lanes of a shared partition was another relay's to read.
      const storage::Lane& first = ownership_ == nullptr ? lanes.front() : lanes.back();
      proposal = {first.origin, first.start, first.start};
    } else if (const auto seen = first_time ? first_look_[id].facts : std::nullopt) {
      proposal.if_hub_is_new =
          seen->before_time.value_or(latest ? seen->last : seen->before_oldest());
    } else if (first_time) {
      proposal.start_at_ms = StartTimeMs();
    }
  }

  std::vector<StartProposal> proposals;
  std::vector<Checkpoint> as_proposed;
  for (const auto& [partition, proposal] : awaiting_start_) {
    proposals.push_back(proposal);
    as_proposed.push_back({.partition = partition,
                           .generation = proposal.origin.generation,
                           .sequence = proposal.if_hub_is_new,
                           .start_at_ms = proposal.start_at_ms});
  }
  if (!checkpointer_.has_store()) {
    Adopt(as_proposed);
    return;
  }
  checkpointer_.Ask(source_, std::move(proposals));
  resume_from_log_at_ = hub_.context.clock.Now() + kWaitForStore;
}

bool HubIntake::Assigned(const std::string& partition) const {
  return !hub_.options.partitions || hub_.options.partitions->contains(partition);
}

void HubIntake::Adopt(const std::vector<Checkpoint>& checkpoints) {
  std::vector<Checkpoint> mine;
  for (const Checkpoint& stored : checkpoints) {
    if (awaiting_start_.erase(stored.partition) == 0) continue;
    start_known_.insert(stored.partition);
    if (ownership_ == nullptr && Assigned(stored.partition)) mine.push_back(stored);
  }
  Begin(mine);
  if (ownership_ != nullptr) ownership_->SetPartitions({start_known_.begin(), start_known_.end()});
  if (awaiting_start_.empty()) hub_.context.health.Fine(SourcePart(source_, "start of "));
}

void HubIntake::Begin(const std::vector<Checkpoint>& checkpoints) {
  std::vector<NewLane> opening;

  for (const Checkpoint& stored : checkpoints) {
    const std::vector<storage::Lane> lanes = LanesOf(stored.partition);
    const auto reading = readers_.find(stored.partition);
    if (!lanes.empty()) {
      const storage::Lane& local = lanes.back();
      const storage::Sequence position =
          reading == readers_.end() ? local.durable.sequence : reading->second->position();
      const bool stored_is_later = stored.generation == local.origin.generation
                                       ? stored.sequence > position
                                       : stored.generation.resets > local.origin.generation.resets;
      if (!stored_is_later) {
        if (reading != readers_.end()) continue;
        StartReader(local);
        continue;
      }
    }
    if (reading != readers_.end()) reading->second->Close();
    opening.push_back({OriginOf(stored.partition, stored.generation), stored.sequence,
                       stored.fingerprint, stored.start_at_ms});
  }
  if (opening.empty()) return;
  for (const storage::Lane& lane : hub_.context.ledger.lanes.Open(opening)) StartReader(lane);
}

void HubIntake::StartReader(const storage::Lane& lane) {
  const std::string& id = lane.origin.partition;
  readers_[id] = std::make_unique<PartitionReader>(hub_, lane);
  // The start may have been decided after the connection was lost.
  if (const auto look = first_look_.extract(id);
      look && look.mapped().facts && hub_.link != nullptr)
    readers_[id]->OnEarlierFacts(created_at_ms_, *look.mapped().facts);
}

void HubIntake::StopReading(const std::string& partition) {
  for (auto* readers : {&refetchers_, &readers_}) {
    const auto leaving = readers->extract(partition);
    if (!leaving) continue;
    leaving.mapped()->Close();
    hub_.context.health.Forget(leaving.mapped()->part());
  }
  hub_.epochs.erase(partition);
  hub_.context.shared.Count(source_,
                            [&](SourceCounters& counters) { counters.hub_ends.erase(partition); });
}

void HubIntake::FollowGrants() {
  for (const auto& [partition, epoch] : Epochs(hub_.epochs)) {
    if (!reader(partition).evicted()) continue;
    StopReading(partition);
    hub_.context.ledger.lanes.SetLease(LanesOf(partition).back().id, epoch, /*handed_over=*/true);
    ownership_->OnEvicted(partition, evicted_[partition] = epoch);
    hub_.context.health.Note(Level::kWarning, PartitionPart(OriginOf(partition, {})).name,
                             "another reader has taken it; this relay waits for a new lease");
  }
  std::optional<Grants> grants = ownership_->TakeGrants();
  if (!grants) return;
  hub_.leases_confirmed = true;
  has_its_share_ = grants->has_its_share;
  std::erase_if(grants->partitions,
                [this](const auto& grant) { return grant.second.epoch <= evicted_[grant.first]; });
  for (const auto& [partition, epoch] : Epochs(hub_.epochs)) {
    const auto grant = grants->partitions.find(partition);
    if (grant == grants->partitions.end() || grant->second.epoch != epoch) StopReading(partition);
  }
  std::vector<Checkpoint> checkpoints;
  for (const auto& [partition, grant] : grants->partitions) checkpoints.push_back(grant.checkpoint);
  Begin(checkpoints);
  for (const auto& [partition, grant] : grants->partitions) hub_.epochs[partition] = grant.epoch;
  RecordLeases(grants->held);
  for (const std::string& partition : grants->without_checkpoint) {
    if (start_known_.erase(partition) > 0) refresh_at_ = hub_.context.clock.Now();
  }
  lanes_followed_ = 0;
  ownership_->OnApplied(grants->version);
}

void HubIntake::RecordLeases(const std::set<std::string>& held) {
  std::map<std::string, storage::Lane> latest;
  for (const storage::Lane& lane : hub_.context.log.StagedLanes(source_)) {
    if (lane.is_intake() && !lane.ended() && SameScope(lane.origin, OriginOf("", {})))
      latest[lane.origin.partition] = lane;
  }
  for (const auto& [partition, lane] : latest) {
    const auto reading = hub_.epochs.find(partition);
    const bool is_read = reading != hub_.epochs.end();
    const std::int64_t epoch = is_read ? reading->second : lane.reading.epoch;
    const bool was_handed_over = lane.state == storage::LaneState::kHandedOver;
    const bool handed_over = !is_read && (was_handed_over || !held.contains(partition));
    if (epoch != lane.reading.epoch || handed_over != was_handed_over)
      hub_.context.ledger.lanes.SetLease(lane.id, epoch, handed_over);
  }
}

// While the store is unreachable, a relay goes on reading the partitions that it last held.
void HubIntake::ResumeFromLog() {
  resume_from_log_at_ = kNever;
  std::set<std::string> undecided =
      ownership_ == nullptr || hub_.leases_confirmed ? std::set<std::string>() : start_known_;
  for (const auto& [partition, proposal] : awaiting_start_) undecided.insert(partition);
  std::vector<std::string> waiting;
  for (const std::string& partition : undecided) {
    if (readers_.contains(partition) || !Assigned(partition)) continue;
    const auto lanes = LanesOf(partition);
    if (lanes.empty() && awaiting_start_.contains(partition)) waiting.push_back(partition);
    if (lanes.empty() ||
        (ownership_ != nullptr &&
         (hub_.leases_confirmed || lanes.back().state == storage::LaneState::kHandedOver)))
      continue;
    readers_[partition] = std::make_unique<PartitionReader>(hub_, lanes.back());
    if (ownership_ != nullptr) hub_.epochs[partition] = lanes.back().reading.epoch;
  }
  lanes_followed_ = 0;
  if (waiting.empty()) return;
  hub_.context.health.Trouble(
      SourcePart(source_, "start of "),
      Fail(Code::kUnavailable,
           "the log has no position for partition {}, so reading there waits for Lakebase",
           Join(waiting, ", ")));
}

void HubIntake::Describe(Instant now) {
  bool wanted = looking_for_partitions_;
  ForEachActive([&](const std::string& id, const PartitionReader& reader) {
    if (reader.WantsFacts()) to_describe_.AddUrgent(id);
    wanted |= reader.WantsHubFacts();
  });
  if (!looking_for_partitions_ && now >= refresh_at_) {
    wanted = looking_for_partitions_ = true;
    first_look_.clear();
    std::set<std::string> reading;
    ForEachActive([&](const std::string& id, const auto& /*reader*/) { reading.insert(id); });
    to_describe_.AddRoutine(
        reading, std::max<std::size_t>(kLeastRoutineDescribes,
                                       hub_.options.partition_refresh / kRoutineDescribeEvery));
  }
  const std::vector<std::string> partitions = to_describe_.Next();
  if (!wanted && partitions.empty()) return;
  describing_ = true;
  ++hub_.describes_begun;
  hub_.link->Describe(partitions);
}

Instant HubIntake::Step() {
  const Instant now = hub_.context.clock.Now();
  FollowLanes();
  if (!awaiting_start_.empty()) {
    if (const auto answer = checkpointer_.TakeAnswer(source_)) Adopt(*answer);
  }
  if (ownership_ != nullptr) FollowGrants();
  if (resume_from_log_at_ != kNever &&
      (now >= resume_from_log_at_ || checkpointer_.unreachable())) {
    ResumeFromLog();
  }
  FollowLanes();
  Instant next = resume_from_log_at_;
  const Room room = hub_.context.space.RoomFor(source_);
  ForEachActive([&](const auto& /*id*/, PartitionReader& reader) {
    next = std::min(next, reader.Step(room));
  });
  ReportIfCaughtUp();
  if (hub_.link == nullptr) return next;
  ReportIfWorking(now);
  if (!describing_) Describe(now);
  return describing_ ? next : std::min(next, refresh_at_);
}

void HubIntake::Close() {
  ForEachActive([](const auto& /*id*/, PartitionReader& reader) { reader.Close(); });
}

}  // namespace forebay::relay
