#include "rows/convert/repeated_hour.h"

#include <algorithm>

namespace forebay::rows {
namespace {

using Instants = std::vector<std::int64_t>;
using Resolved = std::vector<std::optional<std::int64_t>>;

// A step this short is no hole in a series, whatever its usual step.
constexpr std::int64_t kShortStepUs = 5 * kMicrosPerMinute;
// Fewer times than this may be in order by chance.
constexpr std::size_t kFewestInOrder = 4;

// A reading cannot be from well after its arrival. If even its first pass is, then one of the two
// clocks is wrong, and the arrival proves nothing.
bool SecondPassIsStillToCome(const Passes& time, const Arrival& arrival) {
  const std::int64_t margin = (time.second - time.first) / 4;
  return time.repeated() && !arrival.may_be_early && arrival.at_us >= time.first - margin &&
         arrival.at_us <= time.second - margin;
}

bool IsLive(std::int64_t instant, const Arrival& arrival) {
  return instant >= arrival.at_us - kLiveWithinUs && instant <= arrival.at_us + kLiveWithinUs;
}

// True if the instants rise with no hole next to a repeated time. It takes three to show a rhythm.
bool IsSteady(std::span<const Passes> times, const Instants& instants) {
  Instants steps;
  std::int64_t longest = 0;
  for (std::size_t i = 1; i < instants.size(); ++i) {
    const std::int64_t step = instants[i] - instants[i - 1];
    if (step < 0) return false;
    if (step > 0) steps.push_back(step);
    if (times[i - 1].repeated() || times[i].repeated()) longest = std::max(longest, step);
  }
  if (steps.size() < 2) return false;
  const auto usual = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, usual);
  return longest <= kShortStepUs || longest <= *usual + *usual / 10;
}

// The clocks go back just before `times[cut]`.
Instants CutAt(std::span<const Passes> times, std::size_t cut) {
  Instants instants(times.size());
  for (std::size_t i = 0; i < times.size(); ++i)
    instants[i] = i < cut ? times[i].first : times[i].second;
  return instants;
}

// True if the step back on the clock face at `cut` is the change of the clocks. It might instead
// be readings that are a little out of order, or the start of another device's readings.
bool ShowsTheChange(std::span<const Passes> times, std::size_t cut) {
  const Instants instants = CutAt(times, cut);
  const std::int64_t setback = times[cut].second - times[cut].first;
  const std::int64_t step = instants[cut] - instants[cut - 1];
  if (!times.front().repeated() || !times.back().repeated()) {
    return IsSteady(times, instants) || (times.size() >= kFewestInOrder &&
                                         std::ranges::is_sorted(instants) && step < setback / 2);
  }
  const bool starts_over = std::abs(times[cut].first - times.front().first) < step;
  return !starts_over && IsSteady(times, instants);
}

// Where the clock face goes furthest back within the repeated hour. In an hourly series that is a
// time which comes twice, unless others do too, as they would with several readings each time.
std::optional<std::size_t> StepBack(std::span<const Passes> times) {
  const auto step_at = [&](std::size_t i) { return times[i].first - times[i - 1].first; };
  std::optional<std::size_t> cut;
  std::size_t repeats = 0;
  for (std::size_t i = 1; i < times.size(); ++i) {
    if (step_at(i) == 0) ++repeats;
    const bool within = times[i - 1].repeated() && times[i].repeated();
    if (within && step_at(i) <= 0 && (!cut || step_at(i) < step_at(*cut))) cut = i;
  }
  return cut && step_at(*cut) == 0 && repeats > 1 ? std::nullopt : cut;
}

// Each way to read `times` as a series that runs from the oldest to the newest.
std::vector<Instants> RisingSeries(std::span<const Passes> times) {
  std::vector<Instants> series;
  for (const std::size_t cut : {times.size(), std::size_t{0}}) {
    if (Instants instants = CutAt(times, cut); IsSteady(times, instants))
      series.push_back(std::move(instants));
  }
  if (const auto cut = StepBack(times); cut && ShowsTheChange(times, *cut))
    series.push_back(CutAt(times, *cut));
  return series;
}

// Nothing unless exactly one series fits, be it oldest first or newest first.
std::optional<Instants> ByOrder(std::span<const Passes> times, const Arrival& arrival) {
  std::vector<Instants> series = RisingSeries(times);
  for (Instants& backwards : RisingSeries(std::vector(times.rbegin(), times.rend()))) {
    std::ranges::reverse(backwards);
    series.push_back(std::move(backwards));
  }
  std::erase_if(series, [&](const Instants& instants) {
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (instants[i] == times[i].second && SecondPassIsStillToCome(times[i], arrival)) return true;
    }
    return false;
  });
  return series.size() == 1 ? std::optional(std::move(series.front())) : std::nullopt;
}

