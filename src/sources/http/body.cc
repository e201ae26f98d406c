#include "sources/http/body.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace forebay::http {

bool IsLines(std::string_view content_type) {
  constexpr std::array kNames = {"application/x-ndjson",  "application/ndjson",
                                 "application/jsonl",     "application/x-jsonl",
                                 "application/jsonlines", "application/x-jsonlines"};
  return std::ranges::count(kNames, Lower(Trim(content_type.substr(0, content_type.find(';'))))) >
         0;
}

Result<std::vector<std::string_view>> SplitLines(std::string_view body) {
  body = body.substr(0, body.find_last_not_of('\0') + 1);
  if (body.find('\0') < body.size())
    return Invalid("the lines are not text; send UTF-8, and name any zip in Content-Encoding");
  std::vector<std::string_view> lines;
  while (!body.empty()) {
    const auto* end = std::ranges::find_if(body, [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view line(body.begin(), end);
    body.remove_prefix(std::min(body.size(), line.size() + 1));
    if (Trim(WithoutBom(line)).empty()) continue;
    if (lines.size() == kMaxEventsPerRequest) {
      return Fail(Code::kOutOfRange, "the request has over {} events", kMaxEventsPerRequest);
    }
    lines.push_back(WithoutBom(line));
  }
  return lines;
}

}  // namespace forebay::http
