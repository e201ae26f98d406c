// From a request's body to its events. OutOfRange means too large; InvalidArgument, malformed.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace forebay::http {

constexpr std::size_t kMaxEventsPerRequest = 100'000;

// True for application/x-ndjson and the other names of JSON Lines.
bool IsLines(std::string_view content_type);
// The lines that are not blank, without their ends or byte order marks.
Result<std::vector<std::string_view>> SplitLines(std::string_view body);

}  // namespace forebay::http
