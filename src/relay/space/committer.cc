#include "relay/space/committer.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// Acks wait a moment to share the commit of new events. They are synced later still, since losing
// one only repeats rows.
constexpr Duration kWriteAcksWithin = 20ms;
constexpr Duration kSyncAcksWithin = 1s;
// Under load, syncing as often as the disk allows costs much CPU in the kernel. A trickle of
// small events is never made to wait for this.
constexpr std::int64_t kHeavyCommitBytes = 16 << 10;
constexpr Duration kBetweenHeavyCommits = 10ms;
// With this much staged, the pages that each sync rewrites no longer matter.
constexpr std::int64_t kEnoughGatheredBytes = 1 << 20;

}  // namespace

Instant Committer::Step() {
  const Instant now = context_.clock.Now();
  if (now < rest_until_) return rest_until_;
  const storage::Uncommitted work = context_.log.uncommitted();
  if (!work.unsynced) sync_at_ = kNever;
  if (work.unsynced) sync_at_ = std::min(sync_at_, now + kSyncAcksWithin);
  const bool sync = now >= sync_at_;
  if (!work.any && !sync) {
    context_.health.Fine(kLogPart);
    return std::min(sync_at_, now + 1s);
  }
  if (now < gather_until_ && work.bytes < kEnoughGatheredBytes) return gather_until_;

  write_acks_at_ = std::min(write_acks_at_, now + kWriteAcksWithin);
  if (!work.needs_sync && !work.failing && !sync && now < write_acks_at_) return write_acks_at_;
  write_acks_at_ = kNever;
  gather_until_ = now + min_interval_;
  if (work.bytes >= kHeavyCommitBytes) rest_until_ = now + kBetweenHeavyCommits;
  const Status status =
      context_.log.Commit(sync ? storage::Sync::kWithWitness : storage::Sync::kNo);
  if (status.ok()) {
    backoff_.Reset();
    context_.health.Fine(kLogPart);
    sync_at_ =
        context_.log.uncommitted().unsynced ? std::min(sync_at_, now + kSyncAcksWithin) : kNever;
    return std::min(sync_at_, now + 1s);
  }
  context_.health.Trouble(kLogPart, Within("cannot write, so intake is paused", status));
  rest_until_ = context_.clock.Now() + backoff_.Next();
  return rest_until_;
}

}  // namespace forebay::relay
