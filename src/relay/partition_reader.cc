#include "relay/partition_reader.h"

#include <algorithm>

namespace forebay::relay {
namespace {

constexpr std::size_t kBlockBytes = 256 << 10;
// Credit counts events. This turns it into a bound on bytes, shared by a hub's partitions.
constexpr std::int64_t kPrefetchBytes = 16 << 20;
constexpr std::int64_t kAssumedEventBytes = 256 << 10;
constexpr Duration kRecheckStopped = 1min;

}  // namespace

PartitionReader::PartitionReader(const HubState& hub, storage::LaneId lane, storage::Origin origin,
                                 storage::Sequence after)
    : hub_(hub),
      lane_(lane),
      origin_(std::move(origin)),
      name_(PartitionName(origin_)),
      block_(after),
      staged_(after),
      detached_at_describe_(hub.describes_begun),
      backoff_(200ms, 30s, hub.context.seed + lane) {}

bool PartitionReader::WantsFacts() const {
  return !held_.empty() || (link_ == Link::kNeedsFacts && hub_.context.clock.Now() >= attach_at_);
}

void PartitionReader::OnFacts(std::int64_t created_at_ms, const PartitionFacts& facts) {
  const Instant now = hub_.context.clock.Now();
  if (link_ == Link::kStopped) return;
  if (created_at_ms != origin_.generation.created_at_ms) {
    Detach(Fail(Code::kDataLoss,
                "stopped: the hub was re-created (at {}; position {} belongs to the one of {}), so "
                "its sequence numbers start afresh. What is in the log still drains",
                FormatMillis(created_at_ms), position(),
                FormatMillis(origin_.generation.created_at_ms)),
           kRecheckStopped);
    return;
  }
  if (link_ == Link::kAttached) JudgeHeld(facts);
  if (!held_.empty()) return;

  gap_likely_ = facts.before_oldest() > position();
  if (gap_likely_ && facts.empty) {
    OnExpired(facts.last);
  } else if (link_ == Link::kAttached) {
    if (facts.last <= position() || credit_ == 0) return;
    if (!owed_since_ || heard_at_ > *owed_since_) {
      owed_since_ = now;
    } else if (now - *owed_since_ >= hub_.options.partition_refresh / 2) {
      Detach(Ok(), 0s);  // open, yet silent while the hub moves on
    }
  } else if (hub_.describes_begun > detached_at_describe_ && now >= attach_at_) {
    if (facts.last >= position()) {
      seen_behind_us_ = false;
      link_ = Link::kMayAttach;
    } else if (!std::exchange(seen_behind_us_, true)) {
      Detach(Ok(), 1s);  // the facts may merely lag
    } else {
      Detach(Fail(Code::kDataLoss,
                  "stopped: the hub ends at sequence {}, before position {}. It has lost events, "
                  "as in a fail-over, and may use their numbers again",
                  facts.last, position()),
             0s);
      link_ = Link::kStopped;
    }
  }
}

void PartitionReader::JudgeHeld(const PartitionFacts& facts) {
  while (!held_.empty()) {
    const bool hole = held_.front().sequence - 1 > position();
    if (hole && held_.front().describes_begun >= hub_.describes_begun) return;
    if (hole && facts.before_oldest() > position()) {
      OnExpired(held_.front().sequence - 1);
      continue;
    }
    // The hub still has older events than this, so the hole is only in its numbering.
    const Held event = std::move(held_.front());
    held_.pop_front();
    Take(event.sequence, event.bytes);
  }
}

void PartitionReader::OnExpired(storage::Sequence through) {
  Detach(Fail(Code::kDataLoss,
              "stopped: the hub's retention removed sequence {} to {} before they were read. What "
              "is in the log still drains",
              position() + 1, through),
         kRecheckStopped);
}

void PartitionReader::OnAttached() {
  if (!gap_likely_) hub_.context.health.Fine(name_);
}

void PartitionReader::OnEvent(storage::Sequence sequence, std::string_view bytes) {
  if (link_ != Link::kAttached) return;
  credit_ = std::max<std::int64_t>(0, credit_ - 1);
  recent_event_bytes_ = std::max(std::ssize(bytes), recent_event_bytes_ - recent_event_bytes_ / 16);
  heard_at_ = kNever;  // Step reads the clock, once for many events
  if (held_.empty() && sequence - 1 <= position()) {
    Take(sequence, bytes);
  } else {
    held_.push_back({sequence, std::string(bytes), hub_.describes_begun});
  }
}

void PartitionReader::Take(storage::Sequence sequence, std::string_view bytes) {
  if (sequence <= position()) return;
  if (block_.empty()) seal_at_ = hub_.context.clock.Now() + hub_.options.poll_timeout;
  block_.Add(sequence, bytes);
  if (std::cmp_greater_equal(block_.events(), hub_.options.max_batch_size) ||
      block_.bytes() >= kBlockBytes) {
    Seal();
  }
}

void PartitionReader::Seal() {
  if (block_.empty()) return;
  seal_at_ = kNever;
  if (hub_.context.log.Append(lane_, block_.Seal(hub_.context.clock.WallMicros())).ok()) {
    staged_ = position();
    backoff_.Reset();
    if (std::exchange(gap_likely_, false)) hub_.context.health.Fine(name_);
    return;
  }
  block_ = storage::BlockBuilder(staged_);
  Detach(Ok(), backoff_.Next());
}

void PartitionReader::Forget() {
  if (link_ != Link::kStopped) link_ = Link::kNeedsFacts;
  detached_at_describe_ = hub_.describes_begun;
  held_.clear();
  credit_ = 0;
  owed_since_.reset();
}

void PartitionReader::Detach(const Status& cause, Duration pause) {
  if (link_ == Link::kAttached) hub_.link->Detach(origin_.partition);
  Forget();
  attach_at_ = hub_.context.clock.Now() + pause;
  if (!cause.ok()) hub_.context.health.Trouble(name_, cause);
}

void PartitionReader::OnDetached(const Status& cause) {
  Forget();
  Duration pause = backoff_.Next();
  // Another reader wants the partition. Taking it straight back would only start a tug of war.
  if (cause.code() == Code::kAlreadyExists) pause = std::max(pause, hub_.options.partition_refresh);
  Detach(cause, pause);
}

void PartitionReader::OnDisconnected() { Forget(); }

void PartitionReader::Close() {
  Seal();
  Detach(Ok(), 0s);
}

void PartitionReader::TopUpCredit() {
  const std::int64_t event_bytes =
      recent_event_bytes_ > 0 ? recent_event_bytes_ : kAssumedEventBytes;
  const std::int64_t target = std::clamp<std::int64_t>(
      kPrefetchBytes / hub_.partitions / event_bytes, 1, hub_.options.prefetch_count);
  const std::int64_t wanted = target - credit_ - std::ssize(held_);
  if (wanted <= 0 || wanted < target / 3) return;
  hub_.link->Grant(origin_.partition, wanted);
  credit_ += wanted;
}

Instant PartitionReader::Step(storage::Room room) {
  const Instant now = hub_.context.clock.Now();
  if (heard_at_ == kNever) heard_at_ = now;
  if (now >= seal_at_) Seal();

  bool may_read = room == storage::Room::kOpen;
  if (may_read && hub_.context.halts.At(lane_)) {
    // A halted lane keeps buffering, but leaves its neighbours half of the source's space.
    const storage::Budget budget = hub_.context.log.budget();
    may_read = budget.Room(origin_.source) > budget.Used(origin_.source);
  }
  if (may_read && link_ == Link::kMayAttach) {
    link_ = Link::kAttached;
    hub_.link->Attach(origin_.partition, position());
  }
  if (may_read && link_ == Link::kAttached) TopUpCredit();
  return std::min(seal_at_, attach_at_ > now ? attach_at_ : kNever);
}

}  // namespace forebay::relay
