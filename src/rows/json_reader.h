#pragma once

#include <memory>
#include <string_view>

#include "base/status.h"
#include "rows/value.h"

namespace forebay::rows {

constexpr std::size_t kMaxValues = 1'000'000;

// Reads JSON and keeps every digit of its numbers. Reusing a reader reuses its memory.
class JsonReader {
 public:
  JsonReader();
  ~JsonReader();

  // The value lasts until the next call. Fails, quoting nothing, unless `text` is exactly one valid
  // value, nested at most 64 deep, with at most kMaxValues inside it. The code is OutOfRange for
  // those limits.
  Result<const Value*> Read(std::string_view text);
  // Its copy of the last text. The values point into it, unless that text has escapes.
  std::string_view copy() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace forebay::rows
