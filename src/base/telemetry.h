#pragma once

#include <cstdint>
#include <string>

namespace forebay {

// A made-up sensor report of about `size` bytes of JSON, with random readings. The same `number`
// and `time_ms` give the same text.
std::string SampleTelemetry(std::int64_t number, std::int64_t time_ms, std::size_t size);

}  // namespace forebay
