#pragma once

#include <array>
#include <memory_resource>
#include <string_view>
#include <vector>

#include "formats/json_reader.h"

namespace forebay::formats {

// Holds the values and text of one event, which stay where they are until Clear.
class KeptValues {
 public:
  // Takes the `value` that `reader` has just read from `text`, so that the reader can be used
  // again. `text` must outlive the result.
  const Value* Keep(JsonReader& reader, const Value& value, std::string_view text);
  // Copies `value` and those inside it, but not their text.
  Value* Copy(const Value& value);
  std::string_view Copy(std::string_view text);

  void Clear();
  std::size_t bytes() const { return bytes_; }

 private:
  std::array<std::byte, 512> first_copies_;  // so that a small event allocates nothing
  std::pmr::monotonic_buffer_resource copies_{first_copies_.data(), first_copies_.size()};
  std::vector<JsonReader> readers_;  // of values that are too many to copy
  std::size_t bytes_ = 0;
};

}  // namespace forebay::formats
