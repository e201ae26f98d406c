#pragma once

#include <memory>
#include <string_view>

#include "base/status.h"
#include "rows/value.h"

namespace forebay::rows {

// Reads JSON and keeps every digit of its numbers. Reusing a reader reuses its memory.
class JsonReader {
 public:
  JsonReader();
  ~JsonReader();

  // The value lasts until the next call. Fails, quoting nothing, unless `text` is exactly one valid
  // value, nested at most 64 deep, with at most a million values inside it.
  Result<const Value*> Read(std::string_view text);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace forebay::rows
