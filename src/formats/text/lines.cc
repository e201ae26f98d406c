#include "formats/text/lines.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::formats {
namespace {

constexpr std::size_t kMaxTitles = 100;

// For each field: n for a number, t for a time, and - for anything else.
std::string ShapeOf(const Value& line) {
  std::string shape;
  for (const Value* field = line.first_child(); field != line.next(); ++field) {
    const bool is_number = ParseNumber<double>(ReplaceAll(field->text, ",", ".")).has_value();
    shape += is_number ? 'n' : (IsReading(field->text) ? 't' : '-');
  }
  return shape;
}

void SkipLines(std::int64_t count, std::string_view& rest) {
  for (; count > 0 && !rest.empty(); --count) TakePlainLine(rest);
}

}  // namespace

bool HasReading(const Value& line) {
  return std::any_of(line.first_child(), line.next(),
                     [](const Value& field) { return IsReading(field.text); });
}

std::size_t CountFilled(const Value& line) {
  const Value* end = line.next();
  while (end != line.first_child() && (end - 1)->text.empty()) --end;
  return end - line.first_child();
}

Lines::Lines(TextOptions options, const config::FieldNames& names)
    : options_(std::move(options)),
      wanted_names_(names.wanted),
      parts_{{names.in_order}},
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

Status Lines::BeginPart(std::string_view header, std::string_view& rest) {
  constexpr std::size_t kMaxParts = 100;
  SkipLines(options_.skip_lines_after_header, rest);
  if (!parts_.empty() && header == parts_.back().header) return Ok();
  if (parts_.size() == kMaxParts) return Invalid("the body changes its header over 100 times");
  if (!IsUtf8(header)) return NotUtf8();
  const Result<const Value*> names = fields_.Read(header, {});
  if (!names.ok()) return Within("the header", names.status());
  Part& part = parts_.emplace_back(Part{{}, CountFilled(**names), lines_.size(), header});
  for (const Value* name = (*names)->first_child(); name != (*names)->next(); ++name)
    part.names.emplace_back(name->text);
  const auto is_wanted = [this](const std::string& name) {
    return wanted_names_.contains(Lower(name));
  };
  if (!wanted_names_.empty() && std::ranges::none_of(part.names, is_wanted) && HasReading(**names))
    return Invalid("the header has values, and names no column; check `header` and skip_lines");
  return Ok();
}

Status Lines::ReadHeader(std::string_view& rest) {
  parts_.clear();
  head_.clear();
  std::vector<std::string_view> above(CountTitles(rest));
  for (std::string_view& line : above) line = TakeLine(rest).value_or("");
  const std::optional<std::string_view> header = TakeLine(rest);
  if (!header) return Invalid("the body has no header; check skip_lines and `header`");
  RETURN_IF_ERROR(BeginPart(*header, rest));
  if (!above.empty()) SortOutTitles(above, rest);
  return Ok();
}

void Lines::SortOutTitles(const std::vector<std::string_view>& above, std::string_view below) {
  const std::size_t width = parts_.front().named_fields;
  const auto shape_of = [&](std::string_view line) {
    const Value* fields = fields_.Read(line, {}).value_or(nullptr);
    const bool fits = fields != nullptr && fields->inside >= width &&
                      CountFilled(*fields) <= width &&
                      CountFilled(*fields) >= std::min<std::size_t>(width, 2);
    return fits ? ShapeOf(*fields).substr(0, width) : "";
  };
  const std::string of_record = shape_of(TakeLine(below).value_or(""));
  // "Exported,2026-03-18" is not like "tank-1,1.5". With no reading to go by, any line may be.
  const auto is_like_a_record = [&](std::string_view line) {
    const std::string shape = shape_of(line);
    if (of_record.find_first_of("nt") == std::string::npos) return !shape.empty();
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] == of_record[i] && shape[i] != '-') return true;
    }
    return false;
  };
  const bool has_records = std::ranges::any_of(above, is_like_a_record);
  for (const std::string_view line : above) {
    if (has_records && !shape_of(line).empty()) {
      lines_.push_back(line);
    } else {
      titles_.insert(line);
    }
  }
  lines_above_header_ = lines_.size();
}

