#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace forebay::mqtt {

// Of a topic, a filter, or any other text in a packet.
constexpr std::size_t kMaxTextBytes = 65'535;

// A filter may be shared, as in "$share/GROUP/plant/#".
bool IsShared(std::string_view filter);
std::string_view WithoutGroup(std::string_view filter);
bool IsValidFilter(std::string_view filter);
bool IsValidTopic(std::string_view topic);
bool Matches(std::string_view filter, std::string_view topic);
// True if `wider` matches every topic that `narrower` does.
bool Covers(std::string_view wider, std::string_view narrower);
// True if some topic matches both filters.
bool Overlap(std::string_view one, std::string_view other);
// Takes the first level off `rest`, which becomes nothing after the last level.
std::string_view TakeLevel(std::optional<std::string_view>& rest);
// A topic that the filter matches.
std::string ExampleTopic(std::string_view filter);

}  // namespace forebay::mqtt
