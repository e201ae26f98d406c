#include "relay/ledger/loss_index.h"

#include <algorithm>
#include <ranges>

#include "relay/ledger/causes.h"

namespace forebay::relay {
namespace {

// Those of `ranges` that reach into `range`.
auto Overlapping(auto& ranges, storage::Range range) {
  return std::ranges::subrange(
      std::ranges::lower_bound(ranges, range.first, {}, &storage::Range::last),
      std::ranges::upper_bound(ranges, range.last, {}, &storage::Range::first));
}

}  // namespace

void LossIndex::Count(const storage::Skip& loss, std::int64_t sign) {
  auto& [origin, totals] = lanes_[loss.lane].by_source[loss.origin.source];
  origin = loss.origin;
  if (IsCarriedAway(loss.cause)) {
    totals.carried_events += sign * loss.events();
    return;
  }
  totals.records += sign;
  totals.events += sign * loss.known_events();
  // Records that were merged or summarised took one number each.
  if (loss.size_unknown())
    totals.of_unknown_size += sign * (loss.known_events() == 0 ? loss.events() : 1);
  totals.last_at_us = std::max(totals.last_at_us, std::optional(loss.at_us));
}

void LossIndex::Add(const storage::Skip& loss) {
  Count(loss, 1);
  if (loss.summary()) return;
  std::vector<storage::Range>& ranges = lanes_[loss.lane].ranges;
  storage::Range joined{loss.first, loss.last};
  const auto touching = Overlapping(ranges, {loss.first - 1, loss.last + 1});
  if (!touching.empty())
    joined = {std::min(joined.first, touching.front().first),
              std::max(joined.last, touching.back().last)};
  ranges.insert(ranges.erase(touching.begin(), touching.end()), joined);
}

void LossIndex::Extend(const storage::Skip& before, const storage::Skip& merged) {
  Count(before, -1);
  Add(merged);
}

std::vector<storage::Range> LossIndex::Unrecorded(storage::LaneId lane,
                                                  storage::Range range) const {
  const auto found = lanes_.find(lane);
  if (found == lanes_.end()) return storage::Outside({}, range);
  const auto known = Overlapping(found->second.ranges, range);
  return storage::Outside({known.begin(), std::max(known.begin(), known.end())}, range);
}

std::map<std::string, LossTotals> LossIndex::Totals(
    const std::vector<storage::Rename>& renames) const {
  std::map<std::string, LossTotals> sums;
  for (const auto& [id, lane] : lanes_) {
    for (auto [origin, totals] : lane.by_source | std::views::values) {
      storage::ApplyRenames(renames, id, origin);
      LossTotals& sum = sums[origin.source];
      sum.records += totals.records;
      sum.events += totals.events;
      sum.of_unknown_size += totals.of_unknown_size;
      sum.carried_events += totals.carried_events;
      sum.last_at_us = std::max(sum.last_at_us, totals.last_at_us);
    }
  }
  return sums;
}

}  // namespace forebay::relay
