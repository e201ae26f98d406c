// Which columns a source's rows have, and where each gets its value.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/time_text.h"
#include "base/unzip.h"
#include "config/column_type.h"
#include "config/format.h"
#include "config/json_path.h"

namespace forebay::config {

// Something known about an event besides the fields of its body.
enum class Fact : std::uint8_t {
  kScope,  // a part of what its source reads; the key is the index of that part
  kPartition,
  kSequence,
  kBody,
  kBodyEncoding,
  kIngestedAt,
  kRecordIndex,
  kConstant,     // the key is its value
  kGatewayName,  // the key is its value
  kOfKind,       // the envelope of its kind of source finds it, by its group and key
};

struct EnvelopeColumn {
  Column column;
  Fact fact = Fact::kBody;
  bool identity = false;  // the identity columns together tell this event from every other
  // Kinds that have the same thing give it the same group and key, since a backlog may be of
  // another kind than its source is now. Both go into stored digests.
  std::string key;
  std::string group;           // empty, unless the sender chooses the keys, as for "property"
  bool names_event = false;    // alone it nearly tells this event from every other
  bool named_loosely = false;  // the config did not say which group it is in
  // How a condition compares it, if not by equality.
  bool (*matches)(std::string_view wanted, std::string_view value) = nullptr;

  bool SameFact(const EnvelopeColumn& other) const {
    return fact == other.fact && key == other.key && group == other.group;
  }
};

enum class RecordType { kJson, kProtobuf, kArrow };
enum class MessageEncoding { kNone, kBase64 };
enum class EpochUnit { kSeconds, kMillis, kMicros, kNanos };

enum class OnBadValue { kBadEvent, kNull };

// How a body becomes records.
struct Splitting {
  static constexpr std::string_view kDeclaredCharset = "declared";

  const Format* format = nullptr;  // null for a raw body
  Compression compression = Compression::kNone;
  std::string charset;  // in lower case; empty for UTF-8
  FormatOptions options;
  std::optional<JsonPath> records;

  bool fills_by_position() const {
    return format != nullptr && format->fills_by_position != nullptr &&
           format->fills_by_position(options);
  }
  bool has_own_columns() const { return format != nullptr && !format->columns.empty(); }
  bool operator==(const Splitting&) const = default;
};

// What a source declares about values that could be read in more than one way.
struct ValueRules {
  std::optional<TimeZone> zone;
  std::map<std::string, EpochUnit> epoch_units;  // by column in lower case; "" is for the rest
  std::optional<DateOrder> date_order;
  bool decimal_comma = false;
  OnBadValue on_bad_value = OnBadValue::kBadEvent;
};

// A column that gets its value from a path, and not from the field of its name.
struct Field {
  std::string column;
  JsonPath path;
};

// One entry of a condition: a path, or else a fact, must have one of the values.
struct Comparison {
  struct Wanted {
    std::string text;
    std::optional<double> number;  // if it was written as one
  };
  std::optional<JsonPath> path;
  EnvelopeColumn fact;
  std::vector<Wanted> values;
};
// All must hold.
using Comparisons = std::vector<Comparison>;

// Which of a source's tables get a record. It is the same for the source and each of its routes.
struct Routing {
  struct Route {
    std::string name;
    Comparisons when;
  };
  Splitting splitting;                   // gives the records that are tested; never raw
  std::vector<std::string> field_names;  // where fields fill the columns by position
  std::optional<Comparisons> drop_when;
  std::vector<Route> routes;
};

struct RowShape {
  std::string kind;
  std::vector<EnvelopeColumn> envelope;
  MessageEncoding message_encoding = MessageEncoding::kNone;
  Splitting splitting;
  std::vector<Column> schema;
  std::vector<Field> fields;
  std::string rescue_column;
  ValueRules values;
  RecordType record_type = RecordType::kJson;
  Duration schema_refresh = 5min;
  Routing routing;
  std::string route;  // empty for the source's own table

  bool typed() const { return splitting.format != nullptr; }
  bool takes_columns_from_table() const { return typed() && schema.empty(); }
  // True if no row can be made before the table's columns are known.
  bool needs_table() const {
    return takes_columns_from_table() || record_type == RecordType::kArrow;
  }
  bool Has(Fact fact) const;
};

// For a kind of source to list its raw columns.
EnvelopeColumn PlainColumn(const char* name, Fact fact,
                           ColumnType::Kind kind = ColumnType::Kind::kString);
EnvelopeColumn ScopeColumn(const char* name, int index);
// It is named after its key, unless it is given a `name`.
EnvelopeColumn ColumnOfKind(const std::string& key,
                            ColumnType::Kind kind = ColumnType::Kind::kString,
                            const char* name = nullptr);
EnvelopeColumn ColumnInGroup(const std::string& group, const std::string& key);
// The same column, as one of the identity.
EnvelopeColumn Identity(EnvelopeColumn column);

// The columns that the shape itself names, in the order of the table that `forebay sql` prints.
std::vector<Column> DeclaredColumns(const RowShape& shape);

// Fails if `column` has an array or map directly inside another, which protobuf cannot express.
Status CheckFitsProtobuf(const Column& column);

}  // namespace forebay::config
