#include "emulator/proto_rows.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "emulator/encoding.h"

namespace forebay::emulator {
namespace {

namespace pb = google::protobuf;
using OrderedJson = nlohmann::ordered_json;
using Wire = pb::FieldDescriptor;

Status CheckMessage(const pb::Descriptor& message, const std::vector<Field>& columns);

bool SuitsItem(const Wire& wire, const Field& column) {
  static const std::map<std::string, Wire::Type> types = {
      {"tinyint", Wire::TYPE_INT32},  {"smallint", Wire::TYPE_INT32},
      {"int", Wire::TYPE_INT32},      {"date", Wire::TYPE_INT32},
      {"bigint", Wire::TYPE_INT64},   {"timestamp", Wire::TYPE_INT64},
      {"float", Wire::TYPE_FLOAT},    {"timestamp_ntz", Wire::TYPE_INT64},
      {"double", Wire::TYPE_DOUBLE},  {"boolean", Wire::TYPE_BOOL},
      {"string", Wire::TYPE_STRING},  {"variant", Wire::TYPE_STRING},
      {"decimal", Wire::TYPE_STRING}, {"binary", Wire::TYPE_BYTES},
      {"struct", Wire::TYPE_MESSAGE}};
  if (!types.contains(column.type) || types.at(column.type) != wire.type()) return false;
  return column.type != "struct" || CheckMessage(*wire.message_type(), column.children).ok();
}

bool Suits(const Wire& wire, const Field& column) {
  if (column.type == "map") {
    return wire.is_map() && SuitsItem(*wire.message_type()->map_key(), column.children[0]) &&
           SuitsItem(*wire.message_type()->map_value(), column.children[1]);
  }
  if (column.type == "array") return wire.is_repeated() && SuitsItem(wire, column.children[0]);
  return !wire.is_repeated() && SuitsItem(wire, column);
}

Status CheckMessage(const pb::Descriptor& message, const std::vector<Field>& columns) {
  for (int i = 0; i < message.field_count(); ++i) {
    const Wire& wire = *message.field(i);
    const auto column = std::ranges::find(columns, wire.name(), &Field::name);
    if (column == columns.end() || !Suits(wire, *column)) {
      return Fail(Code::kInvalidArgument, "field '{}' does not match the table's schema",
                  wire.name());
    }
  }
  return Ok();
}

OrderedJson ToJson(const pb::Message& message);

// Through its shortest text, so that a float reads as it would have been written in JSON.
template <typename Real>
OrderedJson RealJson(Real number) {
  return std::isfinite(number) ? OrderedJson(std::stod(fmt::format("{}", number))) : OrderedJson();
}

// `index` is -1 unless the field is repeated.
OrderedJson ToJson(const pb::Message& m, const Wire* wire, int index) {
  const pb::Reflection& r = *m.GetReflection();
  const bool one = index < 0;
  switch (wire->cpp_type()) {
    case Wire::CPPTYPE_INT32:
      return one ? r.GetInt32(m, wire) : r.GetRepeatedInt32(m, wire, index);
    case Wire::CPPTYPE_INT64:
      return one ? r.GetInt64(m, wire) : r.GetRepeatedInt64(m, wire, index);
    case Wire::CPPTYPE_FLOAT:
      return RealJson(one ? r.GetFloat(m, wire) : r.GetRepeatedFloat(m, wire, index));
    case Wire::CPPTYPE_DOUBLE:
      return RealJson(one ? r.GetDouble(m, wire) : r.GetRepeatedDouble(m, wire, index));
    case Wire::CPPTYPE_BOOL:
      return one ? r.GetBool(m, wire) : r.GetRepeatedBool(m, wire, index);
    case Wire::CPPTYPE_MESSAGE:
      return ToJson(one ? r.GetMessage(m, wire) : r.GetRepeatedMessage(m, wire, index));
    default:
      const std::string text = one ? r.GetString(m, wire) : r.GetRepeatedString(m, wire, index);
      return wire->type() == Wire::TYPE_BYTES ? EncodeBase64(text) : text;
  }
}

OrderedJson ToJson(const pb::Message& message) {
  std::vector<const Wire*> present;
  message.GetReflection()->ListFields(message, &present);
  OrderedJson object = OrderedJson::object();
  if (!message.GetReflection()->GetUnknownFields(message).empty()) object["(unknown field)"] = 0;
  for (const Wire* wire : present) {
    OrderedJson& member = object[wire->name()];
    if (!wire->is_repeated()) member = ToJson(message, wire, -1);
    for (int i = 0; wire->is_repeated() && i < message.GetReflection()->FieldSize(message, wire);
         ++i) {
      OrderedJson item = ToJson(message, wire, i);
      if (wire->is_map()) {
        const OrderedJson key = item["key"];
        member[key.is_string() ? key.get<std::string>() : key.dump()] = item["value"];
      } else {
        member.push_back(std::move(item));
      }
    }
  }
  return object;
}

bool NamesTypesInFull(const pb::DescriptorProto& message) {
  return std::ranges::all_of(message.nested_type(), &NamesTypesInFull) &&
         std::ranges::all_of(message.field(), [](const pb::FieldDescriptorProto& field) {
           return !field.has_type_name() || field.type_name().starts_with('.');
         });
}

struct Schema {
  pb::DescriptorPool pool;
  pb::DynamicMessageFactory factory;
  std::unique_ptr<pb::Message> message;
};

}  // namespace

Result<ProtoToJson> MakeProtoToJson(const std::vector<Field>& columns,
                                    const std::string& descriptor) {
  const auto schema = std::make_shared<Schema>();
  pb::FileDescriptorProto file;
  file.set_name("row.proto");
  const pb::FileDescriptor* built =
      file.add_message_type()->ParseFromString(descriptor) ? schema->pool.BuildFile(file) : nullptr;
  if (built == nullptr) return Fail(Code::kInvalidArgument, "the descriptor is not valid");
  if (!NamesTypesInFull(file.message_type(0)))
    return Fail(Code::kNotFound, "Proto not self-contained");
  RETURN_IF_ERROR(CheckMessage(*built->message_type(0), columns));
  schema->message.reset(schema->factory.GetPrototype(built->message_type(0))->New());
  return [schema](const std::string& record) -> Result<std::string> {
    if (!schema->message->ParsePartialFromString(record) || !schema->message->IsInitialized()) {
      return Fail(Code::kInvalidArgument, "malformed protobuf, or a missing required field");
    }
    try {
      return ToJson(*schema->message).dump();
    } catch (const OrderedJson::exception&) {
      return Fail(Code::kInvalidArgument, "a string is not UTF-8");
    }
  };
}

}  // namespace forebay::emulator
