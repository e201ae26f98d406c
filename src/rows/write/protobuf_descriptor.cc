#include <google/protobuf/descriptor.pb.h>

#include <cctype>

#include "rows/write/record_writer.h"

namespace forebay::rows {
namespace {

using Field = google::protobuf::FieldDescriptorProto;
using Kind = Slot::Kind;
using MessageType = google::protobuf::DescriptorProto;

Field::Type WireType(Kind kind) {
  switch (kind) {
    case Kind::kBoolean:
      return Field::TYPE_BOOL;
    case Kind::kTinyInt:
    case Kind::kSmallInt:
    case Kind::kInt:
    case Kind::kDate:
      return Field::TYPE_INT32;
    case Kind::kBigInt:
    case Kind::kTimestamp:
    case Kind::kTimestampNtz:
      return Field::TYPE_INT64;
    case Kind::kFloat:
      return Field::TYPE_FLOAT;
    case Kind::kDouble:
      return Field::TYPE_DOUBLE;
    case Kind::kBinary:
      return Field::TYPE_BYTES;
    default:
      return kind >= Kind::kArray ? Field::TYPE_MESSAGE : Field::TYPE_STRING;
  }
}

// Protobuf insists on this name for a map's entry.
std::string EntryName(const std::string& field) {
  std::string name;
  bool capital = true;
  for (const char c : field) {
    if (c != '_') name += capital ? static_cast<char>(std::toupper(c)) : c;
    capital = c == '_';
  }
  return name + "Entry";
}

// Zerobus takes only full names of types, such as ".Row.Struct1".
void AddFields(const Slot& parent, MessageType& message, const std::string& full_name);

// A map's entry may hold no type of its own, so `scope` is the nearest message that is a struct.
void SetType(Field& field, const Slot& item, const std::string& struct_name, MessageType& scope,
             const std::string& scope_name) {
  field.set_type(WireType(item.kind));
  if (item.kind != Kind::kStruct) return;
  field.set_type_name(scope_name + "." + struct_name);
  MessageType& nested = *scope.add_nested_type();
  nested.set_name(struct_name);
  AddFields(item, nested, field.type_name());
}

Field& AddField(MessageType& message, const std::string& name, int number, Field::Label label) {
  Field& field = *message.add_field();
  field.set_name(name);
  field.set_number(number);
  field.set_label(label);
  return field;
}

void AddFields(const Slot& parent, MessageType& message, const std::string& full_name) {
  for (const Slot& slot : parent.children) {
    Field::Label label = slot.nullable ? Field::LABEL_OPTIONAL : Field::LABEL_REQUIRED;
    if (slot.kind == Kind::kArray || slot.kind == Kind::kMap) label = Field::LABEL_REPEATED;
    Field& field = AddField(message, slot.name, slot.number, label);
    // Types and fields share one scope.
    std::string struct_name = fmt::format("Struct{}", slot.number);
    while (parent.Find(struct_name) != nullptr) struct_name += '_';
    if (slot.kind != Kind::kMap) {
      SetType(field, slot.kind == Kind::kArray ? slot.children[0] : slot, struct_name, message,
              full_name);
      continue;
    }
    MessageType& entry = *message.add_nested_type();
    entry.set_name(EntryName(slot.name));
    entry.mutable_options()->set_map_entry(true);
    field.set_type(Field::TYPE_MESSAGE);
    field.set_type_name(full_name + "." + entry.name());
    SetType(AddField(entry, "key", 1, Field::LABEL_OPTIONAL), slot.children[0], "", message,
            full_name);
    SetType(AddField(entry, "value", 2, Field::LABEL_OPTIONAL), slot.children[1], struct_name,
            message, full_name);
  }
}

}  // namespace

std::string DescribeProtobuf(const Slot& row) {
  MessageType message;
  message.set_name("Row");
  AddFields(row, message, ".Row");
  return message.SerializeAsString();
}

}  // namespace forebay::rows
