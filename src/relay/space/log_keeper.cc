#include "relay/space/log_keeper.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::relay {
namespace {

// Acks are written at once but synced lazily: losing one to a power cut only repeats rows.
constexpr Duration kSyncAcksWithin = 1s;
// Under load, syncing as often as the disk allows costs much CPU in the kernel. A trickle of
// small events is never made to wait.
constexpr std::int64_t kHeavyCommitBytes = 16 << 10;
constexpr Duration kBetweenHeavyCommits = 10ms;
constexpr Duration kReclaimEvery = 15s;
constexpr std::int64_t kWorthReclaiming = std::int64_t{256} << 20;
constexpr std::int64_t kWorthReclaimingOnAFullVolume = 256 << 10;
// With less than this left on the volume, delivered events are not kept.
constexpr std::int64_t kLittleSpare = 16 << 20;
const Part kReclaimPart = {Part::Stage::kLog, "", "log space"};

}  // namespace

Instant Committer::Step() {
  const Instant now = context_.clock.Now();
  if (now < rest_until_) return rest_until_;
  if (context_.log.uncommitted_bytes() >= kHeavyCommitBytes)
    rest_until_ = now + kBetweenHeavyCommits;
  const bool sync = now >= sync_at_;
  if (sync) sync_at_ = now + kSyncAcksWithin;
  const Status status = context_.log.Commit(sync ? storage::Sync::kYes : storage::Sync::kNo);
  if (status.ok()) {
    backoff_.Reset();
    context_.health.Fine(kLogPart);
    return sync_at_;
  }
  context_.health.Trouble(kLogPart, Within("cannot write, so intake is paused", status));
  rest_until_ = context_.clock.Now() + backoff_.Next();
  return rest_until_;
}

Instant Janitor::Step() {
  storage::Log& log = context_.log;
  const Instant now = context_.clock.Now();
  log.WatchVolume();
  storage::Budget budget = log.budget();
  const std::int64_t reclaimable = log.Reclaimable();
  // Between measurements the total is an overestimate, and a flush makes it true.
  const bool grown = budget.total() > measured_total_;
  const bool urgent =
      reclaimable >= kWorthReclaiming ||
      (reclaimable >= kWorthReclaimingOnAFullVolume && reclaimable >= budget.spare()) ||
      (budget.Tight() && (reclaimable >= budget.max_size() / 64 || grown));
  const bool due = reclaimable > 0 && now >= reclaimed_at_ + kReclaimEvery;
  // Only a measured total may cost what is kept.
  const bool short_of_space = (was_tight_ && budget.Tight()) || budget.spare() < kLittleSpare;
  const std::int64_t now_us = context_.clock.WallMicros();
  if ((urgent || due || log.WouldGiveUpKept(now_us, short_of_space)) && now >= rest_until_) {
    if (const Status status = log.Reclaim(now_us, short_of_space); status.ok()) {
      context_.health.Fine(kReclaimPart);
    } else {
      context_.health.Trouble(kReclaimPart, Within("cannot free disk space", status));
    }
    reclaimed_at_ = context_.clock.Now();
    // It takes at most a third of the disk's time.
    rest_until_ = reclaimed_at_ + std::min(2 * (reclaimed_at_ - now), kReclaimEvery);
    measured_total_ = log.budget().total();
    was_tight_ = log.budget().Tight();
  } else if (budget.total() - measured_total_ > budget.max_size() / 64 && !budget.Tight()) {
    log.Measure();
    measured_total_ = log.budget().total();
  } else if (budget.Tight() && now >= measure_at_) {
    // A file that was being read when it was freed goes only afterwards.
    measure_at_ = now + 1s;
    log.Measure();
    measured_total_ = std::min(measured_total_, log.budget().total());
  }
  budget = log.budget();
  ReportRoom(budget);
  return context_.clock.Now() + (budget.Tight() ? 50ms : 250ms);
}

void Janitor::ReportRoom(const storage::Budget& budget) {
  if (budget.spare() > kWorthReclaimingOnAFullVolume) context_.health.Fine(kVolumePart);
  if (budget.spare() <= 0) {
    context_.health.Trouble(kVolumePart, Fail(Code::kResourceExhausted,
                                              "the log's volume is full, so intake pauses until it "
                                              "has room again; the backlog still drains"));
  }
  for (const std::string& source : sources_) {
    const Part part = RoomPart(source);
    // The margin keeps a log that hovers at its cap from being reported over and over.
    if (budget.Room(source) > budget.max_size() / 8) context_.health.Fine(part);
    if (budget.Room(source) > 0) continue;
    context_.health.Trouble(
        part,
        Fail(Code::kResourceExhausted,
             "its part of the log is full at {} (max_size is {}, some of it kept free), so intake "
             "pauses until rows are delivered",
             FormatBytes(budget.Used(source)), FormatBytes(budget.max_size())));
  }
}

}  // namespace forebay::relay
