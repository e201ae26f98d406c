#include "sources/http/body.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/text.h"

namespace forebay::http {

Result<std::string> Gunzip(std::string_view zipped, std::size_t max_bytes) {
  constexpr int kGzipOnly = 16 + MAX_WBITS;
  z_stream stream{};
  FOREBAY_CHECK(inflateInit2(&stream, kGzipOnly) == Z_OK);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ends(&stream, &inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(zipped.data());
  stream.avail_in = static_cast<uInt>(zipped.size());
  std::string out;
  std::array<char, 32 << 10> chunk;
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int outcome = inflate(&stream, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END) {
      return Fail(Code::kInvalidArgument, "the body is not whole, valid gzip");
    }
    out.append(chunk.data(), chunk.size() - stream.avail_out);
    if (out.size() > max_bytes) {
      return Fail(Code::kOutOfRange, "unzipped, the request is over {} bytes", max_bytes);
    }
    if (outcome != Z_STREAM_END) continue;
    if (stream.avail_in == 0) return out;
    inflateReset(&stream);  // files that were joined end to end
  }
}

bool IsLines(std::string_view content_type) {
  constexpr std::array kNames = {"application/x-ndjson",  "application/ndjson",
                                 "application/jsonl",     "application/x-jsonl",
                                 "application/jsonlines", "application/x-jsonlines"};
  return std::ranges::count(kNames, Lower(Trim(content_type.substr(0, content_type.find(';'))))) >
         0;
}

Result<std::vector<std::string_view>> SplitLines(std::string_view body) {
  if (StartsAsUtf16(body) || body.find('\0') < body.size()) {
    return Fail(Code::kInvalidArgument, "the lines are UTF-16 or binary; send UTF-8");
  }
  if (body.starts_with("\x1F\x8B")) {
    return Fail(Code::kInvalidArgument, "the body is zipped; add Content-Encoding: gzip");
  }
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
