// Finds the sections of an encoded AMQP message, in place.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "amqp/value.h"
#include "base/status.h"

namespace forebay::amqp {

// The annotations that Event Hubs puts on every event.
constexpr std::string_view kSequenceNumber = "x-opt-sequence-number";
constexpr std::string_view kOffset = "x-opt-offset";
constexpr std::string_view kEnqueuedTime = "x-opt-enqueued-time";
constexpr std::string_view kPartitionKey = "x-opt-partition-key";

enum class BodyForm { kNone, kData, kSequence, kValue };

// An absent section is null.
struct Sections {
  Value annotations;             // a map
  Value properties;              // a list
  Value application_properties;  // a map
  Value footer;                  // a map
  BodyForm form = BodyForm::kNone;
  std::vector<Value> body;  // binaries for kData, lists for kSequence, one value for kValue
};

// Reusing `sections` reuses its memory.
Status ReadSections(std::string_view message, Sections& sections);

// One message annotation. Reads no further, so the rest of the message may be malformed.
std::optional<Value> FindAnnotation(std::string_view message, std::string_view key);

}  // namespace forebay::amqp
