#include "rows/convert/arrival_watch.h"

namespace forebay::rows {
namespace {

// A clock that is wrong shows it before the repeated hour, and stays so through both passes.
constexpr std::int64_t kWrongClockMinutes = 130;
// A backlog's readings take about this long to pass through the times that look live.
constexpr std::int64_t kBacklogMinutes = 10;

bool HasWithin(const std::set<std::int64_t>& minutes, std::int64_t now_us, std::int64_t length) {
  const std::int64_t now = now_us / kMicrosPerMinute;
  const auto earliest = minutes.lower_bound(now - length);
  return earliest != minutes.end() && *earliest <= now;
}

}  // namespace

void ArrivalWatch::Note(const Series& series, Passes newest, std::int64_t arrived_us,
                        std::int64_t setback_us) {
  const std::int64_t delay_us = arrived_us - newest.first;
  const std::int64_t minute = arrived_us / kMicrosPerMinute;
  if (delay_us < -2 * kLiveWithinUs && delay_us > -2 * setback_us) {
    doubts_[series].early.insert(minute);
  } else if (std::abs(delay_us - setback_us) <= kLiveWithinUs) {
    if (!newest.repeated()) doubts_[series].late.insert(minute);  // a repeated one may be live
  } else if (delay_us > setback_us / 2 && delay_us < 2 * setback_us) {
    // A slow clock is late by the same each time, whereas a backlog catches up.
    Doubts& doubts = doubts_[series];
    if (std::abs(arrived_us - doubts.arrived_us) > kLiveWithinUs) {
      doubts.arrived_us = arrived_us;
      doubts.delay_us = delay_us;
    } else if (std::abs(delay_us - doubts.delay_us) > kMicrosPerMinute / 2) {
      doubts.catching_up.insert(minute);
    }
  }
}

Arrival ArrivalWatch::Judge(const Series& series, std::int64_t arrived_us) const {
  const auto found = doubts_.find(series);
  if (found == doubts_.end()) return {arrived_us};
  const Doubts& doubts = found->second;
  return {.at_us = arrived_us,
          .may_be_late = HasWithin(doubts.late, arrived_us, kWrongClockMinutes) ||
                         HasWithin(doubts.catching_up, arrived_us, kBacklogMinutes),
          .may_be_early = HasWithin(doubts.early, arrived_us, kWrongClockMinutes)};
}

}  // namespace forebay::rows
