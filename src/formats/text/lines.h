#pragma once

#include <optional>
#include <set>

#include "formats/reader.h"
#include "formats/text/format.h"
#include "formats/text/text_reader.h"

namespace forebay::formats {

// True if one of the line's fields is a number or a time.
bool HasReading(const Value& line);
// Spare delimiters at the end of a line make no field.
std::size_t CountFilled(const Value& line);

// Reads a body of delimited text: it finds the header, and the lines that are records.
class Lines final : public Reader {
 public:
  Lines(TextOptions options, const config::FieldNames& names);

  Status Read(std::string_view body, const Hints& hints) override;
  Result<const Value*> Get(std::size_t document) override;
  std::size_t size() const override { return lines_.size(); }
  std::string_view TextOf(std::size_t document) const override { return lines_[document]; }
  bool is_one_document() const override { return lines_.size() == 1 && !options_.header; }
  const std::vector<std::string>* header() const override {
    return options_.header && !parts_.empty() ? &parts_.front().names : nullptr;
  }
  std::size_t values() const override { return 0; }
  std::size_t bytes() const override;

 private:
  friend class TextCutter;

  // For a body that was cut out of a file which has this head.
  Status ReadExcerpt(std::string_view body, std::string_view head);
  // Makes `head` the only header.
  Status UseHeader(std::string_view head);
  // The next line that is neither blank nor a comment.
  std::optional<std::string_view> TakeLine(std::string_view& rest) const;
  // How many such lines come before the one that names the most columns.
  std::size_t CountTitles(std::string_view rest);
  // Takes the header, and all that is above it, off `rest`.
  Status ReadHeader(std::string_view& rest);
  // Of the lines above the header, it keeps those that are no titles as bad records.
  void SortOutTitles(const std::vector<std::string_view>& above, std::string_view below);
  // Files that were joined have a header each, and their columns may differ.
  bool IsAnotherHeader(std::string_view line);
  Status BeginPart(std::string_view header, std::string_view& rest);
  bool IsFiller(std::string_view line) const;

  const TextOptions options_;
  const std::set<std::string> wanted_names_;
  // The lines under one header; or with no header, all.
  struct Part {
    std::vector<std::string> names;
    std::size_t named_fields = 0;  // up to the last that has a name
    std::size_t first_line = 0;
    std::string_view header;
  };
  std::vector<Part> parts_;
  std::string head_;  // what UseHeader has put into `parts_`, or else empty
  TextReader fields_;
  std::set<std::string_view> titles_;
  std::vector<std::string_view> lines_;
  std::size_t lines_above_header_ = 0;  // the first of `lines_`, which are bad
};

}  // namespace forebay::formats
