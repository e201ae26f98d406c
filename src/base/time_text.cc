#include "base/time_text.h"

#include <absl/time/time.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace forebay {
namespace {

constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
constexpr absl::CivilSecond kEpoch(1970, 1, 1, 0, 0, 0);

struct Fields {
  int year = -1;
  int month = -1;
  int day = -1;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int micros = 0;
};

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(Trim(text)) {}

  bool done() const { return rest_.empty(); }

  // False if the text has no date that can be read in one way only.
  bool Date(Fields& out, std::optional<DateOrder> order) {
    if (Name(kWeekdays) > 0) Skip(", ");
    const std::size_t digits = DigitsAhead();
    if (digits == 4 || digits == 8 || digits == 14) {
      out.year = Number(4, 4);
      Skip("-/.");
      out.month = DigitsAhead() > 0 ? Number(1, 2) : Name(kMonths);
      Skip("-/.");
      out.day = Number(1, 2);
      return true;
    }
    if (digits > 0) out.day = Number(1, 2);
    const bool separated = Take("-/.");
    Skip("-/. ");
    if (order && digits > 0 && separated && DigitsAhead() > 0) {
      out.month = Number(1, 2);
      if (order == DateOrder::kMonthFirst) std::swap(out.day, out.month);
      if (!Take("-/.")) return false;
    } else {
      out.month = Name(kMonths);
    }
    Skip("-/., ");
    if (digits == 0) out.day = Number(1, 2);
    Skip(", ");
    out.year = Year();
    return out.month >= 0;
  }

  int Year() {
    Skip(" ");
    return Number(4, 4);
  }

  void Time(Fields& out) {
    Skip(", ");
    Take("Tt_:");
    if (DigitsAhead() == 0) return;
    out.hour = Number(1, 2);
    if (Take(":") || DigitsAhead() > 0) out.minute = Number(2, 2);
    if (Take(":") || DigitsAhead() > 0) {
      out.second = Number(2, 2);
      if (Take(".,")) out.micros = Fraction();
    }
    Skip(" ");
    TakeWord("\u202F");  // the narrow space that Java and browsers put here
    const bool afternoon = TakeWord("pm") || TakeWord("p.m.");
    if (afternoon || TakeWord("am") || TakeWord("a.m.")) {
      out.hour = out.hour >= 1 && out.hour <= 12 ? out.hour % 12 + (afternoon ? 12 : 0) : -1;
    }
  }

  // In seconds. Whatever is not a zone is left unread.
  std::optional<int> Offset() {
    Skip(" ");
    const bool utc = TakeWord("utc") || TakeWord("gmt") || TakeWord("z");
    Scanner before = *this;
    const bool west = Take("-");
    if (!west && !Take("+")) return utc ? std::optional(0) : std::nullopt;
    const int hours = Number(DigitsAhead() == 3 ? 3 : 1, 2);
    const int minutes = Take(":") || DigitsAhead() > 0 ? Number(2, 2) : 0;
    const std::string_view written = before.rest_.substr(0, before.rest_.size() - rest_.size());
    if (hours < 0 || hours > 18 || minutes < 0 || minutes > 59) *this = before;
    // Java and JavaScript add the zone's name in brackets, and Go after a space.
    if (rest_.starts_with(" (") && rest_.ends_with(')')) rest_ = {};
    if (rest_.starts_with('[') && rest_.ends_with(']')) rest_ = {};
    if (rest_.starts_with(' ') && rest_.size() <= 6 && IsWord(rest_.substr(1)) &&
        (rest_[1] < '0' || rest_[1] > '9'))
      rest_ = {};
    if (rest_.size() > 1 && rest_.substr(1) == written) rest_ = {};
    return (hours * 3600 + minutes * 60) * (west ? -1 : 1);
  }

 private:
  std::size_t DigitsAhead() const {
    return std::ranges::find_if(rest_, [](char c) { return c < '0' || c > '9'; }) - rest_.begin();
  }

  // -1 if there are too few digits.
  int Number(std::size_t least, std::size_t most) {
    const std::size_t count = std::min(DigitsAhead(), most);
    if (count < least) return -1;
    const int number = ParseNumber<int>(rest_.substr(0, count)).value_or(-1);
    rest_.remove_prefix(count);
    return number;
  }

  int Fraction() {
    const std::size_t count = DigitsAhead();
    int micros = Number(1, 6);
    for (std::size_t i = count; i < 6; ++i) micros *= 10;
    rest_.remove_prefix(DigitsAhead());
    return micros;
  }

