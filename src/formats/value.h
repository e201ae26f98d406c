// A field of a body, as it was written, before it is converted to a column's type.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/buffer.h"
#include "base/status.h"

namespace forebay::formats {

// The most values that one event may have.
constexpr std::size_t kMaxValues = 1'000'000;
constexpr std::size_t kMaxNesting = 64;
Status OverALimit();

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

  // What a format knows about a value besides its kind.
  enum class Meaning : std::uint8_t {
    kNone,
    kInteger,  // by its type, and not only this time
    kBase64,   // bytes, whatever binary_encoding says
    kMillis,  // this and the next are times since 1970, in that unit unless epoch_unit says another
    kNanos,
    // Markup cannot tell a list of one from a single value, nor text from an object that has only
    // the member kOwnText. So an element stands for either. That member comes first.
    kElement,
    kRepeated,  // an array of the elements that have one name
    kRoot,      // an object whose one member is the root element
  };
  static constexpr std::string_view kOwnText = "#text";

  Kind kind = Kind::kNull;
  Meaning meaning = Meaning::kNone;
  std::uint32_t inside = 0;  // how many of the values that follow are within this one
  std::string_view text;     // UTF-8; a number's digits are as written
  std::string_view key;      // inside an object

  static Value Field(std::string_view text) { return {.kind = Kind::kField, .text = text}; }

  const Value* first_child() const { return this + 1; }
  const Value* next() const { return this + 1 + inside; }
  bool container() const { return kind >= Kind::kArray; }
  bool is_markup() const { return meaning >= Meaning::kElement; }
};

// The text of an element of markup, whether or not it has attributes. Null if it has none.
const Value* OwnTextOf(const Value& element);

bool IsJsonNumber(std::string_view text);
// "NaN", "inf" and their like, which some programs write where a number belongs.
bool IsNotFinite(std::string_view text);
void AppendJson(const Value& value, Buffer& out);

}  // namespace forebay::formats
