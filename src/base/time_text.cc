// A time is a date, a joint, a time of day and a zone. The lists below hold the formats of the
// first three. absl::ParseTime alone would take "2026-045" for "%Y-%m%d" and "26" for a year, so
// the formats are chosen by the number of digits in each field, and it then reads the values.
#include "base/time_text.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/utc_offset.h"

namespace forebay {
namespace {

using Formats = std::span<const std::string_view>;

// In each list the first format that fits is taken, and the most common come first.
constexpr std::string_view kDates[] = {
    "%Y-%m-%d",  "%Y/%m/%d",  "%Y.%m.%d",   "%E4Y%m%d",  "%Y-%b-%d", "%Y/%b/%d", "%Y.%b.%d",
    "%E4Y%b%d",  "%d %b %Y",  "%d-%b-%Y",   "%d/%b/%Y",  "%d.%b.%Y", "%d%b%Y",   "%d %b, %Y",
    "%d %b. %Y", "%d. %b %Y", "%d. %b. %Y", "%b %d, %Y", "%b %d %Y", "%b %d,%Y", "%b. %d, %Y",
    "%b. %d %Y", "%b-%d %Y",  "%b-%d-%Y",   "%b/%d/%Y"};
constexpr std::string_view kDayFirstDates[] = {"%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d. %m. %Y"};
constexpr std::string_view kMonthFirstDates[] = {"%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%m. %d. %Y"};
// ctime and date(1) put the year after the time.
constexpr std::string_view kDatesWithoutYear[] = {"%b %d", "%d %b"};
constexpr std::string_view kYear[] = {" %Y"};
constexpr std::string_view kWeekdays[] = {"%a, ", "%a ", "%a,"};

constexpr std::string_view kJoints[] = {"T", " - ", " at ", " T", " ", "t", ", ", ",", "_", ":"};
constexpr std::string_view kTimes[] = {"%H:%M:%S.%E*f", "%H:%M:%S,%E*f", "%H:%M:%S", "%H:%M",
                                       "%H%M%S.%E*f",   "%H%M%S,%E*f",   "%H%M%S"};
// These would be mistaken for an offset after a hyphen, as in "2026-03-18-0500".
constexpr std::string_view kCompactMinute[] = {"%H%M"};
constexpr std::string_view kHourAlone[] = {"%H"};
constexpr std::string_view kEndOfDay[] = {"24:00:00.000", "24:00:00", "24:00"};

std::size_t Leading(std::string_view text, bool (*is)(unsigned char)) {
  return std::ranges::find_if_not(text, is) - text.begin();
}

bool IsWeekday(std::string_view word) {
  return word.size() >= 3 &&
         std::string_view("mon tue wed thu fri sat sun").find(Lower(word.substr(0, 3))) % 4 == 0;
}

// How many characters at the front of `text` are a `field`, such as 'Y'; 0 if none. A field that
// is `packed` against another has to have all of its digits.
std::size_t FieldLength(std::string_view text, char field, bool packed) {
  if (field == 'a' || field == 'b') {
    const std::size_t letters = Leading(text, absl::ascii_isalpha);
    return (field == 'a') == IsWeekday(text.substr(0, letters)) ? letters : 0;
  }
  const std::size_t digits = Leading(text, absl::ascii_isdigit);
  if (field == 'f') return digits;
  if (field == 'S' && digits > 0 && text[0] > '5') return 0;  // absl would carry 60 over
  const std::size_t full = field == 'Y' ? 4 : 2;
  if (packed) return digits >= full ? full : 0;
  const bool may_be_short = field == 'm' || field == 'd' || field == 'H';
  return digits == full || (digits == 1 && may_be_short) ? digits : 0;
}

// How many characters at the front of `text` have the shape of `format`; 0 if it does not fit.
std::size_t FittingLength(std::string_view text, std::string_view format) {
  std::size_t at = 0;
  bool after_number = false;
  for (std::size_t i = 0; i < format.size(); ++i) {
    const std::string_view rest = text.substr(at);
    std::size_t length = rest.starts_with(format[i]) ? 1 : 0;
    if (format[i] == ' ') length = Leading(rest, absl::ascii_isblank);
    const bool field = format[i] == '%';
    if (field) {
      i += format[i + 1] == 'E' ? 3 : 1;
      const bool before_number =
          format.substr(i + 1).starts_with('%') && format[i + 2] != 'b' && format[i] != 'b';
      length = FieldLength(rest, format[i], after_number || before_number);
    }
    if (length == 0) return 0;
    at += length;
    after_number = field && format[i] != 'b';
  }
  return at;
}

// Takes the parts of a time off a text, and gathers them and their formats for absl::ParseTime.
class Parts {
 public:
  explicit Parts(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }

