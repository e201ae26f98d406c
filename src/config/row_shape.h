// Which columns a source's rows have, and where each gets its value.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/column_type.h"

namespace forebay::config {

// A source's `type`. The log stores it with each lane, as the way to read the lane's events.
inline const std::string kEventHubsKind = "eventhubs";

// Something known about an event besides the fields of its body.
enum class Fact : std::uint8_t {
  kNamespace,
  kEntity,
  kConsumerGroup,
  kPartition,
  kOffset,
  kSequence,
  kEnqueuedTime,
  kPartitionKey,
  kContentType,
  kBody,
  kBodyEncoding,
  kProperties,
  kSystemProperties,
  kIngestedAt,
};

struct EnvelopeColumn {
  Column column;
  Fact fact = Fact::kBody;
  bool identity = false;  // with its like, tells this event from every other
};

struct RowShape {
  std::vector<EnvelopeColumn> envelope;
};

// The raw row of a kind of source.
std::vector<EnvelopeColumn> RawColumns(const std::string& kind);

}  // namespace forebay::config
