#include "base/time_pattern.h"

#include <absl/strings/ascii.h>
#include <absl/time/civil_time.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <map>

namespace forebay {
namespace {

constexpr std::string_view kNumberFields = "YymdejHkIlMS";
constexpr std::string_view kOtherFields = "bBhaApzf%";

std::string Expanded(const std::string& pattern) {
  const std::map<char, std::string> shorthands = {{'F', "%Y-%m-%d"},
                                                  {'D', "%m/%d/%y"},
                                                  {'T', "%H:%M:%S"},
                                                  {'R', "%H:%M"},
                                                  {'r', "%I:%M:%S %p"}};
  std::string expanded;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%' || at + 1 == pattern.size()) {
      expanded += pattern[at];
    } else if (const auto found = shorthands.find(pattern[++at]); found != shorthands.end()) {
      expanded += found->second;
    } else {
      expanded.append("%").push_back(pattern[at]);
    }
  }
  return expanded;
}

std::ptrdiff_t CountDigits(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return absl::ascii_isdigit(c); });
}

}  // namespace

Result<TimePattern> TimePattern::Parse(const std::string& text) {
  TimePattern pattern;
  pattern.text_ = text;
  const std::string expanded = Expanded(text);
  bool after_number = false;
  for (std::size_t at = 0; at < expanded.size(); ++at) {
    const bool is_field = expanded[at] == '%';
    const char letter = is_field ? expanded[++at] : expanded[at];
    const bool is_number = is_field && kNumberFields.find(letter) != std::string_view::npos;
    pattern.packed_ |= std::exchange(after_number, is_number) && is_number;
    if (is_field && !is_number && kOtherFields.find(letter) == std::string_view::npos)
      return Invalid("it may have %Y %y %m %b %d %j %a %H %I %p %M %S %f %z %F %D %T and %R");
    if (is_field && letter != '%' && pattern.Has({&letter, 1}))
      return Fail(Code::kInvalidArgument, "it has %{} twice; %m is the month, and %M the minute",
                  letter);
    if (is_field) pattern.fields_ += letter;
    if (is_field && letter == 'f') {
      pattern.before_fraction_ = pattern.without_fraction_;
    } else {
      pattern.without_fraction_.append(is_field ? "%" : "").push_back(letter);
    }
  }
  if (!pattern.Has("Yy") || !(pattern.Has("j") || (pattern.Has("mbBh") && pattern.Has("de"))))
    return Invalid(R"(it needs a year, a month and a day, as in "%d/%m/%Y %H:%M:%S")");
  if (pattern.Has("Il") != pattern.Has("p"))
    return Invalid("a clock of twelve hours needs both %I and %p, and one of 24 has %H alone");
  if (pattern.Has("f") && !pattern.Has("S")) return Invalid("%f is a fraction of %S");
  return pattern;
}

std::optional<std::int64_t> TimePattern::TakeFraction(std::string& text) const {
  if (!Has("f")) return 0;
  std::tm unused{};
  const char* end = ::strptime(text.c_str(), before_fraction_.c_str(), &unused);
  if (end == nullptr || !absl::ascii_isdigit(*end)) return std::nullopt;
  const auto begin = static_cast<std::size_t>(end - text.c_str());
  std::int64_t micros = 0;
  for (std::int64_t unit = 100'000; absl::ascii_isdigit(*end); unit /= 10)
    micros += (*end++ - '0') * unit;
  text.erase(begin, static_cast<std::size_t>(end - text.c_str()) - begin);
  return micros;
}

std::optional<WrittenTime> TimePattern::Read(std::string_view text) const {
  constexpr std::size_t kLongest = 200;
  if (text.size() > kLongest) return std::nullopt;
  std::string whole(text);
  const std::optional<std::int64_t> fraction_us = TakeFraction(whole);
  std::tm parts{};
  if (!fraction_us ||
      ::strptime(whole.c_str(), without_fraction_.c_str(), &parts) != whole.c_str() + whole.size())
    return std::nullopt;
  // strptime takes "26" for %Y, 31 February, a leap second, and "130" for 13:00.
  const int year = parts.tm_year + 1900;
  const absl::CivilDay day = Has("j") ? absl::CivilDay(year) + parts.tm_yday
                                      : absl::CivilDay(year, parts.tm_mon + 1, parts.tm_mday);
  if (year < 1000 || day.year() != year || day.day() != parts.tm_mday || parts.tm_sec > 59)
    return std::nullopt;
  if (std::array<char, 2 * kLongest> written{}; packed_) {
    // NOLINTNEXTLINE(clang-diagnostic-format-nonliteral): Parse has checked each field.
    const auto size =
        std::strftime(written.data(), written.size(), without_fraction_.c_str(), &parts);
    const std::ptrdiff_t of_z = Has("z") && whole.ends_with('Z') ? 4 : 0;
    if (CountDigits({written.data(), size}) != CountDigits(whole) + of_z) return std::nullopt;
  }
  const int seconds = (parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec;
  WrittenTime time{(day - absl::CivilDay(1970)) * kMicrosPerDay + seconds * kMicrosPerSecond +
                   *fraction_us};
  if (Has("z")) time.offset_us = parts.tm_gmtoff * kMicrosPerSecond;
  return time;
}

}  // namespace forebay
