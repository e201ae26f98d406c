#include "remote/pulse.h"

#include <algorithm>

namespace forebay::remote {
namespace {

constexpr std::int64_t kEnoughArrivals = 10;
constexpr Duration kEnoughTime = 1min;
constexpr int kGapsOfPatience = 3;
constexpr Duration kLeastPatience = 15s;

}  // namespace

void Pulse::Observe(const admin::Report& report, Instant now) {
  std::map<std::string, Arrivals> before = std::exchange(sources_, {});
  for (const admin::SourceReport& source : report.sources) {
    Arrivals& seen = sources_[source.name] = before[source.name];
    if (std::exchange(seen.received, source.received) >= source.received) continue;
    if (seen.times++ == 0) seen.first_at = seen.last_at = now;
    if (now >= seen.hour_ends_at) {
      seen.earlier_longest_gap = std::exchange(seen.longest_gap, {});
      seen.hour_ends_at = now + 1h;
    }
    seen.longest_gap = std::max(seen.longest_gap, now - std::exchange(seen.last_at, now));
  }
}

std::optional<Duration> Pulse::Patience(const std::string& source, Instant now) const {
  if (!sources_.contains(source)) return std::nullopt;
  const Arrivals& seen = sources_.at(source);
  const Duration gap = std::max(seen.longest_gap, seen.earlier_longest_gap);
  // One that has already gone quiet is not silenced by what comes next.
  if (seen.times < kEnoughArrivals || seen.last_at - seen.first_at < kEnoughTime ||
      now - seen.last_at > 2 * gap)
    return std::nullopt;
  return std::max(kLeastPatience, kGapsOfPatience * gap);
}

}  // namespace forebay::remote
