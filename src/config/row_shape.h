// Which columns a source's rows have, and where each gets its value.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/time_text.h"
#include "config/column_type.h"

namespace forebay::config {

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
  kMessageId,
  kExpirationTime,
  kDequeueCount,
  kRunId,
  kProperty,
  kAnnotation,
  kAnnotationOrProperty,
};

struct EnvelopeColumn {
  Column column;
  Fact fact = Fact::kBody;
  bool identity = false;  // the identity columns together tell this event from every other
  std::string key;        // of a property or annotation
};

enum class Format { kRaw, kJson, kText };
enum class RecordType { kJson, kProtobuf };
enum class MessageEncoding { kNone, kBase64 };
enum class EpochUnit { kSeconds, kMillis, kMicros, kNanos };

// What a source declares about times that come without a zone or a unit.
struct TimeRules {
  std::optional<TimeZone> zone;
  std::map<std::string, EpochUnit> epoch_units;  // by column in lower case; "" is for the rest
};

struct RowShape {
  std::string kind;
  std::vector<EnvelopeColumn> envelope;
  MessageEncoding message_encoding = MessageEncoding::kNone;
  Format format = Format::kRaw;
  std::vector<Column> schema;  // the body's columns
  std::string field_delimiter = ",";
  std::string rescue_column;
  TimeRules times;
  RecordType record_type = RecordType::kJson;
  Duration schema_refresh = 5min;

  bool takes_columns_from_table() const { return format != Format::kRaw && schema.empty(); }
};

// For a kind of source to list its raw columns.
EnvelopeColumn PlainColumn(const char* name, Fact fact,
                           ColumnType::Kind kind = ColumnType::Kind::kString);
EnvelopeColumn IdentityColumn(const char* name, Fact fact,
                              ColumnType::Kind kind = ColumnType::Kind::kString);

// The columns that the shape itself names, in the order of the table that `forebay sql` prints.
std::vector<Column> DeclaredColumns(const RowShape& shape);

// Fails if `column` has an array or map directly inside another, which protobuf cannot express.
Status CheckFitsProtobuf(const Column& column);

}  // namespace forebay::config
