#include "rows/text_reader.h"

#include "base/text.h"

namespace forebay::rows {

void TextReader::SkipSpace(std::string_view& rest) const {
  while ((rest.starts_with(' ') || rest.starts_with('\t')) && !rest.starts_with(delimiter_)) {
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
  if (!rest.empty() && !rest.starts_with(delimiter_)) {
    return Fail(Code::kInvalidArgument, "there is text after a closing quote");
  }
  return Value{Value::Kind::kField, unquoted_.view().substr(start)};
}

Result<Value> TextReader::Bare(std::string_view& rest) const {
  const std::string_view written = rest.substr(0, rest.find(delimiter_));
  rest.remove_prefix(written.size());
  if (written.find_first_of("\r\n") != std::string_view::npos) {
    return Fail(Code::kInvalidArgument, "it has more than one line");
  }
  const std::string_view text = Trim(written);
  return Value{text.empty() ? Value::Kind::kNull : Value::Kind::kField, text};
}

Result<std::span<const Value>> TextReader::Read(std::string_view text, std::size_t count) {
  if (!IsUtf8(text)) return Fail(Code::kInvalidArgument, "it is not UTF-8");
  // Empty lines before and after are not part of it.
  const std::string_view content = Trim(text);
  const std::size_t begin = content.empty() ? 0 : content.data() - text.data();
  text = text.substr(0, text.find_first_of("\r\n", begin + content.size()));
  text.remove_prefix(text.substr(0, begin).find_last_of("\r\n") + 1);

  fields_.clear();
  unquoted_.Clear();
  unquoted_.Reserve(text.size());  // so that earlier fields stay where they are
  std::size_t found = 0;
  for (bool more = true; more; ++found) {
    SkipSpace(text);
    ASSIGN_OR_RETURN(const Value field, text.starts_with('"') ? Quoted(text) : Bare(text));
    if (found < count) fields_.push_back(field);
    more = !text.empty();
    if (more) text.remove_prefix(delimiter_.size());
  }
  if (found != count) {
    return Fail(Code::kInvalidArgument, "it has {} fields for {} columns{}", found, count,
                found == 1 ? "; check field_delimiter" : "");
  }
  return std::span<const Value>(fields_);
}

}  // namespace forebay::rows
