#include <absl/time/time.h>

#include <cstdlib>

#include "base/text.h"
#include "base/time_text.h"
#include "base/utc_offset.h"

namespace forebay {
namespace {

// The host's rules come first, since it keeps them up to date. A package brings its own as well.
bool LoadZone(const std::string& name, absl::TimeZone& zone) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes it.
  const char* bundled = std::getenv("FOREBAY_ZONEINFO");
  return absl::LoadTimeZone(name, &zone) ||
         (bundled != nullptr && absl::LoadTimeZone(bundled + ("/" + name), &zone));
}

}  // namespace

struct TimeZone::Rules {
  absl::TimeZone zone;
};

Result<TimeZone> TimeZone::Find(const std::string& name) {
  Rules rules;
  // "UTC+2" means east to people and west to POSIX, so it is not taken.
  const bool plain = name.find_first_of("+-") == 0 || IsWord(name);
  std::string_view rest = name;
  if (const auto offset = TakeUtcOffset(rest); offset && rest.empty() && plain) {
    rules.zone = absl::FixedTimeZone(*offset);
  } else if (name.find('/') == std::string::npos || name.starts_with('/') ||
             !IsWord(name, "/_+-") || !LoadZone(name, rules.zone)) {
    return Fail(Code::kInvalidArgument,
                R"(expected "UTC", an offset such as "+02:00", or a name such as "Europe/Berlin")");
  }
  TimeZone zone;
  zone.rules_ = std::make_shared<Rules>(rules);
  return zone;
}

Result<std::int64_t> TimeZone::ToUtc(std::int64_t local_us) const {
  const std::int64_t fraction = (local_us % kMicrosPerSecond + kMicrosPerSecond) % kMicrosPerSecond;
  const auto found =
      rules_->zone.At(absl::CivilSecond(1970) + (local_us - fraction) / kMicrosPerSecond);
  if (found.kind == absl::TimeZone::TimeInfo::SKIPPED)
    return Invalid("the clocks of time_zone skipped this time");
  if (found.kind == absl::TimeZone::TimeInfo::REPEATED)
    return Invalid("the clocks of time_zone showed this time twice");
  return absl::ToUnixMicros(found.pre) + fraction;
}

}  // namespace forebay
