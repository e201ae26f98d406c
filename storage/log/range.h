// Sequence numbers, and ranges of them.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace forebay::storage {

using Sequence = std::int64_t;
constexpr Sequence kBeforeFirst = -1;
constexpr Sequence kLastPossible = std::numeric_limits<Sequence>::max() - 1;

// It includes both ends.
struct Range {
  Sequence first = 0;
  Sequence last = kBeforeFirst;
  bool operator==(const Range&) const = default;
};

// The same numbers, in order, with ranges that overlap or touch joined.
std::vector<Range> Union(std::vector<Range> ranges);
// The parts of `whole` that none of `taken` covers, in order.
std::vector<Range> Outside(std::vector<Range> taken, Range whole);
// `ranges` must be in order, and must not overlap.
bool Contains(const std::vector<Range>& ranges, Sequence sequence);

}  // namespace forebay::storage
