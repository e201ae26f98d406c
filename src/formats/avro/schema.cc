#include "formats/avro/schema.h"

#include <avro.h>
#include <algorithm>

#include "base/text.h"
#include "formats/avro/library_call.h"
#include "formats/json_reader.h"

namespace forebay::avro {
namespace {

using formats::Value;

Status NotASchema() { return Invalid("it is not an Avro schema"); }

const Value* MemberOf(const Value* object, std::string_view name) {
  if (object == nullptr) return nullptr;
  for (const Value* member = object->first_child(); member != object->next();
       member = member->next()) {
    if (member->key == name) return member;
  }
  return nullptr;
}

std::vector<const Value*> ItemsOf(const Value* array, std::size_t count) {
  std::vector<const Value*> items;
  if (array != nullptr) {
    for (const Value* item = array->first_child(); item != array->next(); item = item->next())
      items.push_back(item);
  }
  items.resize(count);
  return items;
}

void ReadLogicalType(const Value* json, Type& type) {
  using Logical = Type::Logical;
  const Value* member = MemberOf(json, "logicalType");
  if (member == nullptr) return;
  const std::string_view name = member->text;
  const std::size_t dash = name.rfind('-');
  const std::string_view unit = name.substr(dash + 1);
  const std::string_view family = name.substr(0, dash);
  if (name == "date") type.logical = Logical::kDate;
  if (name == "decimal") {
    const Value* scale = MemberOf(json, "scale");
    type.scale = scale == nullptr ? 0 : ParseNumber<int>(scale->text).value_or(-1);
    if (type.scale >= 0 && type.scale <= 100) type.logical = Logical::kDecimal;
  } else if (unit == "millis" || unit == "micros" || unit == "nanos") {
    type.scale = unit == "millis" ? 3 : 6 + (unit == "nanos" ? 3 : 0);
    if (family == "time") type.logical = Logical::kTimeOfDay;
    if (family == "timestamp") type.logical = Logical::kInstant;
    if (family == "local-timestamp") type.logical = Logical::kLocalTime;
  }
}

}  // namespace

Result<std::unique_ptr<Schema>> Schema::Parse(std::string_view json) {
  constexpr std::size_t kMaxBytes = 1 << 20;
  if (json.size() > kMaxBytes) return Invalid("it is over 1 MiB");
  // This also bounds how deep the library recurses.
  formats::JsonReader reader;
  ASSIGN_OR_RETURN(const Value* written, reader.Read(json));
  // The library copies a namespace for each type in it.
  constexpr std::size_t kLongestName = 255;
  if (std::any_of(written, written->next(), [](const Value& value) {
        return (value.key == "name" || value.key == "namespace") &&
               value.text.size() > kLongestName;
      }))
    return Invalid("it has a name of over 255 bytes");
  auto schema = std::make_unique<Schema>();
  const LibraryCall call(schema->arena_, 16 * kMaxBytes);
  avro_schema_t parsed = nullptr;
  if (avro_schema_from_json_length(json.data(), json.size(), &parsed) != 0 || parsed == nullptr)
    return NotASchema();
  RETURN_IF_ERROR(schema->Add(parsed, written).status());
  return schema;
}

Result<const Type*> Schema::Add(avro_obj_t* schema, const Value* json) {
  if (schema == nullptr) return NotASchema();
  if (is_avro_link(schema)) schema = avro_schema_link_target(schema);
  if (const auto known = named_.find(schema); known != named_.end()) return known->second;
  Type& type = types_.emplace_back(Type{schema});
  if (is_avro_named_type(schema)) named_[schema] = &type;
  ReadLogicalType(json, type);
  if (is_avro_fixed(schema) && avro_schema_fixed_size(schema) <= 0) return NotASchema();
  for (int i = 0; is_avro_enum(schema) && i < avro_schema_enum_number_of_symbols(schema); ++i)
    type.names.emplace_back(avro_schema_enum_get(schema, i));
  RETURN_IF_ERROR(AddChildren(type, json));
  return &type;
}

Status Schema::AddChildren(Type& type, const Value* json) {
  avro_schema_t schema = type.schema;
  std::vector<std::pair<avro_schema_t, const Value*>> children;
  if (is_avro_array(schema)) {
    children.emplace_back(avro_schema_array_items(schema), MemberOf(json, "items"));
  } else if (is_avro_map(schema)) {
    children.emplace_back(avro_schema_map_values(schema), MemberOf(json, "values"));
  } else if (is_avro_union(schema)) {
    for (const Value* branch : ItemsOf(json, avro_schema_union_size(schema)))
      children.emplace_back(avro_schema_union_branch(schema, static_cast<int>(children.size())),
                            branch);
  } else if (is_avro_record(schema)) {
    for (const Value* field : ItemsOf(MemberOf(json, "fields"), avro_schema_record_size(schema))) {
      const auto index = static_cast<int>(children.size());
      const char* name = avro_schema_record_field_name(schema, index);
      if (avro_schema_record_field_get_index(schema, name) != index) return NotASchema();
      type.names.emplace_back(name);
      children.emplace_back(avro_schema_record_field_get_by_index(schema, index),
                            MemberOf(field, "type"));
    }
  }
  for (const auto& [child, written] : children) {
    if (is_avro_union(schema) && is_avro_union(child)) return NotASchema();
    ASSIGN_OR_RETURN(const Type* added, Add(child, written));
    type.children.push_back(added);
  }
  return Ok();
}

}  // namespace forebay::avro
