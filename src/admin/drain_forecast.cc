#include "admin/drain_forecast.h"

#include <algorithm>

namespace forebay::admin {
namespace {

// Enough to even out devices that send a burst every minute.
constexpr std::size_t kDrainPointsKept = 300;
constexpr Duration kShortestDrainTrend = 5s;
// A rate is steady if neither half of its time had less than this part of the other's.
constexpr double kSteady = 0.7;
constexpr Duration kStalledAfter = 3s;
// A little more than the default partition_refresh_ms.
constexpr Duration kUsualRefresh = 35s;

std::int64_t GivenUp(const SourceReport& source) {
  return source.lost_events + source.carried_events;
}

// A log counts as full until a good part of it is free again, long after intake has resumed.
bool OutOfRoom(const SourceReport& source) {
  return source.full && source.room_bytes < source.backlog.bytes / 16;
}

bool ReadPastKnownEnd(const SourceReport& source) {
  return std::ranges::any_of(source.lanes, [&](const PartitionReport& partition) {
    const auto end = source.counters.hub_ends.find(partition.lane.origin.partition);
    return partition.lag_events && end != source.counters.hub_ends.end() &&
           partition.lane.durable.sequence > end->second;
  });
}

}  // namespace

void DrainForecast::Sample(const SourceReport& source, Instant now) {
  std::erase_if(ends_,
                [&](const auto& known) { return !source.counters.hub_ends.contains(known.first); });
  for (const auto& [partition, sequence] : source.counters.hub_ends) {
    std::deque<End>& ends = ends_[partition];
    if (!ends.empty() && sequence < ends.back().sequence) ends.clear();
    if (ends.empty() || sequence > ends.back().sequence) ends.push_back({now, sequence});
    if (ends.size() > 3) ends.pop_front();
  }
  // A backlog also shrinks by being dropped, which says nothing about delivery.
  if (std::exchange(given_up_, GivenUp(source)) != GivenUp(source) || !source.delivering())
    points_.clear();
  if (!source.delivering()) return;
  const bool lags =
      source.intake.state == "ok" && source.lag_events.value_or(0) > source.backlog.events / 20;
  points_.push_back({now, source.received, source.backlog.events, lags || OutOfRoom(source)});
  if (points_.size() > kDrainPointsKept) points_.pop_front();
}

DrainForecast::Upstream DrainForecast::UpstreamOf(const SourceReport& source, Instant now) const {
  Upstream upstream;
  for (const PartitionReport& partition : source.lanes) {
    const auto known = ends_.find(partition.lane.origin.partition);
    if (!partition.lag_events || known == ends_.end()) continue;
    const std::deque<End>& ends = known->second;
    // The lower of two rates, so that one burst is not taken for a flow.
    double rate = ends.size() == 3 ? std::numeric_limits<double>::max() : 0;
    Duration refresh = kUsualRefresh;
    for (std::size_t i = 1; i < ends.size(); ++i) {
      const Duration between = ends[i].at - ends[i - 1].at;
      rate = std::min(
          rate, static_cast<double>(ends[i].sequence - ends[i - 1].sequence) / Seconds(between));
      refresh = between * 5 / 4 + 2s;
    }
    const Duration age = now - ends.back().at;
    // The hub must have been asked again since, and had no more.
    if (age > refresh) rate = 0;
    upstream.added_per_second += rate;
    upstream.events +=
        std::max(0.0, static_cast<double>(ends.back().sequence - partition.lane.durable.sequence) +
                          rate * Seconds(age));
  }
  return upstream;
}

std::optional<double> DrainForecast::SteadyGain(const Points::const_iterator& first,
                                                const Point& now,
                                                std::optional<double> added_per_second) const {
  const auto out = [](const Point& from, const Point& to) {
    return static_cast<double>(to.passed() - from.passed()) / Seconds(to.at - from.at);
  };
  const auto gain = [&](const Point& from, const Point& to) {
    const double in = static_cast<double>(to.received - from.received) / Seconds(to.at - from.at);
    return out(from, to) - added_per_second.value_or(in);
  };
  for (auto from = first; points_.end() - from > 2;
       from += std::max<std::ptrdiff_t>(1, (points_.end() - from) / 4)) {
    const auto middle = from + (points_.end() - from - 1) / 2;
    const auto [low, high] = std::minmax({gain(*from, *middle), gain(*middle, now)});
    // A narrow lead takes longer to tell from the unevenness of batches.
    const bool long_enough = gain(*from, now) * Seconds(now.at - from->at) >=
                             out(*from, now) * Seconds(kShortestDrainTrend);
    if (low > 0 && low > kSteady * high && long_enough) return gain(*from, now);
  }
  return std::nullopt;
}

// While the hub refills the log, the backlog there stays level. What counts is how much faster
// events leave the log than they come to the hub.
std::optional<double> DrainForecast::SecondsWithHub(const SourceReport& source,
                                                    const Point& now) const {
  const Upstream upstream = UpstreamOf(source, now.at);
  // The log is full because the hub has more, but the hub has not said how much yet.
  if (OutOfRoom(source) && upstream.events == 0 && ReadPastKnownEnd(source)) return std::nullopt;
  const auto began = std::ranges::find_if(
      points_, [this](const Point& point) { return point.passed() > points_.front().passed(); });
  const auto gain = SteadyGain(began, now, upstream.added_per_second);
  if (!gain) return std::nullopt;
  return (static_cast<double>(now.pending) + upstream.events) / *gain;
}

std::optional<double> DrainForecast::SecondsOfLogAlone(const Point& now) const {
  auto peak = points_.begin();
  for (auto point = peak; point != points_.end(); ++point) {
    if (point->pending >= peak->pending || point->pending == 0 || point->held_back) peak = point;
  }
  const auto gain = SteadyGain(peak, now, std::nullopt);
  if (!gain) return std::nullopt;
  return static_cast<double>(now.pending) / *gain;
}

std::optional<double> DrainForecast::SecondsLeft(const SourceReport& source, std::int64_t now_us,
                                                 Instant now) const {
  if (points_.empty() || !source.delivering() || GivenUp(source) != given_up_) return std::nullopt;
  const Point present{now, source.received, source.backlog.events};
  const auto before = std::find_if(points_.rbegin(), points_.rend(), [&](const Point& point) {
    return now - point.at >= kStalledAfter;
  });
  if (before == points_.rend() || before->passed() >= present.passed()) return std::nullopt;
  const bool held_back = std::ranges::any_of(points_, [&](const Point& point) {
    return point.held_back && now - point.at <= kShortestDrainTrend + 1s;
  });
  // Only a hub can say how much it holds.
  if (held_back) return source.lag_events ? SecondsWithHub(source, present) : std::nullopt;
  // Events that wait for their batch to fill go all at once, so they have no rate.
  if (source.on_its_way(now_us) && source.backlog.events <= source.max_batch_rows)
    return std::nullopt;
  return SecondsOfLogAlone(present);
}

}  // namespace forebay::admin
