#include "formats/text/text_reader.h"

#include "base/text.h"
#include "formats/reader.h"

namespace forebay::formats {
namespace {

constexpr std::size_t kMaxFields = 10'000;

bool AtLineEnd(std::string_view rest) {
  return rest.empty() || rest.front() == '\r' || rest.front() == '\n';
}

}  // namespace

std::size_t TextReader::DelimiterLength(std::string_view rest) const {
  if (aligned_) return std::min(rest.find_first_not_of(" \t"), rest.size());
  return rest.starts_with(delimiter_.front()) && rest.starts_with(delimiter_) ? delimiter_.size()
                                                                              : 0;
}

void TextReader::SkipSpace(std::string_view& rest) const {
  while ((rest.starts_with(' ') || rest.starts_with('\t')) && DelimiterLength(rest) == 0) {
    rest.remove_prefix(1);
  }
}

Result<Value> TextReader::Quoted(std::string_view& rest) {
  const std::size_t start = unquoted_.size();
  while (rest.starts_with('"')) {
    const std::size_t close = rest.find('"', 1);
    if (close == std::string_view::npos)
      return Fail(Code::kInvalidArgument, "a quote is not closed");
    unquoted_.Append(rest.substr(1, close - 1));
    rest.remove_prefix(close + 1);
    if (rest.starts_with('"')) unquoted_.Append('"');
  }
  SkipSpace(rest);
  if (!rest.empty() && DelimiterLength(rest) == 0) {
    return Fail(Code::kInvalidArgument, "there is text after a closing quote");
  }
  return Value::Field(unquoted_.view().substr(start));
}

Value TextReader::Bare(std::string_view& rest) const {
  const std::string_view written =
      rest.substr(0, aligned_ ? rest.find_first_of(" \t") : rest.find(delimiter_));
  rest.remove_prefix(written.size());
  const std::string_view text = Trim(written);
  return text.empty() ? Value() : Value::Field(text);
}

bool TextReader::SkipQuoted(std::string_view& rest) const {
  std::string_view after = rest;
  while (after.starts_with('"')) {
    const std::size_t close = after.find('"', 1);
    if (close == std::string_view::npos) return false;
    after.remove_prefix(close + 1);
  }
  SkipSpace(after);
  if (AtLineEnd(after) || DelimiterLength(after) > 0) rest = after;
  return true;
}

std::string_view TextReader::TakeLine(std::string_view& rest, bool* left_open) const {
  const std::string_view all = rest;
  while (!AtLineEnd(rest)) {
    SkipSpace(rest);
    if (rest.starts_with('"') && !SkipQuoted(rest) && left_open != nullptr) *left_open = true;
    while (!AtLineEnd(rest) && DelimiterLength(rest) == 0) rest.remove_prefix(1);
    rest.remove_prefix(DelimiterLength(rest));
  }
  const std::string_view line = all.substr(0, all.size() - rest.size());
  TakePlainLine(rest);
  return line;
}

Result<const Value*> TextReader::Read(std::string_view line,
                                      const std::vector<std::string>& names) {
  if (aligned_) line = Trim(line);
  values_.assign(1, {Value::Kind::kObject});
  unquoted_.Clear();
  unquoted_.Reserve(line.size());  // so that earlier fields stay where they are
  for (bool more = true; more;) {
    const std::size_t index = values_[0].inside++;
    if (index == kMaxFields)
      return Fail(Code::kInvalidArgument, "it has over {} fields", kMaxFields);
    SkipSpace(line);
    ASSIGN_OR_RETURN(values_.emplace_back(), line.starts_with('"') ? Quoted(line) : Bare(line));
    if (index < names.size()) values_.back().key = names[index];
    more = !line.empty();
    if (more) line.remove_prefix(DelimiterLength(line));
  }
  return values_.data();
}

}  // namespace forebay::formats
