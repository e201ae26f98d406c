// The time that the workspace last gave in a Date header. It tells whether this machine's clock is
// right. No other server is asked, since the tables' other times are on that clock. Thread-safe.
#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace forebay {

// 2026 began before this program was written, so a clock that shows an earlier time is wrong.
constexpr std::int64_t kEarliestPossibleUs = 1'767'225'600'000'000;

// At `at`, the server's clock showed `wall_us`, give or take `error`.
struct ServerTime {
  Instant at;
  std::int64_t wall_us = 0;
  Duration error{};
};

// `date_s` is from the answer, which has just come, to a request that was begun at `asked_at`.
void NoteServerDate(std::int64_t date_s, Instant asked_at);
std::optional<ServerTime> LatestServerTime();

}  // namespace forebay
