// When clocks go back, they show an hour twice. This decides which of the two passes a local time
// means, and decides nothing where the evidence allows both.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/time_text.h"

namespace forebay::rows {

constexpr std::int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
// A reading that arrives this near to its own time is live. It allows for clocks that drift.
constexpr std::int64_t kLiveWithinUs = 5 * kMicrosPerMinute;

// The instants that a local time can mean, in microseconds. They differ only in a repeated hour.
struct Passes {
  std::int64_t first = 0;
  std::int64_t second = 0;

  bool repeated() const { return first != second; }
};

// Fails for a time that the zone's clocks skipped.
Result<Passes> PassesOf(const TimeZone& zone, std::int64_t local_us);
// How far the zone's clocks go back within about a day of this time; 0 if they do not.
std::int64_t SetbackNear(const TimeZone& zone, std::int64_t time_us);

struct Arrival {
  std::int64_t at_us = 0;
  // Earlier events show that a reading may be an hour older than its arrival, or newer than it.
  bool may_be_late = false;
  bool may_be_early = false;
};

// `times` are one column's, in the order that one event has them. Returns the instant of each, or
// nothing for one that stays ambiguous.
std::vector<std::optional<std::int64_t>> ResolveRepeatedHour(std::span<const Passes> times,
                                                             const Arrival& arrival);

}  // namespace forebay::rows
