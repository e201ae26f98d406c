#include "formats/cutter.h"

#include <algorithm>

#include "formats/reader.h"

namespace forebay::formats {
namespace {

class MeasuringCutter final : public Cutter {
 public:
  explicit MeasuringCutter(Measure measure) : measure_(measure) {}

  bool Cut(const Excerpt& excerpt, std::vector<Piece>& pieces) override {
    for (std::string_view rest = excerpt.text; !rest.empty();) {
      const std::size_t first = rest.find_first_not_of(std::string_view(" \t\0", 3));
      const bool blank = IsBlank(rest.substr(std::min(first, rest.size()), 1));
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

}  // namespace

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
