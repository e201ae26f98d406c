#include "sources/mqtt/sparkplug_records.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sources/mqtt/sparkplug.h"
#include "sources/mqtt/sparkplug.pb.h"
#include "sources/mqtt/sparkplug_values.h"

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

constexpr std::size_t kMaxRecordsBytes = 32 << 20;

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

// Writes the records of one message, as a JSON array.
class RecordWriter {
 public:
  RecordWriter(std::span<const KnownMetric> known, bool splits_templates)
      : known_(known), splits_templates_(splits_templates) {}

  // `record` has what the metric inherits from its message and from the templates around it.
  Status Add(const sparkplug::Metric& metric, Json record, const Json& inherited_quality) {
    const KnownMetric known = next_ < known_.size() ? known_[next_] : KnownMetric();
    ++next_;
    const std::string& name = metric.name().empty() ? known.name : metric.name();
    // Some senders hash names into aliases, so one may use all 64 bits.
    const Json alias =
        metric.has_alias() ? Json(static_cast<std::int64_t>(metric.alias())) : Json();
    path_.push_back(name.empty() ? alias : Json(name));
    if (metric.has_timestamp()) record["measured_at"] = TimeOf(metric.timestamp());
    record["is_historical"] = metric.is_historical() || record["is_historical"] == true;
    Json properties = metric.has_properties() ? PropertiesOf(metric.properties()) : Json();
    if (!inherited_quality.is_null()) properties.emplace("Quality", inherited_quality);
    const Json quality = properties.contains("Quality") ? properties["Quality"] : Json();

    const bool splits = splits_templates_ && HasMembersToSplit(metric);
    if (!splits || SaysMoreThanItsMembers(metric)) {
      const std::uint32_t type = metric.datatype() != 0 ? metric.datatype() : known.type;
      Json own = record;
      own["alias"] = alias;
      if (type != 0)
        own["datatype"] = type < kTypeNames.size() ? kTypeNames.at(type) : std::to_string(type);
      SetName(own, properties);
      if (!properties.is_null()) own["metric_properties"] = properties.dump();
      SetValue(splits ? HeadOf(metric.instance()) : ValueOf(metric, type), own);
      RETURN_IF_ERROR(Write(own));
    }
    if (splits) {
      for (const sparkplug::Metric& member : metric.instance().metrics())
        RETURN_IF_ERROR(Add(member, record, quality));
    }
    path_.pop_back();
    return Ok();
  }

  std::string Finish() && { return std::move(text_) + "]"; }

 private:
  static bool SaysMoreThanItsMembers(const sparkplug::Metric& metric) {
    const sparkplug::Template& instance = metric.instance();
    return metric.has_properties() || instance.has_template_ref() || instance.has_version() ||
           !instance.parameters().empty();
  }

  // A member of a template that has no name keeps its path among its properties.
  void SetName(Json& record, Json& properties) const {
    if (std::ranges::all_of(path_, &Json::is_string)) {
      record["metric"] = Join(Json(path_).get<std::vector<std::string>>(), "/");
    } else if (path_.size() > 1) {
      properties["unresolved_path"] = path_;
    }
  }

  Status Write(const Json& record) {
    text_.append(text_.empty() ? "[" : ",").append(record.dump());
    if (text_.size() <= kMaxRecordsBytes) return Ok();
    return Fail(Code::kInvalidArgument, "its metrics come to over {}",
                FormatBytes(kMaxRecordsBytes));
  }

  const std::span<const KnownMetric> known_;
  const bool splits_templates_;
  std::size_t next_ = 0;    // in known_
  std::vector<Json> path_;  // names, or aliases where those have none
  std::string text_;
};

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
                                     std::span<const KnownMetric> known,
                                     bool splits_templates) try {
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
  RecordWriter records(known, splits_templates);
  for (const sparkplug::Metric& metric : payload.metrics())
    RETURN_IF_ERROR(records.Add(metric, common, /*inherited_quality=*/Json()));
  return std::move(records).Finish();
} catch (const Malformed& error) {
  return Fail(Code::kInvalidArgument, "the Sparkplug payload is malformed: {}", error.what());
} catch (const Json::type_error&) {
  return Invalid("the Sparkplug payload has text that is not UTF-8");
}

}  // namespace forebay::mqtt
