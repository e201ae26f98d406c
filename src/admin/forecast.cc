#include "admin/forecast.h"

#include <algorithm>

namespace forebay::admin {
namespace {

constexpr std::size_t kPointsInARate = 60;
// Enough to even out devices that send a burst every minute.
constexpr std::size_t kPointsKept = 300;
constexpr Duration kShortestTrend = 5s;
// While delivery works, a backlog that is younger than this is only on its way.
constexpr Duration kOnItsWay = 10s;
// Repacking can shrink small events to a third. Until it has run, a forecast is given only if it is
// too urgent to wait.
constexpr double kUrgentSeconds = 60;
constexpr double kNeverRepackedBytes = 16 << 10;
constexpr double kTenYears = 10 * 365 * 86'400.0;

bool Delivering(const SourceReport& source) { return source.zerobus.state == "ok"; }

// The room that a source takes, once all of it is repacked and what it only keeps is given up.
struct Occupant {
  double bytes = 0;
  double bytes_a_second = 0;
  bool size_is_final = false;
};

Occupant OccupantOf(const SourceReport& source, double growth, const relay::Budget& budget) {
  const storage::Backlog& sample = source.repacked.events > 0 ? source.repacked : source.backlog;
  const double each = static_cast<double>(sample.bytes) /
                      static_cast<double>(std::max<std::int64_t>(1, sample.events));
  return {each * static_cast<double>(source.backlog.events) +
              static_cast<double>(budget.UseOf(source.name).dead_letters),
          each * growth, source.repacked.events > 0 || each >= kNeverRepackedBytes};
}

// What the folder holds besides the sources' own bytes, such as its reserve files.
double OtherBytes(const Report& report, const relay::Budget& budget) {
  std::int64_t bytes = budget.total - budget.unmeasured / 2 - budget.garbage();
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

void Forecast::Sample(const Report& report, Instant now) {
  decltype(points_) before = std::exchange(points_, {});
  for (const SourceReport& source : report.sources) {
    std::deque<Point>& points = points_[source.name] = std::move(before[source.name]);
    points.push_back({now, source.received, source.counters.rows_delivered, source.backlog.events,
                      Delivering(source)});
    if (points.size() > kPointsKept) points.pop_front();
  }
}

std::optional<double> Forecast::GrowthOf(const SourceReport& source, Instant now) const {
  const std::deque<Point>& points = points_.at(source.name);
  const auto since = std::find_if(points.rbegin(), points.rend(), [&](const Point& point) {
                       return point.delivering != Delivering(source);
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
    if (source.backlog.events == 0 && report.running) source.seconds_to_drain = 0;
    double growth = 0;
    if (points_.contains(source.name)) {
      const std::deque<Point>& points = points_.at(source.name);
      const Point& before = points[points.size() - std::min(points.size(), kPointsInARate)];
      const double seconds = std::max(1.0, Seconds(now - before.at));
      source.received_per_second = static_cast<double>(source.received - before.received) / seconds;
      source.delivered_per_second =
          static_cast<double>(source.counters.rows_delivered - before.delivered) / seconds;
      growth = GrowthOf(source, now).value_or(0);
    }
    const std::int64_t age_us =
        report.at_us - source.backlog.oldest_received_at_us.value_or(report.at_us);
    if (Delivering(source) && age_us < Micros(source.max_batch_delay + kOnItsWay))
      growth = std::min(0.0, growth);
    // Under drop_oldest a backlog also shrinks by being lost.
    if (growth < 0 && source.delivered_per_second > 0)
      source.seconds_to_drain = static_cast<double>(source.backlog.events) / -growth;
    all_growth +=
        occupants.emplace_back(OccupantOf(source, std::max(0.0, growth), budget)).bytes_a_second;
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
