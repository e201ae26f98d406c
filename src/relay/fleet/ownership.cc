#include "relay/fleet/ownership.h"

#include <algorithm>

#include "base/text.h"
#include "relay/ledger/lanes.h"

namespace forebay::relay {
namespace {

constexpr Duration kCheckReleasesEvery = 100ms;
constexpr std::size_t kMaxSkipsRead = 1000;

}  // namespace

Ownership::Ownership(const Context& context, const SharedHub& hub, const std::string& relay,
                     Duration lease, std::function<void()> wake)
    : context_(context),
      hub_(hub.origin),
      compacted_(hub.compacted),
      streams_(hub.streams),
      consumers_(hub.consumers),
      self_{relay, context.log.id()},
      lease_(lease),
      wake_(std::move(wake)) {
  for (const storage::Lane& lane : context.log.StagedLanes(hub_.source)) {
    if (lane.reading.epoch != 0 && SameScope(lane.origin, hub_))
      inherited_[lane.origin.partition] = lane.reading.epoch;
  }
}

Ownership::Inbox Ownership::ReadInbox() const {
  const MutexLock lock(mutex_);
  return inbox_;
}

void Ownership::SetPartitions(std::vector<std::string> partitions) {
  {
    const MutexLock lock(mutex_);
    inbox_.partitions = std::move(partitions);
  }
  wake_();
}

std::optional<Grants> Ownership::TakeGrants() {
  const MutexLock lock(mutex_);
  return std::exchange(grants_, std::nullopt);
}

void Ownership::OnApplied(std::int64_t version) {
  const MutexLock lock(mutex_);
  inbox_.applied = version;
}

void Ownership::OnEvicted(const std::string& partition, std::int64_t epoch) {
  const MutexLock lock(mutex_);
  inbox_.evicted[partition] = epoch;
}

void Ownership::Leave() {
  {
    const MutexLock lock(mutex_);
    inbox_.leaving = true;
  }
  wake_();
}

bool Ownership::handing_over() const {
  const MutexLock lock(mutex_);
  return inbox_.leaving &&
         std::ranges::any_of(held_, [this](const auto& lease) { return StreamWorks(lease.first); });
}

bool Ownership::has_read_store() const {
  const MutexLock lock(mutex_);
  return has_read_store_;
}

Result<Instant> Ownership::Step(CheckpointStore& store) {
  const Inbox inbox = ReadInbox();
  if (context_.health.state(SourcePart(hub_.source)) == State::kOk)
    hub_down_since_.reset();
  else if (!hub_down_since_)
    hub_down_since_ = context_.clock.Now();
  std::set<std::string> ready = AdvanceReleases(inbox);
  if (failed_ || context_.clock.Now() >= renew_at_ || !ready.empty() ||
      inbox.partitions.size() != partitions_seen_) {
    RETURN_IF_ERROR(Renew(store, inbox, std::move(ready)));
  }
  BeginReleases(inbox);
  const bool moving = !releases_.empty() || std::ssize(decision_.held) > decision_.share;
  return std::min(renew_at_, moving ? context_.clock.Now() + kCheckReleasesEvery : kNever);
}

void Ownership::OnStoreFailure() {
  failed_ = true;
  // Nothing can be released now, so it goes on reading. If a release did reach the store, the
  // next owner's higher epoch evicts this relay from the partition.
  if (releases_.empty() || ReadInbox().leaving) return;
  releases_.clear();
  Publish();
}

Status Ownership::ReleaseAll(CheckpointStore& store) {
  Leave();
  const Inbox inbox = ReadInbox();
  LeaseRequest request = RequestAt(context_.clock.Now(), inbox);
  request.to_release.insert(inbox.partitions.begin(), inbox.partitions.end());
  return store.UpdateLeases(
      hub_, [&](const HubRecords& records) { return DecideLeases(request, records).changes; });
}

LeaseRequest Ownership::RequestAt(Instant now, const Inbox& inbox) {
  // Whatever kept this relay from renewing may have kept the others too, so they get time to renew.
  if (failed_ || (renewed_at_ && now - *renewed_at_ > lease_ / 2)) {
    take_released_at_ = take_expired_at_ = now + lease_;
  } else if (!renewed_at_) {
    take_expired_at_ = now + lease_ / 2;  // an outage may have ended just before it started
  }
  // A lease is a little shorter than lease_seconds, so that a take-over completes within that time.
  LeaseRequest request{self_, lease_ - lease_ / 10, inbox.partitions, inherited_};
  for (const auto& [partition, epoch] : decision_.held) {
    const auto evicted = inbox.evicted.find(partition);
    if (evicted != inbox.evicted.end() && evicted->second >= epoch)
      request.to_raise.insert(partition);
  }
  request.joining = partitions_seen_ == 0;
  request.leaving = inbox.leaving;
  // If the hub is down for all, each has stood aside before any gives up, and so no lease moves.
  request.standing_aside = hub_down_since_ && now >= *hub_down_since_ + lease_ / 2;
  request.giving_up = hub_down_since_ && now >= *hub_down_since_ + lease_ * 3 / 2;
  request.may_take_released = now >= take_released_at_;
  request.may_take_expired = now >= take_expired_at_;
  return request;
}

Status Ownership::Renew(CheckpointStore& store, const Inbox& inbox,
                        std::set<std::string> to_release) {
  HubRecords records;
  LeaseDecision decision;
  RETURN_IF_ERROR(store.UpdateLeases(hub_, [&](const HubRecords& found) {
    LeaseRequest request = RequestAt(context_.clock.Now(), inbox);
    request.to_release = to_release;
    decision = DecideLeases(request, records = found);
    return decision.changes;
  }));
  const Instant now = context_.clock.Now();
  renewed_at_ = now;
  failed_ = false;
  partitions_seen_ = inbox.partitions.size();
  if (decision.held != decision_.held || decision.share != decision_.share) {
    retry_claims_until_ = now + lease_;
    context_.health.Note(
        Level::kInfo, SourcePart(hub_.source).name,
        fmt::format("holds {} of {}; its share among {} is {}", decision.held.size(),
                    Counted(std::ssize(inbox.partitions), "partition"),
                    Counted(decision.members, "relay"), decision.share));
  }
  decision_ = std::move(decision);
  if (!inbox.leaving) held_before_leaving_.clear();
  for (const auto& [partition, epoch] : decision_.held) held_before_leaving_.insert(partition);
  checkpoints_ = records.checkpoints;
  FindLanesAheadOfStore();
  std::erase_if(releases_,
                [this](const auto& release) { return !decision_.held.contains(release.first); });

  const bool wants_more = std::ssize(decision_.held) < decision_.share;
  Duration pause =
      wants_more && now < retry_claims_until_ ? std::min<Duration>(lease_ / 6, 1s) : lease_ / 3;
  if (decision_.next_expiry < pause) pause = decision_.next_expiry + 5ms;
  renew_at_ = now + pause;
  Status noted = NoteDeliveredElsewhere(store, records);
  if (!inbox.partitions.empty()) Publish();
  const MutexLock lock(mutex_);
  has_read_store_ = true;
  held_ = decision_.held;
  return noted;
}

// What other relays recorded as lost or as dead letters is still sent: this may be the only copy.
Status Ownership::NoteDeliveredElsewhere(CheckpointStore& store, const HubRecords& records) {
  std::map<storage::LaneId, std::vector<storage::Range>> delivered;
  for (const storage::Lane& lane : context_.log.Lanes(hub_.source)) {
    const std::string& partition = lane.origin.partition;
    const auto lease = std::ranges::find(records.leases, partition, &Lease::partition);
    const auto checkpoint =
        std::ranges::find(records.checkpoints, partition, &Checkpoint::partition);
    // Another reader may have seen other events under these numbers, if the hub is compacted or
    // has failed over. This relay cannot check that, since the partition is no longer its to read.
    if (lane.reading.epoch == 0 || compacted_ || lane.reading.renumbered ||
        lane.reading.replicated || !SameScope(lane.origin, hub_) || lease == records.leases.end() ||
        lease->epoch == lane.reading.epoch || checkpoint == records.checkpoints.end() ||
        checkpoint->generation != lane.origin.generation) {
      continue;
    }
    storage::Range range{std::max(lane.acked(), checkpoint->vouches_after) + 1,
                         std::min(lane.durable.sequence, checkpoint->sequence)};
    if (range.first > range.last) continue;
    ASSIGN_OR_RETURN(const auto skipped, store.Skipped(lane.origin, range, kMaxSkipsRead));
    if (skipped.size() == kMaxSkipsRead) range.last = skipped.back().first - 1;
    delivered[lane.id] = storage::Outside(skipped, range);
  }
  context_.shared.SetDeliveredElsewhere(hub_.source, std::move(delivered));
  return Ok();
}

std::vector<storage::Lane> Ownership::LanesOf(const std::string& partition) const {
  std::vector<storage::Lane> lanes = context_.log.StagedLanes(hub_.source);
  std::erase_if(lanes, [&](const storage::Lane& lane) {
    return lane.origin.partition != partition ||
           (!lane.is_intake() && lane.purpose != storage::Purpose::kRefetch) ||
           !SameScope(lane.origin, hub_);
  });
  return lanes;
}

bool Ownership::FullyCheckpointed(const std::string& partition) const {
  return std::ranges::all_of(LanesOf(partition), [](const storage::Lane& lane) {
    return lane.drained() &&
           (!lane.is_intake() || lane.checkpointed.sequence == lane.durable.sequence);
  });
}

bool Ownership::StreamWorks(const std::string& partition) const {
  return std::ranges::all_of(consumers_, [&](const std::string& route) {
    return context_.health.state(StreamPart(hub_.source, route, StreamOf(partition, streams_))) ==
           State::kOk;
  });
}

void Ownership::FindLanesAheadOfStore() {
  ahead_of_store_.clear();
  for (const storage::Lane& lane : context_.log.StagedLanes(hub_.source)) {
    if (!lane.reading.checkpoint_accepted || !SameScope(lane.origin, hub_)) continue;
    const auto stored =
        std::ranges::find(checkpoints_, lane.origin.partition, &Checkpoint::partition);
    if (stored == checkpoints_.end() || stored->generation.resets < lane.origin.generation.resets ||
        (stored->generation == lane.origin.generation &&
         stored->sequence < lane.checkpointed.sequence)) {
      ahead_of_store_.push_back(lane.id);
    }
  }
}

bool Ownership::CanDrain(const std::string& partition) const {
  const bool delivering = StreamWorks(partition);
  return std::ranges::all_of(LanesOf(partition), [&](const storage::Lane& staged) {
    const storage::Lane lane = context_.log.Find(staged.id).value_or(storage::Lane());
    if (lane.drained()) return true;
    const auto oldest_us =
        context_.log.reader().Pending(lane).value_or(storage::Backlog()).oldest_received_at_us;
    const auto held = [&](const std::string& route) {
      return context_.health.state(DeliveryPart(lane, route)) != State::kOk;
    };
    return delivering && std::ranges::none_of(consumers_, held) && oldest_us &&
           context_.clock.WallMicros() - *oldest_us < Micros(lease_);
  });
}

std::set<std::string> Ownership::AdvanceReleases(const Inbox& inbox) {
  const Instant now = context_.clock.Now();
  std::set<std::string> ready;
  std::int64_t surplus = std::ssize(decision_.held) - decision_.share;
  const auto cancelled = std::erase_if(releases_, [&](const auto& entry) {
    const auto& [partition, release] = entry;
    if (!inbox.leaving && surplus-- <= 0) return true;
    if (inbox.applied >= release.version && FullyCheckpointed(partition)) ready.insert(partition);
    if (ready.contains(partition) || inbox.leaving || now < release.give_up_at) return false;
    next_release_at_ = now + 2 * lease_;
    return true;
  });
  if (cancelled > 0) Publish();
  return ready;
}

void Ownership::BeginReleases(const Inbox& inbox) {
  const Instant now = context_.clock.Now();
  if (now < next_release_at_ && !inbox.leaving) return;
  const std::int64_t surplus = std::ssize(decision_.held) - (inbox.leaving ? 0 : decision_.share);
  const std::size_t before = releases_.size();
  for (const auto& [partition, epoch] : decision_.held) {
    if (std::ssize(releases_) >= surplus) break;
    if (!releases_.contains(partition) && (inbox.leaving || CanDrain(partition))) {
      releases_[partition] = {version_ + 1, now + 2 * lease_};
    }
  }
  if (releases_.size() > before) Publish();
  if (std::ssize(releases_) < surplus) next_release_at_ = now + std::min<Duration>(lease_ / 6, 1s);
}

void Ownership::Publish() {
  Grants grants{
      .version = ++version_,
      .held = held_before_leaving_,
      .has_its_share = partitions_seen_ > 0 && std::ssize(decision_.held) >= decision_.share};
  for (const auto& [partition, epoch] : decision_.held) {
    const auto checkpoint = std::ranges::find(checkpoints_, partition, &Checkpoint::partition);
    if (checkpoint == checkpoints_.end()) {
      grants.without_checkpoint.push_back(partition);
    } else if (!releases_.contains(partition)) {
      grants.partitions[partition] = {epoch, *checkpoint};
    }
  }
  {
    const MutexLock lock(mutex_);
    grants_ = std::move(grants);
  }
  wake_();
}

}  // namespace forebay::relay
