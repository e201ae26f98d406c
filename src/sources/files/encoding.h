// Where the lines of a file are, whatever its charset.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay::files {

struct ByteOrderMark {
  std::string_view bytes;  // empty if there is none
  std::string_view charset;
};
ByteOrderMark MarkAtStart(std::string_view bytes);

class Encoding {
 public:
  // `charset` is as config::Splitting has it. Fails if it has no line feed of one, two or four
  // bytes.
  static Result<Encoding> Of(const std::string& charset);

  // The bytes of a line feed, and of any other code unit.
  std::size_t width() const { return width_; }
  // One character for each whole code unit, which is right if that unit is ASCII. The result points
  // into `bytes` or `scratch`.
  std::string_view Narrow(std::string_view bytes, std::string& scratch) const;
  // The same lines in UTF-8. A line that is not valid is given as Narrow gives it.
  std::string_view ToText(std::string_view bytes, std::string& scratch) const;
  bool is_utf8() const { return charset_.empty(); }

 private:
  std::string charset_;
  std::size_t width_ = 1;
  std::size_t low_byte_ = 0;  // its place in a code unit
};

}  // namespace forebay::files
