#include "formats/text/cutter.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::formats {
namespace {

// A quick way to rule out most lines as headers. False if it is not sure.
bool HasPlainNumber(std::string_view line, std::string_view delimiter) {
  if (delimiter.size() != 1) return false;
  bool has_digit = false;
  bool is_plain = true;
  for (const char c : line) {
    if (c == '"') return false;
    if (c == delimiter.front()) {
      if (has_digit && is_plain) return true;
      has_digit = false;
      is_plain = true;
    } else if (c >= '0' && c <= '9') {
      has_digit = true;
    } else if (c != '.' && c != '-' && c != ':' && c != ' ') {
      is_plain = false;
    }
  }
  return has_digit && is_plain;
}

}  // namespace

TextCutter::TextCutter(TextOptions options, const config::FieldNames& names)
    : lines_(options, names),
      options_(std::move(options)),
      unnamed_columns_(names.in_order.size()) {}

TextCutter::Look TextCutter::LookAt(std::string_view line) {
  const Value* fields = lines_.fields_.Read(line, {}).value_or(nullptr);
  if (fields == nullptr) return {};
  const auto is_wanted = [this](const Value& field) {
    return lines_.wanted_names_.contains(Lower(field.text));
  };
  return {fields->inside, CountFilled(*fields),
          static_cast<std::size_t>(std::count_if(fields->first_child(), fields->next(), is_wanted)),
          HasReading(*fields)};
}

void TextCutter::Add(std::string_view next, Piece piece) {
  piece.length = next.begin() - rest_.begin();
  if (piece.length > 0) pieces_->push_back(piece);
  rest_.remove_prefix(piece.length);
}

bool TextCutter::Skip(std::int64_t lines) {
  std::string_view after = rest_;
  for (; lines > 0 && !after.empty(); --lines) TakePlainLine(after);
  Add(after, {});
  return lines == 0 || ended_;
}

std::optional<std::string_view> TextCutter::TakeRecord(std::string_view& rest) const {
  std::string_view after = rest;
  std::string_view line = TakePlainLine(after);
  const std::string& comment = options_.comment_prefix;
  if (line.find('"') != std::string_view::npos &&
      (comment.empty() || !Trim(line).starts_with(comment))) {
    bool left_open = false;
    after = rest;
    line = lines_.fields_.TakeLine(after, &left_open);
    if (left_open && !ended_) return std::nullopt;
  }
  rest = after;
  return line;
}

bool TextCutter::Continues(std::string_view head) {
  if (head.empty()) return false;
  const std::size_t width = options_.header ? LookAt(head).width : unnamed_columns_;
  std::string_view rest = rest_;
  if (options_.header) {
    for (std::size_t titles = lines_.CountTitles(rest); titles > 0; --titles) lines_.TakeLine(rest);
    const Look best = LookAt(lines_.TakeLine(rest).value_or(""));
    if (best.wanted_names > 0 && !best.has_reading) return false;
    rest = rest_;
  }
  // The rotation may have cut the first line in two.
  for (int i = 0; i < (options_.header ? 2 : 1); ++i) {
    const std::string_view line = lines_.TakeLine(rest).value_or("");
    const Look look = LookAt(line);
    if (look.Fits(width)) return look.has_reading && line != head;
  }
  return false;
}

void TextCutter::SetHeader(std::string_view header) {
  has_header_ = !header.empty() && lines_.UseHeader(header).ok() &&
                (lines_.wanted_names_.empty() || LookAt(header).wanted_names > 0);
}

bool TextCutter::IsHeader(std::string_view line) {
  if (has_header_ && line == lines_.parts_.back().header) return true;
  if (HasPlainNumber(line, options_.field_delimiter)) return false;
  const std::set<std::string>& wanted = lines_.wanted_names_;
  if (!has_header_) {
    const Look look = LookAt(line);
    return !look.has_reading && look.wanted_names >= std::clamp<std::size_t>(wanted.size(), 1, 2);
  }
  if (lines_.IsAnotherHeader(line)) return true;
  // Where the table gives the columns, the old header's names are all that there is to go by.
  const std::vector<std::string>& names = lines_.parts_.back().names;
  if (!wanted.empty() || line.find(names.front()) == std::string_view::npos) return false;
  const Value* fields = lines_.fields_.Read(line, {}).value_or(nullptr);
  const auto is_name = [&](const Value& field) {
    return !field.text.empty() && std::ranges::count(names, field.text) > 0;
  };
  return fields != nullptr && std::count_if(fields->first_child(), fields->next(), is_name) > 1 &&
         !HasReading(*fields);
}

