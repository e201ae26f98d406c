#include "relay/intake/hub_intake.h"

#include <algorithm>

#include "base/text.h"
#include "relay/ledger/reset.h"

namespace forebay::relay {
namespace {

// How long a partition with a local position gives the checkpoint store to name a later one.
constexpr Duration kWaitForStore = 1500ms;

}  // namespace

HubIntake::HubIntake(const Context& context, std::string source, const config::EventHubs& options,
                     Checkpointer& checkpointer, Ownership* ownership)
    : hub_{context, options},
      source_(std::move(source)),
      checkpointer_(checkpointer),
      ownership_(ownership) {}

storage::Origin HubIntake::OriginOf(const std::string& partition,
                                    storage::Generation generation) const {
  return {source_, config::kEventHubsKind, hub_.options.scope(), partition, generation};
}

std::vector<storage::Lane> HubIntake::LanesOf(const std::string& partition) const {
  return CurrentLanes(hub_.context.log, OriginOf(partition, {}));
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
      PartitionReader(hub_, lane)
          .GiveUp("damaged in the log, and the source reads another hub now");
    } else if (lane.wants_fetching() && !refetchers_.contains(partition)) {
      if (ownership_ != nullptr && reading == readers_.end()) continue;
      if (reading != readers_.end()) reading->second->Close();
      refetchers_[partition] = std::make_unique<PartitionReader>(hub_, lane);
    } else if (!lane.resend && reading != readers_.end() && lane.id > reading->second->lane()) {
      reading->second->Close();
      reading->second = std::make_unique<PartitionReader>(hub_, lane);
    }
  }
}

void HubIntake::OnConnected(HubLink& link) {
  hub_.link = &link;
  describe_all_at_ = hub_.context.clock.Now();
}

void HubIntake::OnDisconnected() {
  hub_.link = nullptr;
  describing_ = false;
  ForEachActive([](const auto& /*id*/, PartitionReader& reader) { reader.OnDisconnected(); });
}

void HubIntake::OnDescribed(const HubFacts& facts) {
  describing_ = false;
  ForEachActive([&](const std::string& id, PartitionReader& reader) {
    const auto found = std::ranges::find(facts.partitions, id, &PartitionFacts::id);
    if (found != facts.partitions.end()) {
      reader.OnFacts(facts.created_at_ms, &*found);
    } else if (describing_all_ || std::ranges::count(asked_about_, id) > 0) {
      reader.OnFacts(facts.created_at_ms, nullptr);
    }
  });
  if (!describing_all_) return;
  hub_.partitions = std::max<std::int64_t>(1, std::ssize(facts.partitions));
  Propose(facts);
  std::vector<std::string> absent;
  for (const std::string& id : hub_.options.partitions.value_or(std::set<std::string>())) {
    if (std::ranges::count(facts.partitions, id, &PartitionFacts::id) == 0) absent.push_back(id);
  }
  const Part part = SourcePart(source_, "partitions of ");
  if (absent.empty()) return hub_.context.health.Forget(part);
  hub_.context.health.Trouble(
      part,
      Fail(Code::kNotFound, "the hub has no partition {}; check `partitions`", Join(absent, ", ")));
}

