#pragma once

#include <optional>
#include <string_view>

#include "formats/cutter.h"

namespace forebay::formats {

// As formats::DocumentMeasure: up to the end of the line that closes the root element. It follows
// only the tags. A document that is left open ends where a line begins another. A comment that has
// its lines to itself between documents is no event.
std::optional<Document> MeasureXmlDocument(std::string_view text, bool ended, DeadEnd& dead_end);

}  // namespace forebay::formats
