// How a format finds the events of a file that is read a part at a time, and may still be growing.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "config/format.h"

namespace forebay::formats {

// One or more whole lines, with their line breaks.
struct Piece {
  std::size_t length = 0;
  bool is_event = false;
  bool is_head = false;  // the events from here on cannot be decoded without it, as with a header
};

// What has been read of a file, from the end of the last piece on.
struct Excerpt {
  std::string_view
      text;  // UTF-8, in whole lines; only if it has `ended` may the last lack its break
  // The last piece that was a head, without its line break. At the top of a file, that of the file
  // which this one has replaced, since a program whose file is rotated may write no new header.
  std::string_view head;
  bool at_top = false;
  bool ended = false;  // wait for nothing more
};

// It remembers nothing between calls. For one thread.
class Cutter {
 public:
  virtual ~Cutter() = default;

  // Adds the pieces that the text begins with, and stops at one whose end has not come. If the text
  // has ended, the pieces cover all of it. Returns false if the given head does not apply.
  virtual bool Cut(const Excerpt& excerpt, std::vector<Piece>& pieces) = 0;
};

// For a format with no head: the length of the event that `text` begins with, which is never 0.
// Nothing if its end is still to come.
using Measure = std::optional<std::size_t> (*)(std::string_view text, bool ended);

// A Measure, which always has an answer.
std::optional<std::size_t> LengthOfLine(std::string_view text, bool ended);

// Blank lines between events are no events.
std::unique_ptr<Cutter> CutterThatUses(Measure measure);

// As config::Format::make_cutter.
template <Measure kMeasure>
std::unique_ptr<Cutter> MakeCutter(const config::FormatOptions& /*options*/,
                                   const config::FieldNames& /*names*/) {
  return CutterThatUses(kMeasure);
}

// True if it has nothing but space, line breaks and NULs.
bool IsBlank(std::string_view text);

}  // namespace forebay::formats
