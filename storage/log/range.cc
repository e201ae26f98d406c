#include "storage/log/range.h"

#include <algorithm>

namespace forebay::storage {

std::vector<Range> Union(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::first);
  std::vector<Range> joined;
  for (const Range& range : ranges) {
    if (!joined.empty() && range.first <= joined.back().last + 1) {
      joined.back().last = std::max(joined.back().last, range.last);
    } else {
      joined.push_back(range);
    }
  }
  return joined;
}

std::vector<Range> Outside(std::vector<Range> taken, Range whole) {
  std::vector<Range> left;
  for (const Range& other : Union(std::move(taken))) {
    const Sequence last = std::min(other.first - 1, whole.last);
    if (whole.first <= last) left.push_back({whole.first, last});
    whole.first = std::max(whole.first, other.last + 1);
  }
  if (whole.first <= whole.last) left.push_back(whole);
  return left;
}

bool Contains(const std::vector<Range>& ranges, Sequence sequence) {
  const auto range = std::ranges::lower_bound(ranges, sequence, {}, &Range::last);
  return range != ranges.end() && range->first <= sequence;
}

}  // namespace forebay::storage
