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
  // UTF-8, in whole lines. The last may lack its break if the text has `ended`, or if the format
  // has nested records, since a document shows for itself whether it is whole.
  std::string_view text;
  // The last piece that was a head, without its line break. At the top of a file, that of the file
  // which this one has replaced, since a program whose file is rotated may write no new header.
  std::string_view head;
  bool at_top = false;
  bool ended = false;  // wait for nothing more
};

constexpr std::size_t kMostPieces = 1 << 16;

// It remembers nothing between calls. For one thread.
class Cutter {
 public:
  virtual ~Cutter() = default;

  // Adds the pieces that the text begins with, and stops at one whose end has not come. It may also
  // stop after kMostPieces. Returns false if the given head does not apply.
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

// What the last search for the end of a document learned by failing. Without it, each of a million
// unclosed lines would search all the rest.
struct DeadEnd {
  const char* at = nullptr;         // where the search stopped
  std::vector<const char*> starts;  // of the documents that are still open there, in order

  // True if a search from the start of `text` would stop there too.
  bool Stops(std::string_view text) const;
};

struct Document {
  std::size_t length = 0;
  bool is_event = true;
  bool is_closed = false;  // so it need not wait for its line break
};

// As a Measure, for documents that nest.
using DocumentMeasure = std::optional<Document> (*)(std::string_view text, bool ended,
                                                    DeadEnd& dead_end);

std::unique_ptr<Cutter> CutterOfDocuments(DocumentMeasure measure);

template <DocumentMeasure kMeasure>
std::unique_ptr<Cutter> MakeDocumentCutter(const config::FormatOptions& /*options*/,
                                           const config::FieldNames& /*names*/) {
  return CutterOfDocuments(kMeasure);
}

// True if it has nothing but space, line breaks and NULs.
bool IsBlank(std::string_view text);

}  // namespace forebay::formats
