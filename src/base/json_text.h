// Writes JSON values at the speed that the row path needs.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/buffer.h"

namespace forebay {

// `text` must be UTF-8. Writes the quotes too.
void AppendJsonString(std::string_view text, Buffer& out);
// The same without vector instructions: what other processors run, and the tests' reference.
void AppendJsonStringPortable(std::string_view text, Buffer& out);

void AppendInteger(std::int64_t number, Buffer& out);
void AppendUnsigned(std::uint64_t number, Buffer& out);
// The shortest text that reads back the same. JSON has no NaN or infinities: they become strings.
void AppendJsonReal(double number, Buffer& out);
void AppendJsonReal(float number, Buffer& out);

}  // namespace forebay
