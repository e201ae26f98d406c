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
  if (kind == kQueueKind) {
    return {Identity("account_name", Fact::kNamespace),
            Identity("queue_name", Fact::kEntity),
            Identity("message_id", Fact::kMessageId),
            Plain("insertion_time", Fact::kEnqueuedTime, Kind::kTimestamp),
            Plain("expiration_time", Fact::kExpirationTime, Kind::kTimestamp),
            Plain("dequeue_count", Fact::kDequeueCount, Kind::kBigInt),
            Plain("body", Fact::kBody),
            Plain("body_encoding", Fact::kBodyEncoding),
            Plain("ingested_at", Fact::kIngestedAt, Kind::kTimestamp)};
  }
  if (kind == kHttpKind) {
    return {Identity("source_name", Fact::kEntity),
            Identity("run_id", Fact::kRunId),
            Identity("sequence_number", Fact::kSequence, Kind::kBigInt),
            Plain("content_type", Fact::kContentType),
            Plain("body", Fact::kBody),
            Plain("body_encoding", Fact::kBodyEncoding),
            Plain("ingested_at", Fact::kIngestedAt, Kind::kTimestamp)};
  }
  if (kind != kEventHubsKind) return {};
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

std::vector<Column> DeclaredColumns(const RowShape& shape) {
  std::vector<Column> columns = shape.schema;
  for (const EnvelopeColumn& column : shape.envelope) columns.push_back(column.column);
  if (!shape.rescue_column.empty()) columns.push_back({shape.rescue_column});
  return columns;
}

Status CheckFitsProtobuf(const Column& column) {
  const auto repeats = [](const Column& c) {
    return c.type.kind == Kind::kArray || c.type.kind == Kind::kMap;
  };
  for (const Column& child : column.type.children) {
    if (repeats(column) && repeats(child)) {
      return Fail(Code::kInvalidArgument,
                  R"(an array or map directly inside another needs record_type = "json")");
    }
    RETURN_IF_ERROR(CheckFitsProtobuf(child));
  }
  return Ok();
}

}  // namespace forebay::config
