// Dates and times as people and programs write them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay {

constexpr std::int64_t kMicrosPerSecond = 1'000'000;
constexpr std::int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

struct WrittenTime {
  std::int64_t local_us = 0;              // what the clock face showed, counted from 1970
  std::optional<std::int64_t> offset_us;  // east of UTC
};

// Of a date in digits that ends with its year.
enum class DateOrder { kMonthFirst, kDayFirst };

// Reads ISO 8601 in its usual spellings, .NET's /Date(…)/, and dates with the month's English name,
// as HTTP, web servers and ctime write them. Digits finer than a microsecond are cut off. A failure
// says why, and quotes nothing. It is FailedPrecondition if only `order` is lacking.
Result<WrittenTime> ParseTime(std::string_view text, std::optional<DateOrder> order = {});

// Microseconds since 1970, if `text` is a time with its zone.
std::optional<std::int64_t> ParseInstant(std::string_view text);

// "90s", "1h30m" or "2 days", in microseconds. A number needs its unit, unless it is 0. Units may
// be in any letter case, but "3M" is refused, since other tools read it as three months.
std::optional<std::int64_t> ParseSpan(std::string_view text);
// "45s", "3h05m"
std::string FormatSpan(std::int64_t micros);

// As HTTP writes it: "Fri, 02 Jan 2026 03:04:05 GMT".
std::string FormatHttpDate(std::int64_t unix_us);

class TimeZone {
 public:
  // "UTC", an offset such as "+02:00", or a name such as "Europe/Berlin".
  static Result<TimeZone> Find(const std::string& name);

  // Fails for a time that the zone's clocks skipped, or showed twice.
  Result<std::int64_t> ToUtc(std::int64_t local_us) const;

 private:
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace forebay
