#include "formats/sparkplug/format.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "formats/kept_values.h"
#include "formats/reader.h"
#include "formats/sparkplug/payload.h"
#include "formats/sparkplug/sparkplug.pb.h"
#include "formats/sparkplug/values.h"

namespace forebay::sparkplug {
namespace {

using Json = nlohmann::json;
using formats::Value;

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

// Of the records' text. A long name is repeated for each member of its template.
constexpr std::size_t kMaxTextBytes = 32 << 20;

// Where each column is in a record, after the object that holds them.
enum Member : std::uint8_t {
  kAlias = 1,
  kBooleanValue,
  kDatatype,
  kDeviceId,
  kDoubleValue,
  kGroupId,
  kIsHistorical,
  kLongValue,
  kMeasuredAt,
  kMessageType,
  kMetric,
  kMetricProperties,
  kNodeId,
  kSeq,
  kStringValue,
};
constexpr std::array<std::string_view, kStringValue> kMemberNames = {
    "alias",    "boolean_value",     "datatype",   "device_id",   "double_value",
    "group_id", "is_historical",     "long_value", "measured_at", "message_type",
    "metric",   "metric_properties", "node_id",    "seq",         "string_value"};
using Record = std::array<Value, 1 + kStringValue>;

struct NotText {};

// Many senders repeat the template's name in each data message, though the birth has given it.
bool SaysMoreThanItsMembers(const Metric& metric, bool in_birth) {
  const Template& instance = metric.instance();
  return metric.has_properties() || (in_birth && instance.has_template_ref()) ||
         instance.has_version() || !instance.parameters().empty();
}

// The column that takes a metric's value.
Member ColumnFor(const Json& value) {
  const bool fits_long =
      value.is_number_integer() &&
      (!value.is_number_unsigned() || std::in_range<std::int64_t>(value.get<std::uint64_t>()));
  if (fits_long) return kLongValue;
  if (value.is_number_float()) return kDoubleValue;
  return value.is_boolean() ? kBooleanValue : kStringValue;
}

class Metrics final : public formats::Reader {
 public:
  Status Read(std::string_view body, const formats::Hints& hints) override {
    formats::Empty(records_);
    kept_.Clear();
    path_.clear();
    next_declared_ = 0;
    try {
      return ReadMessage(body, hints);
    } catch (const Malformed& error) {
      return Fail(Code::kInvalidArgument, "the Sparkplug payload is malformed: {}", error.what());
    } catch (const Json::type_error&) {
      return HasBadText();
    } catch (const NotText&) {
      return HasBadText();
    }
  }

  std::size_t size() const override { return records_.size(); }
  Result<const Value*> Get(std::size_t document) override { return records_[document]; }
  std::size_t values() const override { return records_.size() * Record().size(); }
  std::size_t bytes() const override { return kept_.bytes() + formats::BytesOf(records_); }

 private:
  static Status HasBadText() { return Invalid("the Sparkplug payload has text that is not UTF-8"); }

