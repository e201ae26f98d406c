#include "sources/http/body.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>

#include "base/charset.h"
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
  if (body.find('\0') < body.size()) {
    return Invalid(
        "the lines hold a NUL byte; send UTF-8, and name any compression in Content-Encoding");
  }
  std::vector<std::string_view> lines;
  for (const absl::string_view piece :
       absl::StrSplit(absl::string_view(body.data(), body.size()), absl::ByAnyChar("\r\n"))) {
    const std::string_view line = WithoutBom({piece.data(), piece.size()});
    if (Trim(line).empty()) continue;
    if (lines.size() == kMaxEventsPerRequest) {
      return Fail(Code::kOutOfRange, "the request has over {} events", kMaxEventsPerRequest);
    }
    lines.push_back(line);
  }
  return lines;
}

std::optional<Compression> EncodingOf(const net::HttpRequest& request) {
  const std::string encoding = Lower(net::Header(request.headers, "content-encoding"));
  if (encoding.empty() || encoding == "identity") return Compression::kNone;
  if (encoding == "gzip" || encoding == "x-gzip") return Compression::kGzip;
  if (encoding == "deflate") return Compression::kDeflate;
  return encoding == "zstd" ? std::optional(Compression::kZstd) : std::nullopt;
}

Result<RequestEvents> EventsOf(net::HttpRequest& request, std::int64_t max_bytes) {
  if (std::ssize(request.body) > max_bytes)
    return Fail(Code::kOutOfRange, "the request is too large");
  if (const Compression encoding = EncodingOf(request).value_or(Compression::kNone);
      encoding != Compression::kNone) {
    ASSIGN_OR_RETURN(request.body, Unzip(encoding, request.body, max_bytes));
  }
  RequestEvents events{net::Header(request.headers, "content-type"), {request.body}};
  if (IsLines(events.content_type)) {
    ASSIGN_OR_RETURN(events.bodies, SplitLines(request.body));
    const std::string charset = DeclaredCharset(events.content_type);
    events.content_type = "application/json" + (charset.empty() ? "" : "; charset=" + charset);
  }
  if (request.body.empty() || events.bodies.empty()) return Invalid("the request has no event");
  return events;
}

}  // namespace forebay::http
