#pragma once

#include <optional>
#include <string_view>

namespace forebay::formats {

// As formats::Measure: up to the end of the line that closes the root element. It follows only the
// tags. A document that is left open ends where a line begins another.
std::optional<std::size_t> LengthOfXmlDocument(std::string_view text, bool ended);

}  // namespace forebay::formats