  Status ReadMessage(std::string_view body, const formats::Hints& hints) {
    const std::optional<SparkplugTopic> topic = ParseSparkplugTopic(hints.topic);
    if (!topic)
      return Invalid(
          R"(its topic is not Sparkplug B's; subscribe to "spBv1.0/#" only, or route by topic)");
    Record common{Value{.kind = Value::Kind::kObject, .inside = kMemberNames.size()}};
    for (std::size_t i = 0; i < kMemberNames.size(); ++i) common.at(i + 1).key = kMemberNames.at(i);
    if (!topic->group.empty()) SetText(common[kGroupId], topic->group);
    if (!topic->device.empty()) SetText(common[kDeviceId], topic->device);
    SetText(common[kNodeId], topic->node);
    SetText(common[kMessageType], topic->type);
    Payload payload;
    if (topic->is_state()) SetText(common[kStringValue], body);
    if (!topic->is_state()) RETURN_IF_ERROR(ParseSparkplugPayload(body, payload));
    if (payload.has_seq()) Set(common[kSeq], payload.seq());
    SetTime(common[kMeasuredAt], payload.timestamp());
    if (payload.metrics().empty()) return Keep(common);
    for (const Metric& metric : payload.metrics())
      RETURN_IF_ERROR(Add(metric, common, /*inherited_quality=*/Json(), hints));
    return Ok();
  }

  // `record` has what the metric inherits from its message and from the templates around it.
  Status Add(const Metric& metric, Record record, const Json& inherited_quality,
             const formats::Hints& hints) {
    const std::size_t index = next_declared_++;
    const auto declared =
        index < hints.fields.size() ? hints.fields[index] : formats::Hints::Declared();
    const std::string_view name = metric.name().empty() ? declared.name : metric.name();
    // Some senders hash names into aliases, so one may use all 64 bits.
    const Json alias =
        metric.has_alias() ? Json(static_cast<std::int64_t>(metric.alias())) : Json();
    path_.push_back(name.empty() ? alias : Json(name));
    SetTime(record[kMeasuredAt], metric.timestamp());
    Set(record[kIsHistorical], metric.is_historical() || record[kIsHistorical].text == "true");
    Json properties = metric.has_properties() ? PropertiesOf(metric.properties()) : Json();
    if (!inherited_quality.is_null()) properties.emplace("Quality", inherited_quality);
    const Json quality = properties.contains("Quality") ? properties["Quality"] : Json();

    const bool splits = hints.splits_nested && HasMembersToSplit(metric);
    if (!splits || SaysMoreThanItsMembers(metric, record[kMessageType].text.ends_with("BIRTH"))) {
      const std::uint32_t type = metric.datatype() != 0 ? metric.datatype() : declared.type;
      Record own = record;
      Set(own[kAlias], alias);
      if (type != 0)
        SetText(own[kDatatype],
                type < kTypeNames.size() ? kTypeNames.at(type) : std::to_string(type));
      SetName(own, properties);
      if (!properties.is_null()) SetText(own[kMetricProperties], properties.dump());
      const Json value = splits ? HeadOf(metric.instance()) : ValueOf(metric, type);
      const Member column = ColumnFor(value);
      const bool as_text = column == kStringValue && !value.is_null() && !value.is_string();
      as_text ? SetText(own[column], value.dump()) : Set(own[column], value);
      RETURN_IF_ERROR(Keep(own));
    }
    if (splits) {
      for (const Metric& member : metric.instance().metrics())
        RETURN_IF_ERROR(Add(member, record, quality, hints));
    }
    path_.pop_back();
    return Ok();
  }

  // A member of a template that has no name keeps its path among its properties.
  void SetName(Record& record, Json& properties) {
    if (std::ranges::all_of(path_, &Json::is_string)) {
      SetText(record[kMetric], Join(Json(path_).get<std::vector<std::string>>(), "/"));
    } else if (path_.size() > 1) {
      properties["unresolved_path"] = path_;
    }
  }

  // Senders write 0 for no time, and some count in another unit than the specification's.
  void SetTime(Value& member, std::uint64_t count) {
    constexpr std::uint64_t kSurelyMillisFrom = 100'000'000'000;  // 1973
    if (count == 0) return;
    Set(member, count >= kSurelyMillisFrom ? TimeOf(count) : Json(count));
    const bool is_count = member.kind == Value::Kind::kNumber;
    member.meaning = is_count ? Value::Meaning::kMillis : Value::Meaning::kNone;
  }

  void SetText(Value& member, std::string_view text) {
    if (!IsUtf8(text)) throw NotText();
    member.kind = Value::Kind::kString;
    member.text = kept_.Copy(text);
  }

  void Set(Value& member, const Json& scalar) {
    if (scalar.is_string()) {
      SetText(member, scalar.get_ref<const std::string&>());
    } else if (scalar.is_boolean()) {
      member.kind = Value::Kind::kBoolean;
      member.text = scalar.get<bool>() ? "true" : "false";
    } else if (scalar.is_number()) {
      member.kind = Value::Kind::kNumber;
      member.text = kept_.Copy(scalar.dump());
    }
  }

  Status Keep(const Record& record) {
    records_.push_back(kept_.Copy(record.front()));
    if (values() > formats::kMaxValues)
      return Fail(Code::kInvalidArgument, "its metrics have over {} values", formats::kMaxValues);
    if (kept_.bytes() - values() * sizeof(Value) <= kMaxTextBytes) return Ok();
    return Fail(Code::kInvalidArgument, "its metrics come to over {}", FormatBytes(kMaxTextBytes));
  }

  formats::KeptValues kept_;
  std::vector<const Value*> records_;
  std::size_t next_declared_ = 0;
  std::vector<Json> path_;  // names, or aliases where those have none
};

Result<config::FormatOptions> Recognise(const config::FormatOptions* /*configured*/,
                                        const std::vector<formats::Sampled>& sample) {
  const auto suits = [](const auto& event) { return ParseSparkplugTopic(event.topic).has_value(); };
  if (std::ranges::all_of(sample, suits)) return config::FormatOptions();
  if (std::ranges::none_of(sample, suits)) return formats::OtherFormat();
  return Invalid(R"(some of its events are Sparkplug B; give "spBv1.0/#" a source of its own)");
}

}  // namespace

config::Format Format() {
  const Result<config::Column> row = config::ParseColumnType(
      "struct<group_id: string, node_id: string, device_id: string, message_type: string, "
      "seq: bigint, metric: string, alias: bigint, datatype: string, measured_at: timestamp, "
      "long_value: bigint, double_value: double, boolean_value: boolean, string_value: string, "
      "is_historical: boolean, metric_properties: string>");
  return {
      .name = "sparkplug",
      .stored_as = "3",
      .needs_column = "topic",
      .columns = row->type.children,
      .choices = {{"message_type",
                   {"NBIRTH", "DBIRTH", "NDATA", "DDATA", "NDEATH", "DDEATH", "NCMD", "DCMD",
                    "STATE"}}},
      .series = {.key = {"group_id", "node_id", "device_id", "metric"},
                 .values = {"long_value", "double_value", "boolean_value", "string_value"},
                 .time = "measured_at",
                 .qualities = {"message_type", "is_historical", "metric_properties"},
                 .window_key = {"alias", "message_type", "metric_properties"},
                 .type = "message_type",
                 .plain_types = {"NDATA", "DDATA"}},
      .make_reader = [](const config::FormatOptions& /*options*/,
                        const config::FieldNames& /*names*/) -> std::unique_ptr<formats::Reader> {
        return std::make_unique<Metrics>();
      },
      .recognise = &Recognise};
}

}  // namespace forebay::sparkplug
