#include "sources/mqtt/messages/topics.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"

namespace forebay::mqtt {
namespace {

constexpr std::string_view kShared = "$share/";

bool HasWildcard(std::string_view text) { return text.find_first_of("+#") != std::string::npos; }

bool IsValidText(std::string_view text) {
  const auto is_control = [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; };
  return !text.empty() && text.size() <= kMaxTextBytes && IsUtf8(text) &&
         std::ranges::none_of(text, is_control);
}

// A wildcard in the first level does not match the broker's own topics, which begin with $.
bool IsHiddenFrom(std::string_view filter, std::string_view topic) {
  return topic.starts_with('$') && HasWildcard(filter.substr(0, 1));
}

}  // namespace

bool IsShared(std::string_view filter) { return filter.starts_with(kShared); }

std::string_view WithoutGroup(std::string_view filter) {
  if (!IsShared(filter)) return filter;
  const std::size_t end = filter.find('/', kShared.size());
  return end == std::string_view::npos || end == kShared.size() ? "" : filter.substr(end + 1);
}

bool IsValidFilter(std::string_view filter) {
  if (WithoutGroup(filter).empty() || !IsValidText(filter)) return false;
  const auto levels = Split(filter, '/');
  return std::ranges::all_of(levels, [&](const std::string_view& level) {
    return !HasWildcard(level) || level == "+" || (level == "#" && &level == &levels.back());
  });
}

bool IsValidTopic(std::string_view topic) { return IsValidText(topic) && !HasWildcard(topic); }

bool Matches(std::string_view filter, std::string_view topic) { return Covers(filter, topic); }

bool Covers(std::string_view wider, std::string_view narrower) {
  if (IsHiddenFrom(WithoutGroup(wider), narrower)) return false;
  // A broker asks this several times for each message, so it allocates nothing.
  std::optional<std::string_view> wide = WithoutGroup(wider);
  std::optional<std::string_view> narrow = narrower;
  while (wide) {
    const std::string_view level = TakeLevel(wide);
    if (level == "#") return true;
    if (!narrow) return false;
    const std::string_view other = TakeLevel(narrow);
    if (other == "#" || (level != "+" && level != other)) return false;
  }
  return !narrow;
}

std::string_view TakeLevel(std::optional<std::string_view>& rest) {
  FOREBAY_CHECK(rest.has_value());
  const std::size_t end = rest->find('/');
  const std::string_view level = rest->substr(0, end);
  rest = end == std::string_view::npos ? std::nullopt : std::optional(rest->substr(end + 1));
  return level;
}

bool Overlap(std::string_view one, std::string_view other) {
  one = WithoutGroup(one);
  other = WithoutGroup(other);
  if (IsHiddenFrom(one, other) || IsHiddenFrom(other, one)) return false;
  auto shorter = Split(one, '/');
  auto longer = Split(other, '/');
  if (shorter.size() > longer.size()) shorter.swap(longer);
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    if (shorter[i] == "#" || longer[i] == "#") return true;
    if (shorter[i] != "+" && longer[i] != "+" && shorter[i] != longer[i]) return false;
  }
  return shorter.size() == longer.size() || longer[shorter.size()] == "#";
}

std::string ExampleTopic(std::string_view filter) {
  return ReplaceAll(ReplaceAll(WithoutGroup(filter), "+", "forebay-send"), "#", "forebay-send");
}

}  // namespace forebay::mqtt
