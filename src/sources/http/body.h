// From a request's body to its events. OutOfRange means too large; InvalidArgument, malformed.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/unzip.h"
#include "net/http.h"

namespace forebay::http {

constexpr std::size_t kMaxEventsPerRequest = 100'000;

// True for application/x-ndjson and the other names of JSON Lines.
bool IsLines(std::string_view content_type);
// The lines that are not blank, without their ends or byte order marks.
Result<std::vector<std::string_view>> SplitLines(std::string_view body);

// Nothing if it is none that is known.
std::optional<Compression> EncodingOf(const net::HttpRequest& request);

struct RequestEvents {
  std::string content_type;
  std::vector<std::string_view> bodies;  // they point into the request; there is at least one
};
// It unzips the request's body in place.
Result<RequestEvents> EventsOf(net::HttpRequest& request, std::int64_t max_bytes);

}  // namespace forebay::http
