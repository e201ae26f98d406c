#include "formats/text/lines.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::formats {
namespace {

constexpr std::size_t kMaxTitles = 100;

bool HasReading(const Value& line) {
  return std::any_of(line.first_child(), line.next(),
                     [](const Value& field) { return IsReading(field.text); });
}

// Spare delimiters at the end of a line make no field.
std::size_t CountFilled(const Value& line) {
  const Value* end = line.next();
  while (end != line.first_child() && (end - 1)->text.empty()) --end;
  return end - line.first_child();
}

void SkipLines(std::int64_t count, std::string_view& rest) {
  for (; count > 0 && !rest.empty(); --count) TakePlainLine(rest);
}

}  // namespace

Lines::Lines(TextOptions options, const config::FieldNames& names)
    : options_(std::move(options)),
      wanted_names_(names.wanted),
      field_names_(names.in_order),
      fields_(options_.field_delimiter) {}

std::optional<std::string_view> Lines::TakeLine(std::string_view& rest) const {
  while (!rest.empty()) {
    const std::string_view text = rest.substr(std::min(rest.find_first_not_of(" \t"), rest.size()));
    if (!options_.comment_prefix.empty() && text.starts_with(options_.comment_prefix)) {
      TakePlainLine(rest);
      continue;
    }
    const std::string_view line = fields_.TakeLine(rest);
    if (line.find_first_not_of(std::string_view(" \t\0", 3)) != std::string_view::npos) return line;
  }
  return std::nullopt;
}

std::size_t Lines::CountTitles(std::string_view rest) {
  std::size_t titles = 0;
  std::set<std::string> best;
  std::size_t best_width = 0;
  for (std::size_t at = 0; at <= kMaxTitles && !wanted_names_.empty(); ++at) {
    const std::optional<std::string_view> text = TakeLine(rest);
    if (!text) break;
    const Value* line = fields_.Read(*text, {}).value_or(nullptr);
    if (line == nullptr) continue;
    std::set<std::string> names;
    for (const Value* field = line->first_child(); field != line->next(); ++field) {
      if (std::string name = Lower(field->text); wanted_names_.contains(name))
        names.insert(std::move(name));
    }
    const std::size_t width = CountFilled(*line);
    // A record may have the names of columns as its values.
    const bool replaces = width != best_width || std::ranges::includes(names, best);
    if (names.size() <= best.size() || !replaces || (at > 0 && HasReading(*line))) continue;
    titles = at;
    best = std::move(names);
    best_width = width;
    if (best.size() == wanted_names_.size() || (width > 1 && best.size() == width)) break;
  }
  return titles;
}

Status Lines::ReadHeader(std::string_view& rest) {
  std::vector<std::string_view> above(CountTitles(rest));
  for (std::string_view& line : above) line = TakeLine(rest).value_or("");
  header_ = TakeLine(rest).value_or("");
  if (header_.empty()) return Invalid("the body has no header; check skip_lines and `header`");
  if (!IsUtf8(header_)) return NotUtf8();
  const Result<const Value*> names = fields_.Read(header_, {});
  if (!names.ok()) return Within("the header", names.status());
  for (const Value* name = (*names)->first_child(); name != (*names)->next(); ++name)
    field_names_.emplace_back(name->text);
  named_fields_ = CountFilled(**names);
  const auto is_wanted = [this](const std::string& name) {
    return wanted_names_.contains(Lower(name));
  };
  if (!wanted_names_.empty() && std::ranges::none_of(field_names_, is_wanted) &&
      HasReading(**names))
    return Invalid("the header has values, and names no column; check `header` and skip_lines");
  for (const std::string_view line : above) {
    if (CouldBeARecord(line)) {
      lines_.push_back(line);
    } else {
      titles_.insert(line);
    }
  }
  lines_above_header_ = lines_.size();
  SkipLines(options_.skip_lines_after_header, rest);
  return Ok();
}

bool Lines::CouldBeARecord(std::string_view line) {
  const Value* fields = fields_.Read(line, {}).value_or(nullptr);
  return fields != nullptr && CountFilled(*fields) == named_fields_ && HasReading(*fields);
}

// Files that were joined repeat their title, and spreadsheets save an empty row as its delimiters.
bool Lines::IsFiller(std::string_view line) const {
  const std::string& delimiter = options_.field_delimiter;
  return titles_.contains(WithoutBom(line)) ||
         (line.starts_with(delimiter) && delimiter != TextReader::kWhitespace &&
          Trim(ReplaceAll(line, delimiter, "")).empty());
}

Status Lines::Read(std::string_view body, const Hints& /*hints*/) {
  Empty(lines_);
  titles_.clear();
  lines_above_header_ = 0;
  ASSIGN_OR_RETURN(std::string_view rest, TrimmedText(body));
  if (!BeginsAsText(rest)) return NotUtf8();
  SkipLines(options_.skip_lines, rest);
  if (options_.header) {
    field_names_.clear();
    RETURN_IF_ERROR(ReadHeader(rest));
  }
  while (const std::optional<std::string_view> line = TakeLine(rest)) {
    if (options_.header && WithoutBom(*line) == header_) {
      SkipLines(options_.skip_lines_after_header, rest);
    } else if (!options_.header || !IsFiller(*line)) {
      if (lines_.size() == kMaxValues)
        return Fail(Code::kInvalidArgument, "the body has over {} lines", kMaxValues);
      lines_.push_back(*line);
    }
  }
  return Ok();
}

Result<const Value*> Lines::Get(std::size_t document) {
  if (!IsUtf8(lines_[document])) return NotUtf8();
  if (document < lines_above_header_)
    return Invalid(
        "it is above the header, and looks like a record; if it is none, set skip_lines");
  Result<const Value*> line = fields_.Read(lines_[document], field_names_);
  if (!line.ok()) return Within("the body", line.status());
  // A value under a spare delimiter of the header may be the decimals of the value before it.
  if (options_.header && ((*line)->inside < named_fields_ || CountFilled(**line) > named_fields_))
    return Fail(Code::kInvalidArgument, "it has {}, and its header {}",
                Counted((*line)->inside, "field"), named_fields_);
  return line;
}

std::size_t Lines::bytes() const {
  return BytesOf(lines_) + BytesOf(field_names_) + fields_.bytes();
}

}  // namespace forebay::formats