  bool Take(Formats formats) {
    for (const std::string_view format : formats) {
      const std::size_t length = FittingLength(rest_, format);
      if (length == 0) continue;
      text_.append(rest_.substr(0, length)).push_back(' ');
      format_.append(format).push_back(' ');
      rest_.remove_prefix(length);
      return true;
    }
    return false;
  }

  // False if a time of day is there and is malformed.
  bool TakeTimeOfDay() {
    const std::string_view before = rest_;
    const bool hyphen = TakeWord("-");
    const bool joint = !hyphen && Skip(kJoints);
    end_of_day_ = Skip(kEndOfDay);
    const bool with_minutes = end_of_day_ || Take(kTimes) || (joint && Take(kCompactMinute));
    if (!with_minutes && !(joint && Take(kHourAlone))) {
      rest_ = before;
      return !Trim(rest_).starts_with('-');
    }
    TakeMeridiem();
    return with_minutes || afternoon_.has_value() ||
           !rest_.starts_with('-');  // "09-15" is no hour with an offset
  }

  // In seconds. What is not a zone is left unread.
  std::optional<int> TakeZone() {
    std::string_view rest = Trim(rest_);
    const std::optional<int> offset = TakeUtcOffset(rest);
    if (offset) rest_ = IsZoneName(rest, *offset) ? "" : rest;
    return offset;
  }

  // What the clock face showed. Nothing if a field is out of range.
  std::optional<std::int64_t> LocalMicros() const {
    constexpr std::int64_t kYearOneUs = -62'135'596'800 * kMicrosPerSecond;
    constexpr std::int64_t kHourUs = 3600 * kMicrosPerSecond;
    absl::Time time;
    if (!absl::ParseTime(format_, text_, &time, nullptr)) return std::nullopt;
    const std::int64_t micros = absl::ToUnixMicros(time);
    if (micros < kYearOneUs) return std::nullopt;
    if (!afternoon_) return micros + (end_of_day_ ? kMicrosPerDay : 0);
    const std::int64_t hour = (micros - kYearOneUs) % kMicrosPerDay / kHourUs;
    if (hour < 1 || hour > 12) return std::nullopt;
    return micros + (hour % 12 + (*afternoon_ ? 12 : 0) - hour) * kHourUs;
  }

 private:
  bool Skip(Formats formats) {
    return std::ranges::any_of(formats, [this](std::string_view format) {
      const std::size_t length = FittingLength(rest_, format);
      rest_.remove_prefix(length);
      return length > 0;
    });
  }