bool Lines::IsAnotherHeader(std::string_view line) {
  const Part& part = parts_.back();
  if (line == part.header) return true;
  // Most lines are ruled out without being read.
  const auto is_in_line = [line](const std::string& name) {
    return !name.empty() && line.find(name) != std::string_view::npos;
  };
  if (std::none_of(part.names.begin(),
                   part.names.begin() + std::min<std::ptrdiff_t>(2, std::ssize(part.names)),
                   is_in_line))
    return false;
  const Value* fields = fields_.Read(line, {}).value_or(nullptr);
  if (fields == nullptr || HasReading(*fields)) return false;
  std::set<std::string> named;
  for (const Value* field = fields->first_child(); field != fields->next(); ++field) {
    if (wanted_names_.contains(Lower(field->text))) named.insert(Lower(field->text));
  }
  return named.size() > 1 &&
         2 * named.size() >= std::min(CountFilled(*fields), wanted_names_.size());
}

// Spreadsheets save an empty row as its delimiters.
bool Lines::IsFiller(std::string_view line) const {
  const std::string& delimiter = options_.field_delimiter;
  return (line.starts_with(delimiter) && delimiter != TextReader::kWhitespace &&
          Trim(ReplaceAll(line, delimiter, "")).empty());
}

Status Lines::UseHeader(std::string_view head) {
  if (!head_.empty() && head_ == head) return Ok();
  parts_.clear();
  head_ = head;
  std::string_view nothing_below;
  Status begun = BeginPart(WithoutBom(head_), nothing_below);
  if (!begun.ok()) head_.clear();
  return begun;
}

Status Lines::ReadExcerpt(std::string_view body, std::string_view head) {
  if (options_.header) {
    if (head.empty())
      return Invalid("its file has no header above it; check skip_lines and `header`");
    RETURN_IF_ERROR(UseHeader(head));
  }
  const bool head_is_no_record = options_.header || options_.skip_lines > 0;
  if (head_is_no_record && body == head) return Ok();
  while (const std::optional<std::string_view> line = TakeLine(body)) {
    if (lines_.size() == kMaxValues)
      return Fail(Code::kInvalidArgument, "the body has over {} lines", kMaxValues);
    if (!options_.header || !IsFiller(*line)) lines_.push_back(*line);
  }
  return Ok();
}

Status Lines::Read(std::string_view body, const Hints& hints) {
  Empty(lines_);
  titles_.clear();
  lines_above_header_ = 0;
  ASSIGN_OR_RETURN(std::string_view rest, TrimmedText(body));
  if (!BeginsAsText(rest)) return NotUtf8();
  if (hints.head) return ReadExcerpt(rest, *hints.head);
  SkipLines(options_.skip_lines, rest);
  if (options_.header) RETURN_IF_ERROR(ReadHeader(rest));
  while (const std::optional<std::string_view> line = TakeLine(rest)) {
    if (options_.header && IsAnotherHeader(WithoutBom(*line))) {
      while (lines_.size() > lines_above_header_ && titles_.contains(WithoutBom(lines_.back())))
        lines_.pop_back();
      RETURN_IF_ERROR(BeginPart(WithoutBom(*line), rest));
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
  const Part& part = *std::find_if(parts_.rbegin(), parts_.rend(), [document](const Part& one) {
    return one.first_line <= document;
  });
  Result<const Value*> line = fields_.Read(lines_[document], part.names);
  if (!line.ok()) return Within("the body", line.status());
  // A value under a spare delimiter of the header may be the decimals of the value before it.
  if (options_.header &&
      ((*line)->inside < part.named_fields || CountFilled(**line) > part.named_fields))
    return Fail(Code::kInvalidArgument, "it has {}, and its header {}",
                Counted((*line)->inside, "field"), part.named_fields);
  return line;
}

std::size_t Lines::bytes() const {
  return BytesOf(lines_) + (parts_.empty() ? 0 : parts_.size() * BytesOf(parts_.front().names)) +
         fields_.bytes();
}

}  // namespace forebay::formats
