#include "relay/hub_intake.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::relay {
namespace {

// How long a partition with a local position gives the checkpoint store to name a later one.
constexpr Duration kWaitForStore = 1500ms;

// Azure's names ignore case.
bool SameScope(const storage::Origin& a, const storage::Origin& b) {
  return a.kind == b.kind && std::ranges::equal(a.scope, b.scope, EqualIgnoringCase);
}

}  // namespace

HubIntake::HubIntake(const Context& context, std::string source, const config::EventHubs& options,
                     Checkpointer& checkpointer)
    : hub_{context, options}, source_(std::move(source)), checkpointer_(checkpointer) {}

storage::Origin HubIntake::OriginOf(const std::string& partition,
                                    storage::Generation generation) const {
  const config::EventHubs& options = hub_.options;
  return {source_,
          config::kEventHubsKind,
          {options.access.host, options.access.hub, options.consumer_group},
          partition,
          generation};
}

std::vector<storage::Lane> HubIntake::LanesOf(const std::string& partition) const {
  const storage::Origin origin = OriginOf(partition, {});
  std::vector<storage::Lane> lanes = hub_.context.log.Lanes(source_);
  std::erase_if(lanes, [&](const storage::Lane& lane) {
    return lane.resend || lane.origin.partition != partition || !SameScope(lane.origin, origin);
  });
  if (lanes.empty()) return lanes;
  const storage::Generation latest = lanes.back().origin.generation;
  std::erase_if(lanes, [&](const storage::Lane& lane) { return lane.origin.generation != latest; });
  return lanes;
}

void HubIntake::OnConnected(HubLink& link) {
  hub_.link = &link;
  describe_all_at_ = hub_.context.clock.Now();
}

void HubIntake::OnDisconnected() {
  hub_.link = nullptr;
  describing_ = false;
  for (auto& [id, reader] : readers_) reader->OnDisconnected();
}

void HubIntake::OnDescribed(const HubFacts& facts) {
  describing_ = false;
  for (const PartitionFacts& partition : facts.partitions) {
    const auto found = readers_.find(partition.id);
    if (found != readers_.end()) found->second->OnFacts(facts.created_at_ms, partition);
  }
  if (!describing_all_) return;
  hub_.partitions = std::max<std::int64_t>(1, std::ssize(facts.partitions));
  Propose(facts);
}

void HubIntake::Propose(const HubFacts& facts) {
  if (std::exchange(created_at_ms_, facts.created_at_ms) != facts.created_at_ms) {
    std::erase_if(unsettled_,
                  [this](const auto& entry) { return !readers_.contains(entry.first); });
  }
  const auto unstarted = [this](const PartitionFacts& partition) {
    return !readers_.contains(partition.id);
  };
  if (std::ranges::none_of(facts.partitions, unstarted)) return;

  // start_mode holds only for a hub that has never been read. Later partitions are read whole.
  const bool read_before =
      !readers_.empty() || std::ranges::any_of(facts.partitions, [this](const auto& partition) {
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
      proposal = {lanes.front().origin, lanes.front().start, lanes.front().start};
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

void HubIntake::Adopt(const std::vector<Checkpoint>& checkpoints) {
  std::vector<storage::NewLane> opening;
  for (const Checkpoint& stored : checkpoints) {
    if (unsettled_.erase(stored.partition) == 0) continue;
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
        readers_[stored.partition] =
            std::make_unique<PartitionReader>(hub_, local.id, local.origin, position);
        continue;
      }
    }
    if (reading != readers_.end()) reading->second->Close();
    opening.push_back({OriginOf(stored.partition, stored.generation), stored.sequence});
  }

  const std::vector<storage::LaneId> ids = hub_.context.log.OpenLanes(opening);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const auto& [origin, start] = opening[i];
    readers_[origin.partition] = std::make_unique<PartitionReader>(hub_, ids[i], origin, start);
  }
  if (unsettled_.empty()) hub_.context.health.Fine("start of " + SourceName(source_));
}

void HubIntake::ResumeFromLog() {
  resume_alone_at_ = kNever;
  std::vector<std::string> waiting;
  for (const auto& [partition, proposal] : unsettled_) {
    if (readers_.contains(partition)) continue;
    if (const auto lanes = LanesOf(partition); lanes.empty()) {
      waiting.push_back(partition);
    } else {
      readers_[partition] = std::make_unique<PartitionReader>(
          hub_, lanes.back().id, lanes.back().origin, lanes.back().durable.sequence);
    }
  }
  if (waiting.empty()) return;
  hub_.context.health.Trouble(
      "start of " + SourceName(source_),
      Fail(Code::kUnavailable,
           "the log has no position for partition {}, so reading there waits for Lakebase",
           Join(waiting, ", ")));
}

void HubIntake::Describe(Instant now) {
  describing_all_ = now >= describe_all_at_;
  std::vector<std::string> partitions;
  if (describing_all_) {
    describe_all_at_ = now + hub_.options.partition_refresh;
  } else {
    for (const auto& [id, reader] : readers_) {
      if (reader->WantsFacts()) partitions.push_back(id);
    }
    if (partitions.empty()) return;
  }
  describing_ = true;
  ++hub_.describes_begun;
  hub_.link->Describe(partitions);
}

Instant HubIntake::Step() {
  const Instant now = hub_.context.clock.Now();
  if (!unsettled_.empty()) {
    if (const auto answer = checkpointer_.TakeAnswer(source_)) Adopt(*answer);
  }
  if (resume_alone_at_ != kNever && (now >= resume_alone_at_ || checkpointer_.unreachable())) {
    ResumeFromLog();
  }
  Instant next = resume_alone_at_;
  const storage::Room room = hub_.context.log.RoomFor(source_);
  for (auto& [id, reader] : readers_) next = std::min(next, reader->Step(room));
  if (hub_.link == nullptr) return next;
  if (!describing_) Describe(now);
  return describing_ ? next : std::min(next, describe_all_at_);
}

void HubIntake::Close() {
  for (auto& [id, reader] : readers_) reader->Close();
}

}  // namespace forebay::relay