  bool TakeWord(std::string_view word) {
    if (!EqualIgnoringCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void TakeMeridiem() {
    if (rest_.size() < 2) return;
    const std::string_view before = std::exchange(rest_, Trim(rest_));
    TakeWord("\u202F");  // the narrow space that Java and browsers put here
    if (TakeWord("pm") || TakeWord("p.m.")) {
      afternoon_ = true;
    } else if (TakeWord("am") || TakeWord("a.m.")) {
      afternoon_ = false;
    } else {
      rest_ = before;
    }
  }

  // After the offset, Java and JavaScript add the zone's name in brackets. Go adds its abbreviation
  // or the offset again.
  static bool IsZoneName(std::string_view text, int offset) {
    if (text.starts_with(" (")) return text.ends_with(')');
    if (text.starts_with('[')) return text.ends_with(']');
    if (!text.starts_with(' ')) return false;
    text.remove_prefix(1);
    if (Leading(text, absl::ascii_isalpha) == text.size())
      return text.size() >= 3 && text.size() <= 5;
    return TakeUtcOffset(text) == offset && text.empty();
  }

  std::string_view rest_;
  std::string text_;
  std::string format_;
  std::optional<bool> afternoon_;  // on a clock of twelve hours
  bool end_of_day_ = false;
};

// Nearly all times are like "2026-03-18T09:30:15.123Z". This reads those several times as fast as
// the formats do, and leaves any other text to them.
std::optional<WrittenTime> ParseUsualTime(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  const auto fits = [](char c, char shape) {
    return shape == '0' ? absl::ascii_isdigit(c) : c == shape || (shape == 'T' && c == ' ');
  };
  if (!std::ranges::equal(text.substr(0, kShape.size()), kShape, fits)) return std::nullopt;
  const auto two = [&](std::size_t at) { return (text[at] - '0') * 10 + text[at + 1] - '0'; };
  const absl::CivilDay day(two(0) * 100 + two(2), two(5), two(8));
  if (day.year() < 1 || day.month() != two(5) || day.day() != two(8) || two(11) > 23 ||
      two(14) > 59 || two(17) > 59)
    return std::nullopt;
  WrittenTime time{(day - absl::CivilDay(1970)) * kMicrosPerDay +
                   ((two(11) * 60 + two(14)) * 60 + two(17)) * kMicrosPerSecond};
  text.remove_prefix(kShape.size());
  if (text.size() > 1 && text[0] == '.' && absl::ascii_isdigit(text[1])) {
    text.remove_prefix(1);
    for (int unit = 100'000; !text.empty() && absl::ascii_isdigit(text[0]); unit /= 10) {
      time.local_us += (text[0] - '0') * unit;
      text.remove_prefix(1);
    }
  }
  if (const auto offset = TakeUtcOffset(text)) time.offset_us = *offset * kMicrosPerSecond;
  return text.empty() ? std::optional(time) : std::nullopt;
}

// The number is milliseconds in UTC. An offset after it says only what the writer's clock showed.
Result<WrittenTime> ParseDotNetDate(std::string_view inside) {
  constexpr std::int64_t kEarliestMs = -62'135'596'800'000;
  constexpr std::int64_t kLatestMs = 253'402'300'799'999;
  const std::size_t sign = std::min(inside.find_first_of("+-", 1), inside.size());
  const std::optional<std::int64_t> millis = ParseNumber(inside.substr(0, sign));
  std::string_view zone = inside.substr(sign);
  const std::int64_t offset_us = TakeUtcOffset(zone).value_or(0) * kMicrosPerSecond;
  if (!millis || *millis < kEarliestMs || *millis > kLatestMs || !zone.empty())
    return Invalid("it is not a valid /Date(…)/");
  return WrittenTime{*millis * 1000 + offset_us, offset_us};
}

}  // namespace

Result<WrittenTime> ParseTime(std::string_view text, std::optional<DateOrder> order) {
  text = Trim(text);
  if (const std::optional<WrittenTime> usual = ParseUsualTime(text)) return *usual;
  if (text.starts_with("/Date(") && text.ends_with(")/"))
    return ParseDotNetDate(text.substr(6, text.size() - 8));
  if (text.starts_with('[') && text.ends_with(']')) text = Trim(text.substr(1, text.size() - 2));
  Parts parts(text);
  parts.Take(kWeekdays);
  bool has_year = parts.Take(kDates);
  if (!has_year &&
      parts.Take(order == DateOrder::kMonthFirst ? kMonthFirstDates : kDayFirstDates)) {
    if (!order)
      return Fail(Code::kFailedPrecondition,
                  "the order of day and month is ambiguous; write it as YYYY-MM-DD");
    has_year = true;
  }
  const auto not_a_date = [] { return Invalid("it is not a date; write it as YYYY-MM-DD"); };
  if (!has_year && !parts.Take(kDatesWithoutYear)) return not_a_date();
  const bool well_formed = parts.TakeTimeOfDay();
  std::optional<int> offset = parts.TakeZone();
  if (!has_year) {
    if (!parts.Take(kYear)) return not_a_date();
    if (!offset) offset = parts.TakeZone();
  }
  const auto local_us = well_formed && parts.done() ? parts.LocalMicros() : std::nullopt;
  if (!local_us) return Invalid("it is not a valid date or time");
  WrittenTime time{*local_us};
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

}  // namespace forebay