bool TextCutter::HasOtherDelimiter(std::string_view line) const {
  return std::ranges::any_of(std::string_view(",;\t|"), [&](char delimiter) {
    return std::ranges::count_if(Split(line, delimiter), [&](std::string_view name) {
             return lines_.wanted_names_.contains(Lower(Trim(ReplaceAll(name, "\"", ""))));
           }) > 1;
  });
}

bool TextCutter::CutHeader() {
  constexpr std::size_t kLongestWait = 100;  // in lines
  std::string_view below = rest_;
  for (std::size_t titles = lines_.CountTitles(below); titles > 0; --titles) lines_.TakeLine(below);
  const std::optional<std::string_view> header = lines_.TakeLine(below);
  if (!header) return ended_ && Skip(std::ssize(rest_));
  if (std::string_view from = rest_.substr(header->data() - rest_.data()); !TakeRecord(from))
    return false;

  // A title may come long before its header.
  const Look look = LookAt(*header);
  const std::size_t wanted = lines_.wanted_names_.size();
  bool is_sure =
      ended_ || look.wanted_names >= std::min<std::size_t>(wanted, 2) || HasOtherDelimiter(*header);
  std::string_view further = below;
  for (std::size_t seen = 0; !is_sure; ++seen) {
    const std::optional<std::string_view> line = lines_.TakeLine(further);
    if (!line) return false;
    const Look next = LookAt(*line);
    is_sure = seen == kLongestWait || HasOtherDelimiter(*line) ||
              (next.has_reading && next.Fits(look.width));
  }

  std::string_view all = rest_;
  lines_.lines_.clear();
  lines_.titles_.clear();
  lines_.ReadHeader(all).IgnoreError();  // the events that have this header will say why
  // What is above the header and looks like the first record becomes a bad one.
  if (!lines_.lines_.empty() && !ended_ && !lines_.TakeLine(all)) return false;
  for (const std::string_view record : std::exchange(lines_.lines_, {})) {
    Add(record, {});
    std::string_view after = rest_.substr(record.size());
    TakePlainLine(after);
    Add(after, {.is_event = true});
  }
  Add(*header, {});
  // A line of values that was taken for the header must not vanish.
  Add(below,
      {.is_event = look.wanted_names == 0 && (wanted > 0 || look.has_reading), .is_head = true});
  SetHeader(*header);
  return Skip(options_.skip_lines_after_header);
}

bool TextCutter::CutTop() {
  if (options_.header) return Skip(options_.skip_lines) && CutHeader();
  if (options_.skip_lines == 0) return true;
  Add(rest_.substr(*LengthOfLine(rest_, ended_)), {.is_head = true});
  return Skip(options_.skip_lines - 1);
}

bool TextCutter::CutLine() {
  std::string_view after = rest_;
  const std::optional<std::string_view> line = TakeRecord(after);
  if (!line) return false;
  const bool is_header = options_.header && !IsBlank(*line) && IsHeader(WithoutBom(*line));
  Add(after, {.is_event = !is_header && !IsBlank(*line), .is_head = is_header});
  if (!is_header) return true;
  SetHeader(WithoutBom(*line));
  return Skip(options_.skip_lines_after_header);
}

bool TextCutter::Cut(const Excerpt& excerpt, std::vector<Piece>& pieces) {
  rest_ = excerpt.text;
  ended_ = excerpt.ended;
  pieces_ = &pieces;
  const bool has_top = options_.header || options_.skip_lines > 0;
  const bool head_applies = !excerpt.at_top || (has_top && Continues(excerpt.head));
  if (options_.header) SetHeader(head_applies ? excerpt.head : "");
  for (bool at_top = !head_applies; !rest_.empty(); at_top = false) {
    const std::size_t whole = pieces.size();
    if (at_top ? CutTop() : CutLine()) continue;
    pieces.resize(whole);
    break;
  }
  return head_applies;
}

}  // namespace forebay::formats
