#pragma once

#include <optional>
#include <string_view>

namespace forebay {

// Takes "Z", "UTC", "+02:00", "-0500", "GMT+2" or the like off the front of `text`, and returns the
// seconds east of UTC. If `text` begins with none of these, it is left as it is.
std::optional<int> TakeUtcOffset(std::string_view& text);

}  // namespace forebay
