#include "admin/forecast.h"

#include <algorithm>

namespace forebay::admin {
namespace {

constexpr std::size_t kPointsInARate = 60;
// Enough to even out devices that send a burst every minute.
constexpr std::size_t kPointsKept = 300;
constexpr Duration kShortestTrend = 5s;
// A hop in trouble has stopped if it has moved nothing since this many points ago.
constexpr std::size_t kPointsInAStop = 3;
// Repacking can shrink small events to a third. Until it has run, a forecast is given only if it is
// too urgent to wait.
constexpr double kUrgentSeconds = 60;
constexpr double kNeverRepackedBytes = 16 << 10;
constexpr double kTenYears = 10 * 365 * 86'400.0;

// The room that a source takes, once all of it is repacked and what it only keeps is given up.
struct Occupant {
  double bytes = 0;
  double bytes_a_second = 0;
  bool size_is_final = false;
};

Occupant OccupantOf(const SourceReport& source, double growth, double growth_of_letters) {
  const storage::Backlog& sample = source.repacked.events > 0 ? source.repacked : source.backlog;
  const double each = static_cast<double>(sample.bytes) /
                      static_cast<double>(std::max<std::int64_t>(1, sample.events));
  return {each * static_cast<double>(source.backlog.events) +
              static_cast<double>(source.dead_letter_bytes),
          each * growth + growth_of_letters,
          source.repacked.events > 0 || each >= kNeverRepackedBytes || growth == 0};
}

// What the folder holds besides the sources' own bytes, such as its reserve files.
double OtherBytes(const Report& report, const relay::Budget& budget) {
  std::int64_t bytes = budget.total - budget.unmeasured / 2 - budget.all_garbage;
  for (const SourceReport& source : report.sources) bytes -= budget.Used(source.name);
  return static_cast<double>(std::max<std::int64_t>(0, bytes));
}

bool IsFull(const Report& report, const SourceReport& source) {
  return std::ranges::any_of(report.troubles, [&](const Condition& trouble) {
    return trouble.part.source == source.name &&
           (trouble.part.kind == Part::Kind::kRoom || trouble.part.kind == Part::Kind::kEviction);
  });
}

// When the room that the sources share is used up. Each has a reserve besides.
double SecondsOfSharedRoom(const std::vector<Occupant>& occupants, double other_bytes,
                           const relay::Budget& budget) {
  const auto fits_after = [&](double seconds) {
    double taken = other_bytes;
    for (const Occupant& occupant : occupants)
      taken += std::max(static_cast<double>(budget.reserved_for_each()),
                        occupant.bytes + occupant.bytes_a_second * seconds);
    return taken < static_cast<double>(budget.usable());
  };
  double early = 0;
  for (double late = kTenYears; late - early > 0.1;) {
    const double middle = (early + late) / 2;
    (fits_after(middle) ? early : late) = middle;
  }
  return early;
}

}  // namespace

Forecast::Point Forecast::PointOf(const SourceReport& source, Instant now) {
  Point point{.at = now,
              .received = source.received,
              .delivered = source.counters.rows_delivered,
              .dead_letter_bytes = source.dead_letter_bytes,
              .pending = source.backlog.events,
              .delivering = source.delivering()};
  for (const TableReport& table : source.tables)
    point.delivered_by_route[table.route] = table.rows_delivered;
  return point;
}

void Forecast::Sample(const Report& report, Instant now) {
  decltype(points_) before = std::exchange(points_, {});
  for (const SourceReport& source : report.sources) {
    std::deque<Point>& points = points_[source.name] = std::move(before[source.name]);
    points.push_back(PointOf(source, now));
    if (points.size() > kPointsKept) points.pop_front();
    drains_[source.name].Sample(source, now);
  }
  std::erase_if(drains_, [this](const auto& drain) { return !points_.contains(drain.first); });
}

void Forecast::AddRates(SourceReport& source, Instant now) const {
  const std::deque<Point>& points = points_.at(source.name);
  const Point present = PointOf(source, now);
  const auto rate = [&](bool in_trouble, const auto& count) {
    const Point& just_now = points[points.size() - std::min(points.size(), kPointsInAStop)];
    if (in_trouble && count(just_now) == count(present)) return 0.0;
    const Point& before = points[points.size() - std::min(points.size(), kPointsInARate)];
    return static_cast<double>(count(present) - count(before)) /
           std::max(1.0, Seconds(now - before.at));
  };
  source.received_per_second =
      rate(source.intake.state != "ok" || source.log.state != "ok", std::mem_fn(&Point::received));
  source.delivered_per_second = rate(!source.delivering(), std::mem_fn(&Point::delivered));
  if (source.tables.empty()) return;
  source.delivered_per_second = 0;
  for (TableReport& table : source.tables) {
    table.delivered_per_second = rate(table.zerobus.state != "ok", [&](const Point& point) {
      const auto found = point.delivered_by_route.find(table.route);
      return found == point.delivered_by_route.end() ? 0 : found->second;
    });
    source.delivered_per_second += table.delivered_per_second;
  }
}

// The lower rate of two halves, so that one burst of bad events is not taken for a flow.
double Forecast::GrowthOfDeadLetters(const SourceReport& source, Instant now) const {
  const std::deque<Point>& points = points_.at(source.name);
  const std::size_t count = std::min(points.size(), kPointsInARate);
  const Point& first = points[points.size() - count];
  const Point& middle = points[points.size() - (count + 1) / 2];
  if (now - first.at < 2 * kShortestTrend) return 0;
  const std::int64_t bytes = std::min(middle.dead_letter_bytes - first.dead_letter_bytes,
                                      source.dead_letter_bytes - middle.dead_letter_bytes);
  return std::max(0.0, 2 * static_cast<double>(bytes) / Seconds(now - first.at));
}

std::optional<double> Forecast::GrowthOf(const SourceReport& source, Instant now) const {
  const std::deque<Point>& points = points_.at(source.name);
  const auto since = std::find_if(points.rbegin(), points.rend(), [&](const Point& point) {
                       return point.delivering != source.delivering();
                     }).base();
  if (since == points.end()) return std::nullopt;
  // A backlog that has begun to shrink is measured from its peak, and one that grows from when it
  // was last empty.
  auto from = since;
  for (auto point = since; point != points.end(); ++point) {
    const bool peak = point->pending > std::max(from->pending, source.backlog.events);
    if (peak || point->pending == 0) from = point;
  }
  if (now - from->at < kShortestTrend) return std::nullopt;
  return static_cast<double>(source.backlog.events - from->pending) / Seconds(now - from->at);
}

void Forecast::AddTo(Report& report, const relay::Budget& budget, Instant now) const {
  std::vector<Occupant> occupants;
  double all_growth = 0;
  auto volume_room = static_cast<double>(report.volume_spare_bytes);
  for (SourceReport& source : report.sources) {
    double growth = 0;
    double growth_of_letters = 0;
    if (points_.contains(source.name)) {
      AddRates(source, now);
      source.seconds_to_drain = drains_.at(source.name).SecondsLeft(source, report.at_us, now);
      if (!source.on_its_way(report.at_us))
        growth = std::max(0.0, GrowthOf(source, now).value_or(0));
      growth_of_letters = GrowthOfDeadLetters(source, now);
    }
    if (report.running && source.backlog.events == 0 && source.lag_events.value_or(0) == 0)
      source.seconds_to_drain = 0;
    all_growth +=
        occupants.emplace_back(OccupantOf(source, growth, growth_of_letters)).bytes_a_second;
    volume_room += static_cast<double>(source.kept_bytes);
  }
  if (all_growth <= 0) return;
  const double shared = SecondsOfSharedRoom(occupants, OtherBytes(report, budget), budget);
  for (std::size_t i = 0; i < occupants.size(); ++i) {
    const Occupant& occupant = occupants[i];
    if (occupant.bytes_a_second <= 0 || IsFull(report, report.sources[i])) continue;
    // A source that fills first goes a little past its part, at the others' expense.
    const std::int64_t reserved = budget.reserved_for_each() - budget.overrun();
    const double reserve =
        (static_cast<double>(reserved) - occupant.bytes) / occupant.bytes_a_second;
    const double seconds = std::min(std::max(shared, reserve), volume_room / all_growth);
    if (seconds > 0 && (occupant.size_is_final || seconds < kUrgentSeconds))
      report.sources[i].seconds_until_full = seconds;
  }
}

}  // namespace forebay::admin
