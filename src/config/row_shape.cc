#include "config/row_shape.h"

namespace forebay::config {
namespace {

using Kind = ColumnType::Kind;

EnvelopeColumn Plain(const char* name, Fact fact, Kind kind = Kind::kString) {
  return {{name, {kind}}, fact};
}

EnvelopeColumn Identity(const char* name, Fact fact, Kind kind = Kind::kString) {
  return {{name, {kind}}, fact, /*identity=*/true};
}

}  // namespace

std::vector<EnvelopeColumn> RawColumns(const std::string& kind) {
  FOREBAY_CHECK(kind == kEventHubsKind);
  return {Identity("namespace", Fact::kNamespace),
          Identity("event_hub_name", Fact::kEntity),
          Plain("consumer_group", Fact::kConsumerGroup),
          Identity("partition_id", Fact::kPartition),
          Plain("offset", Fact::kOffset),
          Identity("sequence_number", Fact::kSequence, Kind::kBigInt),
          Identity("enqueued_time", Fact::kEnqueuedTime, Kind::kTimestamp),
          Plain("partition_key", Fact::kPartitionKey),
          Plain("content_type", Fact::kContentType),
          Plain("body", Fact::kBody),
          Plain("body_encoding", Fact::kBodyEncoding),
          Plain("properties", Fact::kProperties),
          Plain("system_properties", Fact::kSystemProperties),
          Plain("ingested_at", Fact::kIngestedAt, Kind::kTimestamp)};
}

}  // namespace forebay::config