void HubIntake::Propose(const HubFacts& facts) {
  if (std::exchange(created_at_ms_, facts.created_at_ms) != facts.created_at_ms) {
    std::erase_if(unsettled_,
                  [this](const auto& entry) { return !readers_.contains(entry.first); });
  }
  const auto unstarted = [this](const PartitionFacts& partition) {
    return !readers_.contains(partition.id) && !settled_.contains(partition.id);
  };
  if (std::ranges::none_of(facts.partitions, unstarted)) return;

  // start_mode holds only for a hub that has never been read. Later partitions are read whole.
  const bool read_before = !readers_.empty() || !settled_.empty() ||
                           std::ranges::any_of(facts.partitions, [this](const auto& partition) {
                             return !LanesOf(partition.id).empty();
                           });
  const bool latest = hub_.options.start_mode == config::StartMode::kLatest;
  const bool latest_is_fixed = latest && !unsettled_.empty();
  for (const PartitionFacts& partition : facts.partitions) {
    // "Latest" means when the relay first looked, however long the store then takes.
    if (!unstarted(partition) || (latest && unsettled_.contains(partition.id))) continue;
    StartProposal& proposal = unsettled_[partition.id];
    proposal = {OriginOf(partition.id, {.created_at_ms = facts.created_at_ms})};
    if (const auto lanes = LanesOf(partition.id); !lanes.empty()) {
      // What lies between the lanes of a shared partition was another relay's to read.
      const storage::Lane& first = ownership_ == nullptr ? lanes.front() : lanes.back();
      proposal = {first.origin, first.start, first.start};
    } else if (!read_before && !latest_is_fixed) {
      proposal.if_hub_is_new = latest ? partition.last : partition.before_oldest();
    }
  }

  std::vector<StartProposal> proposals;
  std::vector<Checkpoint> unopposed;
  for (const auto& [partition, proposal] : unsettled_) {
    proposals.push_back(proposal);
    unopposed.push_back({partition, proposal.origin.generation, proposal.if_hub_is_new});
  }
  if (!checkpointer_.has_store()) {
    Adopt(unopposed);
    return;
  }
  checkpointer_.Ask(source_, std::move(proposals));
  resume_alone_at_ = hub_.context.clock.Now() + kWaitForStore;
}

bool HubIntake::Assigned(const std::string& partition) const {
  return !hub_.options.partitions || hub_.options.partitions->contains(partition);
}

void HubIntake::Adopt(const std::vector<Checkpoint>& checkpoints) {
  std::vector<Checkpoint> mine;
  for (const Checkpoint& stored : checkpoints) {
    if (unsettled_.erase(stored.partition) == 0) continue;
    settled_.insert(stored.partition);
    if (ownership_ == nullptr && Assigned(stored.partition)) mine.push_back(stored);
  }
  Begin(mine);
  if (ownership_ != nullptr) ownership_->SetPartitions({settled_.begin(), settled_.end()});
  if (unsettled_.empty()) hub_.context.health.Fine(SourcePart(source_, "start of "));
}

void HubIntake::Begin(const std::vector<Checkpoint>& checkpoints) {
  storage::Log& log = hub_.context.log;
  std::vector<storage::NewLane> opening;
  std::vector<storage::LaneId> passed;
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
        readers_[stored.partition] = std::make_unique<PartitionReader>(hub_, local);
        continue;
      }
      passed.push_back(local.id);
    }
    if (reading != readers_.end()) reading->second->Close();
    opening.push_back({OriginOf(stored.partition, stored.generation), stored.sequence});
  }
  if (opening.empty()) return;
  const std::vector<storage::LaneId> ids = log.OpenLanes(opening);
  for (const storage::LaneId id : passed) log.Retire(id);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const auto& [origin, start] = opening[i];
    readers_[origin.partition] = std::make_unique<PartitionReader>(
        hub_, storage::Lane{.id = ids[i], .origin = origin, .durable = {start}});
  }
}

void HubIntake::LetGo(const std::string& partition) {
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
    LetGo(partition);
    hub_.context.log.SetLease(LanesOf(partition).back().id, epoch, /*given_up=*/true);
    ownership_->OnEvicted(partition, evicted_[partition] = epoch);
    hub_.context.health.Note(Level::kWarning, PartitionPart(OriginOf(partition, {})).name,
                             "another reader has taken it; this relay waits for a new lease");
  }
  std::optional<Grants> grants = ownership_->TakeGrants();
  if (!grants) return;
  hub_.leases_confirmed = true;
  std::erase_if(grants->partitions,
                [this](const auto& grant) { return grant.second.epoch <= evicted_[grant.first]; });
  for (const auto& [partition, epoch] : Epochs(hub_.epochs)) {
    const auto grant = grants->partitions.find(partition);
    if (grant == grants->partitions.end() || grant->second.epoch != epoch) LetGo(partition);
  }
  std::vector<Checkpoint> checkpoints;
  for (const auto& [partition, grant] : grants->partitions) checkpoints.push_back(grant.checkpoint);
  Begin(checkpoints);
  for (const auto& [partition, grant] : grants->partitions) hub_.epochs[partition] = grant.epoch;
  RecordLeases(grants->held);
  for (const std::string& partition : grants->without_checkpoint) {
    if (settled_.erase(partition) > 0) describe_all_at_ = hub_.context.clock.Now();
  }
  lanes_followed_ = 0;
  ownership_->OnApplied(grants->version);
}

