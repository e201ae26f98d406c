#include "sources/mqtt/sparkplug_records.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/text.h"
#include "sources/mqtt/sparkplug.h"
#include "sources/mqtt/sparkplug.pb.h"

namespace forebay::mqtt {
namespace {

using Json = nlohmann::json;

// By their numbers in the specification.
constexpr std::array kTypeNames = {"Unknown",      "Int8",
                                   "Int16",        "Int32",
                                   "Int64",        "UInt8",
                                   "UInt16",       "UInt32",
                                   "UInt64",       "Float",
                                   "Double",       "Boolean",
                                   "String",       "DateTime",
                                   "Text",         "UUID",
                                   "DataSet",      "Bytes",
                                   "File",         "Template",
                                   "PropertySet",  "PropertySetList",
                                   "Int8Array",    "Int16Array",
                                   "Int32Array",   "Int64Array",
                                   "UInt8Array",   "UInt16Array",
                                   "UInt32Array",  "UInt64Array",
                                   "FloatArray",   "DoubleArray",
                                   "BooleanArray", "StringArray",
                                   "DateTimeArray"};
enum Type : std::uint32_t {
  kInt8 = 1,
  kInt16,
  kInt32,
  kInt64,
  kInt8Array = 22,
  kInt16Array,
  kInt32Array,
  kInt64Array,
  kUInt8Array,
  kUInt16Array,
  kUInt32Array,
  kUInt64Array,
  kFloatArray,
  kDoubleArray,
  kBooleanArray,
  kStringArray,
  kDateTimeArray
};

constexpr std::size_t kMaxRecordsBytes = 32 << 20;
constexpr std::uint64_t kLatestMillis = 253'402'300'799'999;

// A payload that parses, and yet contradicts itself.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Signed values travel in unsigned fields, and senders differ in how far they extend the sign.
Json Integer(std::uint64_t bits, std::uint32_t type) {
  switch (type) {
    case kInt8:
      return static_cast<std::int8_t>(bits);
    case kInt16:
      return static_cast<std::int16_t>(bits);
    case kInt32:
      return static_cast<std::int32_t>(bits);
    case kInt64:
      return static_cast<std::int64_t>(bits);
    default:
      return bits;
  }
}

// A float keeps its shortest digits, so that 0.1 does not become 0.10000000149.
template <typename Real>
Json Number(Real number) {
  if constexpr (std::is_floating_point_v<Real>) {
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
    return ParseNumber<double>(fmt::format("{}", number)).value_or(number);
  } else {
    return number;
  }
}

// Metrics, cells, parameters and properties all have these fields.
template <typename Holder>
Json ScalarOf(const Holder& value, std::uint32_t type) {
  if (value.has_int_value()) return Integer(value.int_value(), type);
  if (value.has_long_value()) return Integer(value.long_value(), type);
  if (value.has_float_value()) return Number(value.float_value());
  if (value.has_double_value()) return Number(value.double_value());
  if (value.has_boolean_value()) return value.boolean_value();
  return value.has_string_value() ? Json(value.string_value()) : Json();
}

template <typename Element>
Json Unpack(std::string_view bytes) {
  if (bytes.size() % sizeof(Element) != 0)
    throw Malformed("an array's length does not suit its type");
  Json array = Json::array();
  for (Element element{}; !bytes.empty(); bytes.remove_prefix(sizeof element)) {
    bytes.copy(reinterpret_cast<char*>(&element), sizeof element);
    array.push_back(Number(element));
  }
  return array;
}

// A count of four bytes, and then the bits, highest first.
Json UnpackBooleans(std::string_view bytes) {
  std::uint32_t count = 0;
  bytes.copy(reinterpret_cast<char*>(&count), sizeof count);
  if (bytes.size() < sizeof count + (std::size_t{count} + 7) / 8 || count > kMaxRecordsBytes / 8)
    throw Malformed("an array of booleans has a wrong count");
  Json array = Json::array();
  for (std::size_t i = 0; i < count; ++i)
    array.push_back((static_cast<unsigned char>(bytes[sizeof count + i / 8]) << i % 8 & 0x80) != 0);
  return array;
}

Json BytesOf(std::string_view bytes, std::uint32_t type) {
  static constexpr std::array kUnpackers = {
      &Unpack<std::int8_t>,  &Unpack<std::int16_t>,  &Unpack<std::int32_t>,  &Unpack<std::int64_t>,
      &Unpack<std::uint8_t>, &Unpack<std::uint16_t>, &Unpack<std::uint32_t>, &Unpack<std::uint64_t>,
      &Unpack<float>,        &Unpack<double>,        &UnpackBooleans};
  if (type >= kInt8Array && type <= kBooleanArray) return kUnpackers.at(type - kInt8Array)(bytes);
  if (type == kDateTimeArray) return Unpack<std::int64_t>(bytes);
  if (type != kStringArray) return Base64(bytes);
  if (bytes.empty()) return Json::array();
  if (bytes.ends_with('\0')) bytes.remove_suffix(1);
  return Split(bytes, '\0');
}

Json PropertiesOf(const sparkplug::PropertySet& set) {
  if (set.keys_size() != set.values_size())
    throw Malformed("its properties have more keys than values, or fewer");
  Json all = Json::object();
  for (int i = 0; i < set.keys_size(); ++i) {
    const sparkplug::Property& property = set.values(i);
    Json& value = all[set.keys(i)];
    if (property.is_null()) continue;
    value = property.has_set() ? PropertiesOf(property.set()) : ScalarOf(property, property.type());
    for (const sparkplug::PropertySet& inner : property.list().sets()) {
      if (!value.is_array()) value = Json::array();
      value.push_back(PropertiesOf(inner));
    }
  }
  return all;
}

Json DataSetOf(const sparkplug::DataSet& table) {
  Json rows = Json::array();
  for (const sparkplug::Row& row : table.rows()) {
    Json& cells = rows.emplace_back(Json::array());
    for (int i = 0; i < row.cells_size(); ++i)
      cells.push_back(ScalarOf(row.cells(i), i < table.types_size() ? table.types(i) : 0));
  }
  return {{"columns", std::vector(table.columns().begin(), table.columns().end())},
          {"rows", std::move(rows)}};
}

Json ValueOf(const sparkplug::Metric& metric, std::uint32_t type) {
  if (metric.is_null()) return nullptr;
  if (metric.has_bytes_value()) return BytesOf(metric.bytes_value(), type);
  if (metric.has_data_set()) return DataSetOf(metric.data_set());
  if (!metric.has_instance()) return ScalarOf(metric, type);
  const sparkplug::Template& instance = metric.instance();
  Json value = {{"is_definition", instance.is_definition()},
                {"metrics", Json::object()},
                {"parameters", Json::object()}};
  if (instance.has_template_ref()) value["template_ref"] = instance.template_ref();
  if (instance.has_version()) value["version"] = instance.version();
  for (const sparkplug::Metric& member : instance.metrics())
    value["metrics"][member.has_name() ? member.name() : std::to_string(member.alias())] =
        ValueOf(member, member.datatype());
  for (const sparkplug::Parameter& parameter : instance.parameters())
    value["parameters"][parameter.name()] = ScalarOf(parameter, parameter.type());
  return value;
}

void SetValue(const Json& value, Json& record) {
  const bool fits_long =
      value.is_number_integer() &&
      (!value.is_number_unsigned() || std::in_range<std::int64_t>(value.get<std::uint64_t>()));
  if (fits_long) {
    record["long_value"] = value;
  } else if (value.is_number_float()) {
    record["double_value"] = value;
  } else if (value.is_boolean()) {
    record["boolean_value"] = value;
  } else if (!value.is_null()) {
    record["string_value"] = value.is_string() ? value : Json(value.dump());
  }
}

// One that no table could hold stays a number, which makes it a bad value.
Json TimeOf(std::uint64_t millis) {
  return millis <= kLatestMillis ? Json(FormatMillis(static_cast<std::int64_t>(millis)))
                                 : Json(millis);
}

void AddMetric(const sparkplug::Metric& metric, const KnownMetric& known, Json& record) {
  const std::uint32_t type = metric.datatype() != 0 ? metric.datatype() : known.type;
  const std::string& name = metric.name().empty() ? known.name : metric.name();
  if (!name.empty()) record["metric"] = name;
  // Some senders hash names into aliases, so one may use all 64 bits.
  if (metric.has_alias()) record["alias"] = static_cast<std::int64_t>(metric.alias());
  if (type != 0)
    record["datatype"] = type < kTypeNames.size() ? kTypeNames.at(type) : std::to_string(type);
  if (metric.has_timestamp()) record["measured_at"] = TimeOf(metric.timestamp());
  if (metric.has_properties())
    record["metric_properties"] = PropertiesOf(metric.properties()).dump();
  record["is_historical"] = metric.is_historical();
  SetValue(ValueOf(metric, type), record);
}

Json RecordOf(const SparkplugTopic& topic) {
  static const std::vector<config::Column> columns = SparkplugColumns();
  Json record;
  for (const config::Column& column : columns) record[column.name] = nullptr;
  if (!topic.group.empty()) record["group_id"] = topic.group;
  if (!topic.device.empty()) record["device_id"] = topic.device;
  record["node_id"] = topic.node;
  record["message_type"] = topic.type;
  return record;
}

}  // namespace

std::vector<config::Column> SparkplugColumns() {
  return config::ParseColumnType(
             "struct<group_id: string, node_id: string, device_id: string, message_type: string, "
             "seq: bigint, "
             "metric: string, alias: bigint, datatype: string, measured_at: timestamp, long_value: "
             "bigint, "
             "double_value: double, boolean_value: boolean, string_value: string, is_historical: "
             "boolean, "
             "metric_properties: string>")
      ->type.children;
}

Result<std::string> SparkplugRecords(std::string_view topic, std::string_view body,
                                     std::span<const KnownMetric> known) try {
  const std::optional<SparkplugTopic> parsed = ParseSparkplugTopic(topic);
  if (!parsed)
    return Invalid(
        R"(its topic is not Sparkplug B's; subscribe to "spBv1.0/#" only, or route by topic)");
  Json common = RecordOf(*parsed);
  sparkplug::Payload payload;
  if (parsed->is_state()) common["string_value"] = body;
  if (!parsed->is_state()) RETURN_IF_ERROR(ParseSparkplugPayload(body, payload));
  if (payload.has_seq()) common["seq"] = payload.seq();
  if (payload.has_timestamp()) common["measured_at"] = TimeOf(payload.timestamp());
  if (payload.metrics().empty()) return "[" + common.dump() + "]";
  std::string records;
  std::size_t index = 0;
  for (const sparkplug::Metric& metric : payload.metrics()) {
    Json record = common;
    AddMetric(metric, index < known.size() ? known[index] : KnownMetric(), record);
    records.append(index++ == 0 ? "[" : ",").append(record.dump());
    if (records.size() > kMaxRecordsBytes)
      return Fail(Code::kInvalidArgument, "its metrics come to over {}",
                  FormatBytes(kMaxRecordsBytes));
  }
  return records + "]";
} catch (const Malformed& error) {
  return Fail(Code::kInvalidArgument, "the Sparkplug payload is malformed: {}", error.what());
} catch (const Json::type_error&) {
  return Invalid("the Sparkplug payload has text that is not UTF-8");
}

}  // namespace forebay::mqtt
