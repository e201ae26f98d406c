#include "storage/log/retention.h"

#include <algorithm>

namespace forebay::storage {
namespace {

// An event outstays its time by at most one of these steps.
constexpr std::int64_t kStepsKept = 16;
// Halving less than this is not worth another round.
constexpr Sequence kFewEvents = 16;

// A mark far in the future was made by a clock that has been put back since.
bool TooOld(const Kept& mark, const Retention& retention) {
  return std::abs(retention.now_us - mark.acked_by_us) >= retention.keep_us;
}

}  // namespace

Sequence Retain(Lane& lane, Sequence acked, const Retention& retention) {
  std::vector<Kept>& marks = lane.kept;
  if (retention.keep_us == 0 || lane.resend) {
    marks.clear();
    return acked;
  }
  Sequence through = lane.truncated.sequence;
  if (acked > (marks.empty() ? through : marks.back().through)) {
    const std::int64_t step_us = std::max<std::int64_t>(1, retention.keep_us / kStepsKept);
    if (!marks.empty() && (marks.back().acked_by_us / step_us == retention.now_us / step_us ||
                           std::ssize(marks) >= 2 * kStepsKept)) {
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

bool Expired(const Lane& lane, const Retention& retention) {
  return !lane.kept.empty() && TooOld(lane.kept.front(), retention);
}

}  // namespace forebay::storage
