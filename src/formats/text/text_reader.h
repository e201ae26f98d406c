#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/status.h"
#include "formats/value.h"

namespace forebay::formats {

// Reads delimited text, with quotes as in CSV. Space around a field is not part of it, and an empty
// field is null; quotes keep both.
class TextReader {
 public:
  static constexpr std::string_view kWhitespace = "whitespace";  // runs of spaces and tabs

  explicit TextReader(std::string delimiter)
      : delimiter_(std::move(delimiter)), aligned_(delimiter_ == kWhitespace) {}

  // Takes the next line off `rest`. A line break inside quotes is part of the line, unless those
  // quotes are not properly closed. `left_open` is set if more text could still close one.
  std::string_view TakeLine(std::string_view& rest, bool* left_open = nullptr) const;
  // The line's fields as an object, of which the first have `names`. It lasts until the next call.
  Result<const Value*> Read(std::string_view line, const std::vector<std::string>& names);
  std::size_t bytes() const { return values_.capacity() * sizeof(Value) + unquoted_.size(); }

 private:
  // Of the delimiter that `rest` begins with; 0 if it begins with none.
  std::size_t DelimiterLength(std::string_view rest) const;
  // Each takes one field off the front of `rest`, up to its delimiter.
  Result<Value> Quoted(std::string_view& rest);
  Value Bare(std::string_view& rest) const;
  void SkipSpace(std::string_view& rest) const;
  // If `rest` begins with a whole quoted field, takes that off. False if its quote is still open
  // at the end of `rest`.
  bool SkipQuoted(std::string_view& rest) const;

  const std::string delimiter_;
  const bool aligned_;
  std::vector<Value> values_;
  Buffer unquoted_;
};

}  // namespace forebay::formats