// An event may hold one series after another. A series ends where the time falls although the
// clocks did not change.
void ResolveEachSeries(std::span<const Passes> times, const Arrival& arrival, Resolved& resolved) {
  for (std::size_t begin = 0, end = 1; end <= times.size(); ++end) {
    if (end < times.size() && times[end].second >= times[end - 1].first) continue;
    const auto series = times.subspan(begin, end - begin);
    if (std::ranges::any_of(series, &Passes::repeated)) {
      if (const auto instants = ByOrder(series, arrival))
        std::ranges::copy(*instants, resolved.begin() + static_cast<std::ptrdiff_t>(begin));
    }
    begin = end;
  }
}

// A late reading of the first pass looks like one of the second. So the second is chosen only if
// all of the event is fresh: its times lead up to its arrival with no hole, and none is older.
bool IsFreshInSecondPass(std::span<const Passes> times, const Arrival& arrival) {
  if (arrival.may_be_late) return false;
  const auto live = [&](const Passes& time) {
    return IsLive(time.first, arrival) || IsLive(time.second, arrival);
  };
  if (std::ranges::all_of(times, live)) return true;
  std::vector<Passes> sorted(times.begin(), times.end());
  std::ranges::sort(sorted, {}, &Passes::second);
  return IsLive(sorted.back().second, arrival) && IsSteady(sorted, CutAt(sorted, 0));
}

}  // namespace

std::int64_t SetbackNear(const TimeZone& zone, std::int64_t time_us) {
  const Result<std::int64_t> before = zone.ToUtc(time_us - kMicrosPerDay);
  const Result<std::int64_t> after = zone.ToUtc(time_us + kMicrosPerDay);
  if (!before.ok() || !after.ok()) return 0;
  return std::max<std::int64_t>(0, *after - *before - 2 * kMicrosPerDay);
}

Result<Passes> PassesOf(const TimeZone& zone, std::int64_t local_us) {
  const Result<std::int64_t> only = zone.ToUtc(local_us);
  if (only.ok()) return Passes{*only, *only};
  const std::int64_t setback = SetbackNear(zone, local_us);
  if (setback == 0) return only.status();
  ASSIGN_OR_RETURN(const std::int64_t day_before, zone.ToUtc(local_us - kMicrosPerDay));
  return Passes{day_before + kMicrosPerDay, day_before + kMicrosPerDay + setback};
}

Resolved ResolveRepeatedHour(std::span<const Passes> times, const Arrival& arrival) {
  Resolved resolved(times.size());
  if (std::ranges::none_of(times, &Passes::repeated)) {
    std::ranges::transform(times, resolved.begin(), &Passes::first);
    return resolved;
  }
  if (const auto instants = ByOrder(times, arrival)) return {instants->begin(), instants->end()};
  ResolveEachSeries(times, arrival, resolved);
  const bool fresh = IsFreshInSecondPass(times, arrival);
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (resolved[i]) continue;
    if (!times[i].repeated() || SecondPassIsStillToCome(times[i], arrival)) {
      resolved[i] = times[i].first;
    } else if (fresh && times[i].second <= arrival.at_us + kLiveWithinUs) {
      resolved[i] = times[i].second;
    }
  }
  return resolved;
}

}  // namespace forebay::rows
