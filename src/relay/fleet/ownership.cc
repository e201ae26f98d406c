#include "relay/fleet/ownership.h"

#include <algorithm>

#include "base/text.h"
#include "relay/ledger/reset.h"

namespace forebay::relay {
namespace {

constexpr Duration kTendEvery = 100ms;
constexpr std::size_t kMaxSkipsRead = 1000;

}  // namespace

Ownership::Ownership(const Context& context, const std::string& source,
                     const config::EventHubs& options, const std::string& relay, Duration lease,
                     std::function<void()> wake)
    : context_(context),
      hub_{source, config::kEventHubsKind, options.scope()},
      compacted_(options.compacted),
      self_{relay, context.log.id()},
      lease_(lease),
      wake_(std::move(wake)) {
  for (const storage::Lane& lane : context.log.Lanes(source)) {
    if (lane.epoch != 0 && SameScope(lane.origin, hub_))
      inherited_[lane.origin.partition] = lane.epoch;
  }
}

void Ownership::SetPartitions(std::vector<std::string> partitions) {
  {
    const std::scoped_lock lock(mutex_);
    news_.partitions = std::move(partitions);
  }
  wake_();
}

std::optional<Grants> Ownership::TakeGrants() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(grants_, std::nullopt);
}

void Ownership::OnApplied(std::int64_t version) {
  const std::scoped_lock lock(mutex_);
  news_.applied = version;
}

void Ownership::OnEvicted(const std::string& partition, std::int64_t epoch) {
  const std::scoped_lock lock(mutex_);
  news_.evicted[partition] = epoch;
}

void Ownership::Leave() {
  {
    const std::scoped_lock lock(mutex_);
    news_.leaving = true;
  }
  wake_();
}

bool Ownership::handing_over() const {
  const std::scoped_lock lock(mutex_);
  return news_.leaving && holds_any_;
}

bool Ownership::has_looked() const {
  const std::scoped_lock lock(mutex_);
  return has_looked_;
}

Result<Instant> Ownership::Step(CheckpointStore& store) {
  std::unique_lock lock(mutex_);
  const News news = news_;
  lock.unlock();
  std::set<std::string> ready = TendYields(news);
  if (failed_ || context_.clock.Now() >= look_at_ || !ready.empty() ||
      news.partitions.size() != partitions_seen_) {
    RETURN_IF_ERROR(Look(store, news, std::move(ready)));
  }
  BeginYields(news);
  const bool moving = !yields_.empty() || std::ssize(balance_.held) > balance_.share;
  return std::min(look_at_, moving ? context_.clock.Now() + kTendEvery : kNever);
}

void Ownership::OnStoreFailure() {
  failed_ = true;
  // Nothing can be released, so it reads on. Should a release have landed, the epochs will tell.
  if (yields_.empty() || handing_over()) return;
  yields_.clear();
  Publish();
}

Status Ownership::Quit(CheckpointStore& store) {
  std::unique_lock lock(mutex_);
  news_.leaving = true;
  const News news = news_;
  lock.unlock();
  Standing standing = StandingAt(context_.clock.Now(), news);
  standing.to_release.insert(news.partitions.begin(), news.partitions.end());
  return store.Share(hub_,
                     [&](const HubRecords& records) { return Decide(standing, records).changes; });
}

Standing Ownership::StandingAt(Instant now, const News& news) {
  // What kept this relay from renewing may have kept the others too, and they get time to.
  if (failed_ || (renewed_at_ && now - *renewed_at_ > lease_ / 2)) {
    take_released_at_ = take_expired_at_ = now + lease_;
  } else if (!renewed_at_) {
    take_expired_at_ = now + lease_ / 2;  // an outage may have ended just before it started
  }
  // A lease is written a little short, so that a take-over is done within its time.
  Standing standing{self_, lease_ - lease_ / 10, news.partitions, inherited_};
  for (const auto& [partition, epoch] : balance_.held) {
    const auto evicted = news.evicted.find(partition);
    if (evicted != news.evicted.end() && evicted->second >= epoch)
      standing.to_raise.insert(partition);
  }
  standing.joining = partitions_seen_ == 0;
  standing.leaving = news.leaving;
  standing.may_take_released = now >= take_released_at_;
  standing.may_take_expired = now >= take_expired_at_;
  return standing;
}

