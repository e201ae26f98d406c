#pragma once

#include <string>
#include <string_view>

namespace forebay::mqtt {

// A filter may be shared, as in "$share/GROUP/plant/#".
bool IsShared(std::string_view filter);
bool IsValidFilter(std::string_view filter);
bool Matches(std::string_view filter, std::string_view topic);
// A topic that the filter matches.
std::string ExampleTopic(std::string_view filter);

}  // namespace forebay::mqtt
