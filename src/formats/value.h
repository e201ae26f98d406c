// A field of a body, as it was written, before it is converted to a column's type.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/buffer.h"

namespace forebay::formats {

// The most values that one event may have.
constexpr std::size_t kMaxValues = 1'000'000;

// Values lie in one array, each followed by those inside it.
struct Value {
  enum class Kind : std::uint8_t {
    kNull,
    kBoolean,
    kNumber,
    kString,
    kField,  // of delimited text, which cannot tell a string from anything else
    kArray,
    kObject,
  };

  Kind kind = Kind::kNull;
  std::uint32_t inside = 0;  // how many of the values that follow are within this one
  std::string_view text;     // UTF-8; a number's digits are as written
  std::string_view key;      // inside an object

  static Value Field(std::string_view text) { return {.kind = Kind::kField, .text = text}; }

  const Value* first_child() const { return this + 1; }
  const Value* next() const { return this + 1 + inside; }
  bool container() const { return kind >= Kind::kArray; }
};

void AppendJson(const Value& value, Buffer& out);

}  // namespace forebay::formats