void HubIntake::RecordLeases(const std::set<std::string>& held) {
  std::map<std::string, storage::Lane> latest;
  for (const storage::Lane& lane : hub_.context.log.StagedLanes(source_)) {
    if (!lane.resend && SameScope(lane.origin, OriginOf("", {})))
      latest[lane.origin.partition] = lane;
  }
  for (const auto& [partition, lane] : latest) {
    const auto reading = hub_.epochs.find(partition);
    const std::int64_t epoch = reading == hub_.epochs.end() ? lane.epoch : reading->second;
    const bool given_up =
        reading == hub_.epochs.end() && (lane.given_up || !held.contains(partition));
    if (epoch != lane.epoch || given_up != lane.given_up)
      hub_.context.log.SetLease(lane.id, epoch, given_up);
  }
}

// With leases too, a relay keeps what it had for as long as the store cannot say otherwise.
void HubIntake::ResumeFromLog() {
  resume_alone_at_ = kNever;
  std::set<std::string> undecided =
      ownership_ == nullptr || hub_.leases_confirmed ? std::set<std::string>() : settled_;
  for (const auto& [partition, proposal] : unsettled_) undecided.insert(partition);
  std::vector<std::string> waiting;
  for (const std::string& partition : undecided) {
    if (readers_.contains(partition) || !Assigned(partition)) continue;
    const auto lanes = LanesOf(partition);
    if (lanes.empty() && unsettled_.contains(partition)) waiting.push_back(partition);
    if (lanes.empty() ||
        (ownership_ != nullptr && (hub_.leases_confirmed || lanes.back().given_up)))
      continue;
    readers_[partition] = std::make_unique<PartitionReader>(hub_, lanes.back());
    if (ownership_ != nullptr) hub_.epochs[partition] = lanes.back().epoch;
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
  describing_all_ = now >= describe_all_at_;
  asked_about_.clear();
  if (describing_all_) {
    describe_all_at_ = now + hub_.options.partition_refresh;
  } else {
    ForEachActive([this](const std::string& id, const PartitionReader& reader) {
      if (reader.WantsFacts()) asked_about_.push_back(id);
    });
    if (asked_about_.empty()) return;
  }
  describing_ = true;
  ++hub_.describes_begun;
  hub_.link->Describe(asked_about_);
}

Instant HubIntake::Step() {
  const Instant now = hub_.context.clock.Now();
  FollowLanes();
  if (!unsettled_.empty()) {
    if (const auto answer = checkpointer_.TakeAnswer(source_)) Adopt(*answer);
  }
  if (ownership_ != nullptr) FollowGrants();
  if (resume_alone_at_ != kNever && (now >= resume_alone_at_ || checkpointer_.unreachable())) {
    ResumeFromLog();
  }
  FollowLanes();
  Instant next = resume_alone_at_;
  const storage::Room room = hub_.context.log.RoomFor(source_);
  ForEachActive([&](const auto& /*id*/, PartitionReader& reader) {
    next = std::min(next, reader.Step(room));
  });
  if (hub_.link == nullptr) return next;
  if (!describing_) Describe(now);
  return describing_ ? next : std::min(next, describe_all_at_);
}

void HubIntake::Close() {
  ForEachActive([](const auto& /*id*/, PartitionReader& reader) { reader.Close(); });
}

}  // namespace forebay::relay
