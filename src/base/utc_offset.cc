#include "base/utc_offset.h"

#include <algorithm>

#include "base/text.h"

namespace forebay {
namespace {

constexpr int kMostHours = 14;  // no zone is further from UTC

std::size_t LeadingDigits(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }) - text.begin();
}

std::optional<int> TakeSignedOffset(std::string_view& text) {
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const std::size_t digits = LeadingDigits(text.substr(1));
  if (digits != 1 && digits != 2 && digits != 4) return std::nullopt;
  const std::string_view hours = text.substr(1, std::min<std::size_t>(digits, 2));
  std::string_view rest = text.substr(1 + hours.size());
  const bool colon = rest.starts_with(':');
  if (colon) rest.remove_prefix(1);
  const std::string_view minutes = rest.substr(0, LeadingDigits(rest));
  const int hour = ParseNumber<int>(hours).value_or(0);
  const int minute = ParseNumber<int>(minutes).value_or(0);
  if ((colon && minutes.size() != 2) || hour > kMostHours || minute > 59) return std::nullopt;
  const int sign = text.front() == '-' ? -1 : 1;
  text = rest.substr(minutes.size());
  return sign * (hour * 3600 + minute * 60);
}

}  // namespace

std::optional<int> TakeUtcOffset(std::string_view& text) {
  for (const std::string_view utc : {"z", "utc", "gmt"}) {
    if (!EqualIgnoringCase(text.substr(0, utc.size()), utc)) continue;
    text.remove_prefix(utc.size());
    return TakeSignedOffset(text).value_or(0);
  }
  return TakeSignedOffset(text);
}

}  // namespace forebay
