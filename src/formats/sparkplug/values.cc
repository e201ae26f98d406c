#include "formats/sparkplug/values.h"

#include <cmath>
#include <map>

#include "base/clock.h"
#include "base/text.h"
#include "formats/sparkplug/payload.h"
#include "formats/sparkplug/sparkplug.pb.h"

namespace forebay::sparkplug {
namespace {

using Json = nlohmann::json;

// By their numbers in the specification.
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

constexpr std::size_t kMaxBooleans = 4 << 20;
constexpr std::uint64_t kLatestMillis = 253'402'300'799'999;

// Signed values travel in unsigned fields, and senders differ in how far they extend the sign.
Json IntegerJson(std::uint64_t bits, std::uint32_t type) {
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
  if (type == 0 && SignDependsOnType(value))
    return std::to_string(value.has_int_value() ? value.int_value() : value.long_value());
  if (value.has_int_value()) return IntegerJson(value.int_value(), type);
  if (value.has_long_value()) return IntegerJson(value.long_value(), type);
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
  if (bytes.size() < sizeof count + (std::size_t{count} + 7) / 8 || count > kMaxBooleans)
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

Json DataSetOf(const DataSet& table) {
  Json rows = Json::array();
  for (const Row& row : table.rows()) {
    Json& cells = rows.emplace_back(Json::array());
    for (int i = 0; i < row.cells_size(); ++i)
      cells.push_back(ScalarOf(row.cells(i), i < table.types_size() ? table.types(i) : 0));
  }
  return {{"columns", std::vector(table.columns().begin(), table.columns().end())},
          {"rows", std::move(rows)}};
}

Json SampleOf(const Metric& member) {
  Json sample = {{"value", ValueOf(member, member.datatype())},
                 {"is_historical", member.is_historical()}};
  if (member.has_timestamp()) sample["measured_at"] = TimeOf(member.timestamp());
  if (member.has_properties()) sample["properties"] = PropertiesOf(member.properties());
  return sample;
}

// A member that comes more than once has a list of its samples.
Json MembersOf(const Template& instance) {
  std::map<std::string, std::vector<const Metric*>> by_name;
  for (const Metric& member : instance.metrics())
    by_name[member.has_name() ? member.name() : std::to_string(member.alias())].push_back(&member);
  Json members = Json::object();
  for (const auto& [name, samples] : by_name) {
    if (samples.size() == 1) {
      members[name] = ValueOf(*samples.front(), samples.front()->datatype());
      continue;
    }
    for (const Metric* sample : samples) members[name].push_back(SampleOf(*sample));
  }
  return members;
}

}  // namespace

Json ValueOf(const Metric& metric, std::uint32_t type) {
  if (metric.is_null()) return nullptr;
  if (metric.has_bytes_value()) return BytesOf(metric.bytes_value(), type);
  if (metric.has_data_set()) return DataSetOf(metric.data_set());
  if (!metric.has_instance()) return ScalarOf(metric, type);
  Json value = HeadOf(metric.instance());
  value["metrics"] = MembersOf(metric.instance());
  return value;
}

Json HeadOf(const Template& instance) {
  Json head = {{"is_definition", instance.is_definition()}, {"parameters", Json::object()}};
  if (instance.has_template_ref()) head["template_ref"] = instance.template_ref();
  if (instance.has_version()) head["version"] = instance.version();
  for (const Parameter& parameter : instance.parameters())
    head["parameters"][parameter.name()] = ScalarOf(parameter, parameter.type());
  return head;
}

Json PropertiesOf(const PropertySet& set) {
  if (set.keys_size() != set.values_size())
    throw Malformed("its properties have more keys than values, or fewer");
  Json all = Json::object();
  for (int i = 0; i < set.keys_size(); ++i) {
    const Property& property = set.values(i);
    Json& value = all[set.keys(i)];
    if (property.is_null()) continue;
    value = property.has_set() ? PropertiesOf(property.set()) : ScalarOf(property, property.type());
    for (const PropertySet& inner : property.list().sets()) {
      if (!value.is_array()) value = Json::array();
      value.push_back(PropertiesOf(inner));
    }
  }
  return all;
}

Json TimeOf(std::uint64_t millis) {
  return millis <= kLatestMillis ? Json(FormatMillis(static_cast<std::int64_t>(millis)))
                                 : Json(millis);
}

}  // namespace forebay::sparkplug
