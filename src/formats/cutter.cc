#include "formats/cutter.h"

#include <algorithm>

#include "formats/reader.h"

namespace forebay::formats {
namespace {

bool BeginsWithBlankLine(std::string_view text) {
  const std::size_t first = text.find_first_not_of(std::string_view(" \t\0", 3));
  return IsBlank(text.substr(std::min(first, text.size()), 1));
}

class MeasuringCutter final : public Cutter {
 public:
  explicit MeasuringCutter(Measure measure) : measure_(measure) {}

  bool Cut(const Excerpt& excerpt, std::vector<Piece>& pieces) override {
    for (std::string_view rest = excerpt.text; !rest.empty();) {
      const bool blank = BeginsWithBlankLine(rest);
      const std::optional<std::size_t> length =
          (blank ? &LengthOfLine : measure_)(rest, excerpt.ended);
      if (!length) break;
      pieces.push_back({.length = *length, .is_event = !blank});
      rest.remove_prefix(*length);
    }
    return !excerpt.at_top;
  }

 private:
  const Measure measure_;
};

class DocumentCutter final : public Cutter {
 public:
  explicit DocumentCutter(DocumentMeasure measure) : measure_(measure) {}

  bool Cut(const Excerpt& excerpt, std::vector<Piece>& pieces) override {
    DeadEnd dead_end;
    for (std::string_view rest = excerpt.text; !rest.empty() && pieces.size() < kMostPieces;) {
      const std::optional<Document> next =
          BeginsWithBlankLine(rest)
              ? Document{.length = *LengthOfLine(rest, excerpt.ended), .is_event = false}
              : measure_(rest, excerpt.ended, dead_end);
      if (!next) break;
      const char last = rest[next->length - 1];
      if (last != '\n' && last != '\r' && !excerpt.ended && !next->is_closed) break;
      pieces.push_back({.length = next->length, .is_event = next->is_event});
      rest.remove_prefix(next->length);
    }
    return !excerpt.at_top;
  }

 private:
  const DocumentMeasure measure_;
};

}  // namespace

bool DeadEnd::Stops(std::string_view text) const {
  return std::ranges::binary_search(starts, &text.front());
}

std::unique_ptr<Cutter> CutterOfDocuments(DocumentMeasure measure) {
  return std::make_unique<DocumentCutter>(measure);
}

std::optional<std::size_t> LengthOfLine(std::string_view text, bool /*ended*/) {
  std::string_view rest = text;
  TakePlainLine(rest);
  return text.size() - rest.size();
}

std::unique_ptr<Cutter> CutterThatUses(Measure measure) {
  return std::make_unique<MeasuringCutter>(measure);
}

bool IsBlank(std::string_view text) {
  return std::ranges::all_of(
      text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\0'; });
}

}  // namespace forebay::formats