  bool Take(std::string_view any_of) {
    if (rest_.empty() || any_of.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void Skip(std::string_view any_of) {
    while (Take(any_of)) {
    }
  }

  bool TakeWord(std::string_view word) {
    if (!EqualIgnoringCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  // Counts from 1; -1 if none is next.
  template <std::size_t kCount>
  int Name(const std::array<std::string_view, kCount>& names) {
    for (std::size_t i = 0; i < kCount && DigitsAhead() == 0; ++i) {
      if (TakeWord(names[i]) || TakeWord(names[i].substr(0, 3))) return static_cast<int>(i) + 1;
    }
    return -1;
  }

  std::string_view rest_;
};

// The number is milliseconds in UTC. An offset after it says only what the writer's clock showed.
Result<WrittenTime> ParseDotNetDate(std::string_view inside) {
  constexpr std::int64_t kEarliestMs = -62'135'596'800'000;
  constexpr std::int64_t kLatestMs = 253'402'300'799'999;
  const std::size_t sign = std::min(inside.find_first_of("+-", 1), inside.size());
  const std::optional<std::int64_t> millis = ParseNumber(inside.substr(0, sign));
  Scanner zone(inside.substr(sign));
  const std::int64_t offset_us = zone.Offset().value_or(0) * kMicrosPerSecond;
  if (!millis || *millis < kEarliestMs || *millis > kLatestMs || !zone.done())
    return Invalid("it is not a valid /Date(…)/");
  return WrittenTime{*millis * 1000 + offset_us, offset_us};
}

}  // namespace

Result<WrittenTime> ParseTime(std::string_view text, std::optional<DateOrder> order) {
  text = Trim(text);
  if (text.starts_with("/Date(") && text.ends_with(")/"))
    return ParseDotNetDate(text.substr(6, text.size() - 8));
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  Scanner scanner(text);
  Fields at;
  if (!scanner.Date(at, order)) {
    const std::size_t separator = text.find_first_of("/.-");
    if (!order && (separator == 1 || separator == 2))
      return Fail(Code::kFailedPrecondition,
                  "the order of day and month is ambiguous; write it as YYYY-MM-DD");
    return Invalid("it is not a date; write it as YYYY-MM-DD");
  }
  scanner.Time(at);
  std::optional<int> offset = scanner.Offset();
  // ctime and date(1) put the year last.
  if (at.year < 0 && !scanner.done()) {
    at.year = scanner.Year();
    if (!offset) offset = scanner.Offset();
  }
  // CivilSecond carries a field that is out of range over into the next.
  const absl::CivilSecond civil(at.year, at.month, at.day, at.hour, at.minute, at.second);
  if (!scanner.done() || at.year < 1 || at.micros < 0 || civil.month() != at.month ||
      civil.day() != at.day || civil.hour() != at.hour || civil.minute() != at.minute ||
      civil.second() != at.second) {
    return Fail(Code::kInvalidArgument, "it is not a valid date or time");
  }
  WrittenTime time{(civil - kEpoch) * kMicrosPerSecond + at.micros};
  if (offset) time.offset_us = *offset * kMicrosPerSecond;
  return time;
}

std::optional<std::int64_t> ParseInstant(std::string_view text) {
  const Result<WrittenTime> time = ParseTime(text);
  if (!time.ok() || !time->offset_us) return std::nullopt;
  return time->local_us - *time->offset_us;
}

std::string FormatHttpDate(std::int64_t unix_us) {
  return absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::FromUnixMicros(unix_us),
                          absl::UTCTimeZone());
}

struct TimeZone::Rules {
  absl::TimeZone zone;
};

Result<TimeZone> TimeZone::Find(const std::string& name) {
  Scanner scanner(name);
  Rules rules;
  // "UTC+2" means east to people and west to POSIX, so it is not taken.
  const bool plain = name.find_first_of("+-") == 0 || IsWord(name);
  if (const auto offset = scanner.Offset(); offset && scanner.done() && plain) {
    rules.zone = absl::FixedTimeZone(*offset);
  } else if (name.find('/') == std::string::npos || name.starts_with('/') ||
             !IsWord(name, "/_+-") || !absl::LoadTimeZone(name, &rules.zone)) {
    return Fail(Code::kInvalidArgument,
                R"(expected "UTC", an offset such as "+02:00", or a name such as "Europe/Berlin")");
  }
  TimeZone zone;
  zone.rules_ = std::make_shared<Rules>(rules);
  return zone;
}

Result<std::int64_t> TimeZone::ToUtc(std::int64_t local_us) const {
  const std::int64_t fraction = (local_us % kMicrosPerSecond + kMicrosPerSecond) % kMicrosPerSecond;
  const auto found = rules_->zone.At(kEpoch + (local_us - fraction) / kMicrosPerSecond);
  if (found.kind != absl::TimeZone::TimeInfo::UNIQUE) {
    return Fail(Code::kInvalidArgument, "the clocks of time_zone skipped or repeated this time");
  }
  return absl::ToUnixMicros(found.pre) + fraction;
}

}  // namespace forebay
