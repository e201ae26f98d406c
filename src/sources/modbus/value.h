// From the bytes of a tag to its value.
#pragma once

#include <string>

#include "sources/modbus/tag.h"
#include "sources/tags/reading.h"

namespace forebay::modbus {

// The bytes of one `tag`, out of the `data` that a read of `read` gave. A bit becomes one byte.
void AppendBytesOf(const Span& tag, const Span& read, std::string_view data, std::string& out);

// Sets the value of `reading`, or makes it bad and says why. `bytes` are as AppendBytesOf gives
// them, and of the right size for the type. The reading's text is kept in `text`.
//
// Scale and offset are applied in decimal, so 123 * 0.1 is 12.3. An integer stays an exact integer
// if both are whole numbers.
void Interpret(const Meaning& meaning, std::string_view bytes, std::string& text,
               tags::Reading& reading);

}  // namespace forebay::modbus
