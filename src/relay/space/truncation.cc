#include "relay/space/truncation.h"

#include <algorithm>

namespace forebay::relay {
namespace {

using storage::Kept;
using storage::Lane;
using storage::Sequence;

// The time of an ack is noted in steps of this part of keep_delivered, so an event stays at most
// one step too long.
constexpr std::int64_t kSteps = 16;
// Halving fewer events than this is not worth another round.
constexpr Sequence kFewEvents = 16;

// A mark far in the future was made by a clock that has been set back since.
bool TooOld(const Kept& mark, const Retention& retention) {
  return std::abs(retention.now_us - mark.acked_by_us) >= retention.keep_us;
}

// Notes in `marks` that all up to `acked` is delivered by now, forgets the marks that are too old,
// and returns the position to truncate to.
Sequence Retain(const Lane& lane, Sequence acked, const Retention& retention,
                std::vector<Kept>& marks) {
  if (retention.keep_us == 0 || !lane.is_intake()) {
    marks.clear();
    return acked;
  }
  Sequence through = lane.truncated.sequence;
  if (acked > (marks.empty() ? through : marks.back().through)) {
    const std::int64_t step_us = std::max<std::int64_t>(1, retention.keep_us / kSteps);
    if (!marks.empty() && (marks.back().acked_by_us / step_us == retention.now_us / step_us ||
                           std::ssize(marks) >= 2 * kSteps)) {
      marks.pop_back();
    }
    marks.push_back({acked, retention.now_us});
  }
  if (retention.short_of_space) {
    through = acked - through < kFewEvents ? acked : through + (acked - through) / 2;
  }
  while (!marks.empty() && (marks.front().through <= through || TooOld(marks.front(), retention))) {
    through = std::max(through, marks.front().through);
    marks.erase(marks.begin());
  }
  return through;
}

std::int64_t BytesBetween(const storage::Log& log, const Lane& staged, Sequence through) {
  const std::optional<Lane> lane = log.Find(staged.id);
  if (!lane) return 0;
  const auto from = log.reader().Past(*lane, staged.truncated.sequence);
  const auto to = log.reader().Past(*lane, through);
  if (!from.ok() || !to.ok()) return staged.delivered_bytes();
  return std::max<std::int64_t>(0, from->bytes - to->bytes);
}

}  // namespace

void Truncate(storage::Log& log, const Retention& retention) {
  for (const Lane& lane : log.StagedLanes()) {
    if (lane.acked() <= lane.truncated.sequence) continue;
    std::vector<Kept> marks = lane.contents.kept;
    const Sequence through = Retain(lane, lane.acked(), retention, marks);
    const bool deletes = through > lane.truncated.sequence;
    if (!deletes && marks == lane.contents.kept) continue;
    const std::int64_t bytes = deletes ? BytesBetween(log, lane, through) : 0;
    log.Stage([&](storage::Change& change) {
      // A drop may have changed the marks meanwhile. Then the next call deals with this lane.
      const Lane* now = change.Find(lane.id);
      if (now == nullptr || now->contents.kept != lane.contents.kept) return;
      change.Edit(lane.id).contents.kept = marks;
      if (deletes) change.Truncate(lane.id, through, bytes);
    });
  }
}

bool KeepsDelivered(const std::vector<Lane>& lanes, const Retention& retention, bool expired_only) {
  return std::ranges::any_of(lanes, [&](const Lane& lane) {
    const std::vector<Kept>& marks = lane.contents.kept;
    return !marks.empty() && (!expired_only || TooOld(marks.front(), retention));
  });
}

}  // namespace forebay::relay
