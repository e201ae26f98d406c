#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/status.h"
#include "rows/value.h"

namespace forebay::rows {

// Splits one line of delimited text, with quotes as in CSV. Space around a field is not part of it,
// and an empty field is null; quotes keep both.
class TextReader {
 public:
  explicit TextReader(std::string delimiter) : delimiter_(std::move(delimiter)) {}

  // The values last until the next call. Fails unless there are `count` fields.
  Result<std::span<const Value>> Read(std::string_view text, std::size_t count);

 private:
  // Each takes one field off the front of `rest`, up to its delimiter.
  Result<Value> Quoted(std::string_view& rest);
  Result<Value> Bare(std::string_view& rest) const;
  void SkipSpace(std::string_view& rest) const;

  const std::string delimiter_;
  std::vector<Value> fields_;
  Buffer unquoted_;
};

}  // namespace forebay::rows
