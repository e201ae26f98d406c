#pragma once

#include "formats/cutter.h"
#include "formats/text/lines.h"

namespace forebay::formats {

// Finds the header and the records of a file by the rules that Lines has for a whole body. Without
// `header`, the head is the first of the skipped lines.
class TextCutter final : public Cutter {
 public:
  TextCutter(TextOptions options, const config::FieldNames& names);

  bool Cut(const Excerpt& excerpt, std::vector<Piece>& pieces) override;

 private:
  // What one line's fields are like. All 0 if they cannot be read.
  struct Look {
    std::size_t fields = 0;
    std::size_t width = 0;  // up to the last field that is filled
    std::size_t wanted_names = 0;
    bool has_reading = false;

    bool Fits(std::size_t columns) const { return fields >= columns && width <= columns; }
  };
  Look LookAt(std::string_view line);

  // Each takes its pieces off `rest_`. False, having taken nothing, if more text must come first.
  bool CutTop();
  bool CutHeader();
  bool CutLine();

  bool Skip(std::int64_t lines);
  // Nothing while a quote is open.
  std::optional<std::string_view> TakeRecord(std::string_view& rest) const;
  // True if the file goes on where the one with this head left off.
  bool Continues(std::string_view head);
  void SetHeader(std::string_view header);
  bool IsHeader(std::string_view line);
  // True for a header that field_delimiter does not suit. Waiting would bring no better one.
  bool HasOtherDelimiter(std::string_view line) const;
  // Ends a piece where `next` begins, which points into `rest_`.
  void Add(std::string_view next, Piece piece);

  Lines lines_;
  const TextOptions options_;
  const std::size_t unnamed_columns_;

  // Of one call.
  std::string_view rest_;
  bool ended_ = false;
  std::vector<Piece>* pieces_ = nullptr;
  bool has_header_ = false;  // and `lines_` knows it
};

}  // namespace forebay::formats