Status Ownership::Look(CheckpointStore& store, const News& news, std::set<std::string> to_release) {
  HubRecords records;
  Balance balance;
  RETURN_IF_ERROR(store.Share(hub_, [&](const HubRecords& found) {
    Standing standing = StandingAt(context_.clock.Now(), news);
    standing.to_release = to_release;
    balance = Decide(standing, records = found);
    return balance.changes;
  }));
  const Instant now = context_.clock.Now();
  renewed_at_ = now;
  failed_ = false;
  partitions_seen_ = news.partitions.size();
  if (balance.held != balance_.held || balance.share != balance_.share) {
    eager_until_ = now + lease_;
    context_.health.Note(
        Level::kInfo, SourcePart(hub_.source).name,
        fmt::format("holds {} of {}; its share among {} is {}", balance.held.size(),
                    Counted(std::ssize(news.partitions), "partition"),
                    Counted(balance.members, "relay"), balance.share));
  }
  balance_ = std::move(balance);
  if (!news.leaving) held_before_leaving_.clear();
  for (const auto& [partition, epoch] : balance_.held) held_before_leaving_.insert(partition);
  checkpoints_ = records.checkpoints;
  std::erase_if(yields_,
                [this](const auto& yield) { return !balance_.held.contains(yield.first); });

  const bool wants_more = std::ssize(balance_.held) < balance_.share;
  Duration pause =
      wants_more && now < eager_until_ ? std::min<Duration>(lease_ / 6, 1s) : lease_ / 3;
  if (balance_.next_expiry < pause) pause = balance_.next_expiry + 5ms;
  look_at_ = now + pause;
  Status noted = NoteDeliveredElsewhere(store, records);
  if (!news.partitions.empty()) Publish();
  const std::scoped_lock lock(mutex_);
  has_looked_ = true;
  holds_any_ = !balance_.held.empty();
  return noted;
}

// What others have recorded as lost or as dead letters is left in: this may be the only copy.
Status Ownership::NoteDeliveredElsewhere(CheckpointStore& store, const HubRecords& records) {
  std::map<storage::LaneId, std::vector<storage::Range>> delivered;
  for (const storage::Lane& lane : context_.log.Lanes(hub_.source)) {
    const std::string& partition = lane.origin.partition;
    const auto lease = std::ranges::find(records.leases, partition, &Lease::partition);
    const auto checkpoint =
        std::ranges::find(records.checkpoints, partition, &Checkpoint::partition);
    // Another reader of a compacted or renumbered hub may have seen other events than this did.
    if (lane.epoch == 0 || compacted_ || lane.renumbered || !SameScope(lane.origin, hub_) ||
        lease == records.leases.end() || lease->epoch == lane.epoch ||
        checkpoint == records.checkpoints.end() ||
        checkpoint->generation != lane.origin.generation) {
      continue;
    }
    storage::Range range{std::max(lane.progress.acked.sequence, checkpoint->vouches_after) + 1,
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
    return lane.origin.partition != partition || (lane.resend && lane.parent == 0) ||
           !SameScope(lane.origin, hub_);
  });
  return lanes;
}

bool Ownership::Settled(const std::string& partition) const {
  return std::ranges::all_of(LanesOf(partition), [](const storage::Lane& lane) {
    return lane.drained() && (lane.resend || lane.checkpointed.sequence == lane.durable.sequence);
  });
}

bool Ownership::CanDrain(const std::string& partition) const {
  const bool delivering = context_.health.state(ZerobusPart(hub_.source)) == State::kOk;
  return std::ranges::all_of(LanesOf(partition), [&](const storage::Lane& staged) {
    const storage::Lane lane = context_.log.Find(staged.id).value_or(storage::Lane());
    if (lane.drained()) return true;
    const auto oldest_us =
        context_.log.reader().Pending(lane).value_or(storage::Backlog()).oldest_received_at_us;
    return delivering && context_.health.state(DeliveryPart(lane)) == State::kOk && oldest_us &&
           context_.clock.WallMicros() - *oldest_us < Micros(lease_);
  });
}

std::set<std::string> Ownership::TendYields(const News& news) {
  const Instant now = context_.clock.Now();
  std::set<std::string> ready;
  std::int64_t surplus = std::ssize(balance_.held) - balance_.share;
  const auto cancelled = std::erase_if(yields_, [&](const auto& entry) {
    const auto& [partition, yield] = entry;
    if (!news.leaving && surplus-- <= 0) return true;
    if (news.applied >= yield.version && Settled(partition)) ready.insert(partition);
    if (ready.contains(partition) || news.leaving || now < yield.give_up_at) return false;
    yield_at_ = now + 2 * lease_;
    return true;
  });
  if (cancelled > 0) Publish();
  return ready;
}

void Ownership::BeginYields(const News& news) {
  const Instant now = context_.clock.Now();
  if (now < yield_at_ && !news.leaving) return;
  const std::int64_t surplus = std::ssize(balance_.held) - (news.leaving ? 0 : balance_.share);
  const std::size_t before = yields_.size();
  for (const auto& [partition, epoch] : balance_.held) {
    if (std::ssize(yields_) >= surplus) break;
    if (!yields_.contains(partition) && (news.leaving || CanDrain(partition))) {
      yields_[partition] = {version_ + 1, now + 2 * lease_};
    }
  }
  if (yields_.size() > before) Publish();
  if (std::ssize(yields_) < surplus) yield_at_ = now + std::min<Duration>(lease_ / 6, 1s);
}

void Ownership::Publish() {
  Grants grants{.version = ++version_, .held = held_before_leaving_};
  for (const auto& [partition, epoch] : balance_.held) {
    const auto checkpoint = std::ranges::find(checkpoints_, partition, &Checkpoint::partition);
    if (checkpoint == checkpoints_.end()) {
      grants.without_checkpoint.push_back(partition);
    } else if (!yields_.contains(partition)) {
      grants.partitions[partition] = {epoch, *checkpoint};
    }
  }
  {
    const std::scoped_lock lock(mutex_);
    grants_ = std::move(grants);
  }
  wake_();
}

}  // namespace forebay::relay
