#include "formats/reader.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::formats {

Result<std::string_view> TrimmedText(std::string_view body) {
  body = WithoutBom(body);
  body = body.substr(0, body.find_last_not_of('\0') + 1);
  if (Trim(body).empty()) return Invalid("the body is empty");
  return body;
}

Status NotUtf8() {
  return Invalid("the body is not UTF-8; set charset, or body_compression if it is zipped");
}

std::string LineAndColumn(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("line {}, column {}", 1 + std::ranges::count(before, '\n'),
                     before.size() + 1 - (before.rfind('\n') + 1));
}

std::string_view TakePlainLine(std::string_view& rest) {
  const auto end = std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(rest.begin(), end);
  rest.remove_prefix(line.size());
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest.size()));
  return line;
}

std::vector<std::string_view> LinesOfFile(const config::FormatOptions& /*options*/,
                                          std::string_view file) {
  std::vector<std::string_view> lines;
  while (!file.empty()) {
    const std::string_view line = WithoutBom(TakePlainLine(file));
    if (!Trim(line).empty()) lines.push_back(line);
  }
  return lines;
}

}  // namespace forebay::formats
