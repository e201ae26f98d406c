#include "admin/bad_share.h"

#include <algorithm>

namespace forebay::admin {
namespace {

// It judges the last minute's events, and goes further back if those are too few.
constexpr Duration kRecent = 1min;
constexpr std::int64_t kEnoughEvents = 20;

}  // namespace

BadShare::Count BadShare::Update(Table& table, const SourceReport& source, const std::string& route,
                                 Instant now) {
  Count added{now};
  auto before = std::exchange(table.last_seen, {});
  for (const PartitionReport& partition : source.lanes) {
    const storage::Lane& lane = partition.lane;
    const auto cursor = std::ranges::find(lane.cursors, route, &storage::Cursor::consumer);
    if (!lane.is_intake() || cursor == lane.cursors.end()) continue;
    const storage::Outcomes& outcomes = table.last_seen[lane.id] = cursor->outcomes;
    if (table.seen) {
      const storage::Outcomes& known = before[lane.id];
      added.good += std::max<std::int64_t>(0, outcomes.delivered - known.delivered);
      // Most good events of such a source give no row.
      if (source.reduces)
        added.good += std::max<std::int64_t>(0, outcomes.filtered - known.filtered);
      added.bad += std::max<std::int64_t>(0, outcomes.dead_letters - known.dead_letters);
    } else {
      // After a restart, this is all that the log can say about recent events.
      added.bad += cursor->bad_in_a_row;
    }
  }
  table.seen = true;
  std::deque<Count>& recent = table.recent;
  if (!recent.empty() && now - recent.back().at < 1s) {
    recent.back().good += added.good;
    recent.back().bad += added.bad;
  } else if (added.good + added.bad > 0) {
    recent.push_back(added);
  }
  if (source.dead_letters == 0 && added.bad == 0) recent.clear();

  Count sum;
  auto kept = recent.rbegin();
  for (; kept != recent.rend(); ++kept) {
    if (now - kept->at > kRecent && sum.good + sum.bad >= kEnoughEvents) break;
    sum.good += kept->good;
    sum.bad += kept->bad;
  }
  recent.erase(recent.begin(), kept.base());
  return sum;
}

void BadShare::AddTo(Report& report, Instant now) {
  decltype(tables_) before = std::exchange(tables_, {});
  for (SourceReport& source : report.sources) {
    std::vector<std::string> routes = {""};
    for (const TableReport& table : source.tables) {
      if (!table.route.empty()) routes.push_back(table.route);
    }
    for (const std::string& route : routes) {
      Table& table = tables_[{source.name, route}] = std::move(before[{source.name, route}]);
      const Count sum = Update(table, source, route, now);
      if (sum.bad > 0) {
        source.recent_bad_share =
            std::max(source.recent_bad_share,
                     static_cast<double>(sum.bad) / static_cast<double>(sum.good + sum.bad));
      }
      const bool worst = !source.mostly_bad || sum.bad > source.mostly_bad->bad;
      if (worst && source.dead_letters > 0 && sum.bad > std::max(sum.good, kEnoughEvents / 2))
        source.mostly_bad = {route, sum.bad, sum.good + sum.bad};
    }
  }
}

}  // namespace forebay::admin
