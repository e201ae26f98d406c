// Which columns a source's rows have, and where each gets its value.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/time_pattern.h"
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
  bool in_typed_rows = false;  // unasked, though it is not of the identity
  // A route has it from its source. It is left out while the route's table lacks it.
  bool inherited = false;
  // How a condition compares it, if not by equality.
  bool (*matches)(std::string_view wanted, std::string_view value) = nullptr;
  // Fails for what a condition could never find in it. May be null.
  Status (*check_wanted)(std::string_view wanted) = nullptr;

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

// Text from the config that values are compared with.
struct Wanted {
  std::string text;
  std::optional<double> number;  // if it is to match however that number is written
  bool is_filter = false;        // it has the wildcards of a topic filter
};

// By column in lower case; "" is for the rest.
template <typename Rule>
using ByColumn = std::map<std::string, Rule>;

// What a source declares about values that could be read in more than one way.
struct ValueRules {
  std::optional<TimeZone> zone;
  ByColumn<EpochUnit> epoch_units;
  std::optional<DateOrder> date_order;
  bool decimal_comma = false;
  OnBadValue on_bad_value = OnBadValue::kBadEvent;
  std::string zone_name;
  ByColumn<TimePattern> time_formats;
  ByColumn<std::vector<Wanted>> null_values;
  bool hex_binary = false;
};

// Null if neither the column nor the rest has one.
template <typename Rule>
const Rule* RuleFor(const ByColumn<Rule>& rules, const std::string& lower_name) {
  auto found = rules.find(lower_name);
  if (found == rules.end()) found = rules.find("");
  return found == rules.end() ? nullptr : &found->second;
}

// A column that gets its value from a path, and not from the field of its name.
struct Field {
  std::string column;
  JsonPath path;
  std::vector<JsonPath> more_paths;  // their values follow, each after a space
};

// One entry of a condition, about a path or else a fact.
struct Comparison {
  enum class Operator { kIs, kIsNot, kBeginsWith, kBelow, kAtMost, kAbove, kAtLeast };
  // What both sides are read as.
  enum class Reading { kAsWritten, kBoolean, kInstant, kClockFace };

  std::optional<JsonPath> path;
  EnvelopeColumn fact;
  std::vector<Wanted> values;  // any will do; or under kIsNot, none
  std::vector<JsonPath> more_paths;
  std::string column;      // if the entry names one of the body
  bool of_strings = true;  // unless that column has another type
  ValueRules rules;        // of the source or route that has the column
  Operator op = Operator::kIs;
  Reading reading = Reading::kAsWritten;
  std::vector<std::int64_t> typed;  // `values` as 0 or 1, or in microseconds

  bool orders() const { return op >= Operator::kBelow; }
};
// All must hold.
using Comparisons = std::vector<Comparison>;

// Which of a source's tables get a record. It is the same for the source and each of its routes.
struct Routing {
  struct Route {
    std::string name;
    Comparisons when;
  };
  Splitting splitting;  // gives the records that are tested; never raw
  FieldNames field_names;
  std::vector<JsonPath> records_of_tables;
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
  std::optional<Reducing> reducing;

  bool has_window() const { return reducing && reducing->window; }
  // The shape that reads the records. It differs from this one only under a window.
  const RowShape& of_records() const { return has_window() ? *reducing->window->samples : *this; }
  bool typed() const { return splitting.format != nullptr; }
  bool takes_columns_from_table() const { return typed() && schema.empty(); }
  // True if no row can be made before the table's columns are known.
  bool needs_table() const {
    return takes_columns_from_table() || record_type == RecordType::kArrow;
  }
  bool Has(Fact fact) const;
  // True if its columns tell a row from a copy of it. `raw_columns` are those of its kind.
  bool HasIdentity(const std::vector<EnvelopeColumn>& raw_columns) const;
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

// A route's table may be older than the columns that the route inherits, and must go on filling.
RowShape WithoutInheritedColumnsThatAreMissing(RowShape shape, const std::vector<Column>& table);

// Fails if `column` has an array or map directly inside another, which protobuf cannot express.
Status CheckFitsProtobuf(const Column& column);

}  // namespace forebay::config
