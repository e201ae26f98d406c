#pragma once

#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/value.h"

namespace forebay::formats {

// Reads JSON and keeps every digit of its numbers. A bare NaN or Infinity is read as a string.
// Reusing a reader reuses its memory, and moving
// it leaves its values where they are.
class JsonReader {
 public:
  // The value lasts until the next call. Fails, quoting nothing, unless `text` is exactly one valid
  // value, nested at most 64 deep, with at most kMaxValues inside it. The code is OutOfRange for
  // those limits.
  Result<const Value*> Read(std::string_view text);
  // Its copy of the last text, which the values point into. Escapes have been replaced in it.
  std::string_view copy() const { return padded_.view().substr(1, padded_.size() - 2); }
  std::size_t bytes() const { return padded_.size() + values_.capacity() * sizeof(Value); }

 private:
  class Parse;

  Buffer padded_;
  std::vector<Value> values_;
};

}  // namespace forebay::formats
