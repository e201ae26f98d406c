#include "formats/protobuf/message_decoder.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <array>
#include <span>

#include "formats/reader.h"

namespace forebay::formats {
namespace {

using Stream = google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;
using Field = MessageDecoder::Field;

Status NotAMessage() { return Fail(Code::kDataLoss, "it is not a message"); }

Stream StreamOver(std::string_view bytes) {
  return Stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                static_cast<int>(bytes.size()));
}

Wire::WireType WireTypeOf(const Field& field) {
  return Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field.type()));
}

bool ReadNumber(Stream& input, Wire::WireType type, std::uint64_t& number) {
  if (type == Wire::WIRETYPE_FIXED64) return input.ReadLittleEndian64(&number);
  if (type != Wire::WIRETYPE_FIXED32) return input.ReadVarint64(&number);
  std::uint32_t narrow = 0;
  const bool read = input.ReadLittleEndian32(&narrow);
  number = narrow;
  return read;
}

Status SetScalar(const Field& field, std::uint64_t bits, Value& value, ValueTree& tree) {
  const auto low = static_cast<std::uint32_t>(bits);
  const bool zigzag = field.type() == Field::TYPE_SINT32 || field.type() == Field::TYPE_SINT64;
  switch (field.cpp_type()) {
    case Field::CPPTYPE_ENUM:
      if (const auto* named = field.enum_type()->FindValueByNumber(static_cast<int>(low)))
        return tree.SetText(value, named->name());
      [[fallthrough]];
    case Field::CPPTYPE_INT32:
      tree.SetInteger(value, zigzag ? Wire::ZigZagDecode32(low) : static_cast<std::int32_t>(low));
      break;
    case Field::CPPTYPE_INT64:
      tree.SetInteger(value, zigzag ? Wire::ZigZagDecode64(bits) : static_cast<std::int64_t>(bits));
      break;
    case Field::CPPTYPE_DOUBLE:
      tree.SetReal(value, Wire::DecodeDouble(bits));
      break;
    case Field::CPPTYPE_FLOAT:
      tree.SetReal(value, Wire::DecodeFloat(low));
      break;
    case Field::CPPTYPE_BOOL:
      ValueTree::SetBoolean(value, bits != 0);
      break;
    default:
      tree.SetDigits(value, std::to_string(field.cpp_type() == Field::CPPTYPE_UINT32 ? low : bits));
      value.meaning = Value::Meaning::kInteger;
  }
  return Ok();
}

}  // namespace

Status MessageDecoder::Add(const Type& type, std::string_view bytes) {
  sent_.clear();
  ASSIGN_OR_RETURN(Value * document, tree_.Add(0, {}));
  Status added = SetMessage(type, bytes, *document, 0);
  Empty(sent_);
  return added;
}

Result<MessageDecoder::Run> MessageDecoder::Scan(const Type& type, std::string_view bytes) {
  const std::size_t first = sent_.size();
  Stream input = StreamOver(bytes);
  for (std::size_t start = 0; start < bytes.size(); start = input.CurrentPosition()) {
    if (sent_.size() == kMaxValues) return OverALimit();
    const std::uint32_t tag = input.ReadTag();
    const Wire::WireType wire_type = Wire::GetTagWireType(tag);
    const Field* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    Sent& sent = sent_.emplace_back();
    sent.index = field != nullptr ? field->index() : type.field_count();
    sent.has_bytes = wire_type == Wire::WIRETYPE_LENGTH_DELIMITED;
    // A group, which proto3 has dropped, is kept as an unknown field is.
    const bool is_group = wire_type == Wire::WIRETYPE_START_GROUP;
    sent.suits = field != nullptr && !is_group &&
                 (wire_type == WireTypeOf(*field) || (sent.has_bytes && field->is_packable()));
    if (Wire::GetTagFieldNumber(tag) == 0 || wire_type == Wire::WIRETYPE_END_GROUP ||
        wire_type > Wire::WIRETYPE_FIXED32 ||
        !(is_group ? Wire::SkipField(&input, tag) : ReadNumber(input, wire_type, sent.number)) ||
        (sent.has_bytes &&
         (sent.number > bytes.size() || !input.Skip(static_cast<int>(sent.number)))))
      return NotAMessage();
    sent.whole = bytes.substr(start, input.CurrentPosition() - start);
  }
  const auto own = std::span(sent_).subspan(first);
  if (!std::ranges::is_sorted(own, {}, &Sent::index))
    std::ranges::stable_sort(own, {}, &Sent::index);
  return Run{first, sent_.size()};
}

// Of a scalar the last counts, and the parts of a message are read as if they were joined.
std::optional<MessageDecoder::Sent> MessageDecoder::Merged(const Field& field, Run run) {
  std::optional<Sent> last;
  std::string joined;
  for (std::size_t at = run.first; at < run.end; ++at) {
    if (sent_[at].index != field.index() || !sent_[at].suits) continue;
    if (last && field.cpp_type() == Field::CPPTYPE_MESSAGE) joined += last->bytes();
    last = sent_[at];
  }
  if (!last || joined.empty()) return last;
  last->whole = tree_.Keep(joined.append(last->bytes()));
  last->number = joined.size();
  return last;
}

bool MessageDecoder::IsChosen(const Field& field, const Sent& sent, Run message) const {
  const auto* oneof = field.real_containing_oneof();
  for (std::size_t at = message.first; oneof != nullptr && at < message.end; ++at) {
    const Sent& other = sent_[at];
    if (other.suits && other.index != sent.index && other.whole.data() > sent.whole.data() &&
        field.containing_type()->field(other.index)->containing_oneof() == oneof)
      return false;
  }
  return true;
}

Status MessageDecoder::Set(const Field& field, const Sent& sent, Value& value, std::size_t depth) {
  if (field.cpp_type() == Field::CPPTYPE_MESSAGE)
    return SetMessage(*field.message_type(), sent.bytes(), value, depth);
  if (field.cpp_type() != Field::CPPTYPE_STRING) return SetScalar(field, sent.number, value, tree_);
  if (field.type() == Field::TYPE_STRING) return tree_.SetText(value, sent.bytes());
  tree_.SetBytes(value, sent.bytes());
  return Ok();
}

// A field that was not sent is zero.
Status MessageDecoder::SetToField(const Field& field, Run message, Value& value,
                                  std::size_t depth) {
  return Set(field, Merged(field, message).value_or(Sent()), value, depth);
}

Status MessageDecoder::SetMessage(const Type& type, std::string_view bytes, Value& value,
                                  std::size_t depth) {
  ASSIGN_OR_RETURN(const Run message, Scan(type, bytes));
  const auto all = std::span(sent_).subspan(message.first);
  const bool all_known = std::ranges::all_of(all, &Sent::suits);
  // Many bytes parse as a message of unknown fields, whose known ones would all be zero.
  if (depth == 0 && !all.empty() && std::ranges::none_of(all, &Sent::suits)) return NotAMessage();
  const Type::WellKnownType known =
      all_known ? type.well_known_type() : Type::WELLKNOWNTYPE_UNSPECIFIED;
  if (known == Type::WELLKNOWNTYPE_TIMESTAMP) {
    std::array<std::uint64_t, 2> parts{};
    for (const Sent& sent : all) parts.at(sent.index == 0 ? 0 : 1) = sent.number;
    tree_.SetTime(value, static_cast<std::int64_t>(parts[0]), static_cast<std::int32_t>(parts[1]));
  } else if (known >= Type::WELLKNOWNTYPE_DOUBLEVALUE && known <= Type::WELLKNOWNTYPE_BOOLVALUE &&
             type.field_count() == 1 && type.field(0)->message_type() == nullptr) {
    RETURN_IF_ERROR(SetToField(*type.field(0), message, value, depth));
  } else {
    value.kind = Value::Kind::kObject;
    RETURN_IF_ERROR(AddFields(type, message, depth + 1));
  }
  sent_.resize(message.first);
  return Ok();
}

Status MessageDecoder::AddFields(const Type& type, Run message, std::size_t depth) {
  Run own{message.first, message.first};
  for (int index = 0; index < type.field_count(); ++index) {
    for (own.first = own.end; own.end < message.end && sent_[own.end].index == index;) ++own.end;
    const Field& field = *type.field(index);
    RETURN_IF_ERROR(field.is_repeated() ? AddRepeated(field, own, depth)
                                        : AddSingle(field, own, message, depth));
  }
  for (std::size_t at = message.first; at < message.end; ++at) {
    if (!sent_[at].suits) RETURN_IF_ERROR(AddUnknown(sent_[at].whole, depth));
  }
  return Ok();
}

Status MessageDecoder::AddSingle(const Field& field, Run own, Run message, std::size_t depth) {
  ASSIGN_OR_RETURN(Value * value, tree_.Add(depth, field.name()));
  if (own.first == own.end) {
    if (field.is_required()) return NotAMessage();
    // In proto3 a zero is not sent, so a plain field that is absent is zero.
    return field.has_presence() ? Ok() : Set(field, {}, *value, depth);
  }
  const std::optional<Sent> sent = Merged(field, own);
  // One that came with another wire type is not zero, so it stays null.
  if (!sent || !IsChosen(field, sent_[own.end - 1], message)) return Ok();
  return Set(field, *sent, *value, depth);
}

Status MessageDecoder::AddRepeated(const Field& field, Run own, std::size_t depth) {
  ASSIGN_OR_RETURN(Value * list, tree_.Add(depth, field.name()));
  list->kind = field.is_map() ? Value::Kind::kObject : Value::Kind::kArray;
  for (std::size_t at = own.first; at < own.end; ++at) {
    const Sent sent = sent_[at];
    if (!sent.suits) continue;
    if (field.is_map()) {
      RETURN_IF_ERROR(AddEntry(*field.message_type(), sent.bytes(), depth + 1));
    } else if (sent.has_bytes && field.is_packable()) {
      RETURN_IF_ERROR(AddPacked(field, sent.bytes(), depth + 1));
    } else {
      ASSIGN_OR_RETURN(Value * item, tree_.Add(depth + 1, {}));
      RETURN_IF_ERROR(Set(field, sent, *item, depth + 1));
    }
  }
  return Ok();
}

Status MessageDecoder::AddPacked(const Field& field, std::string_view bytes, std::size_t depth) {
  for (Stream input = StreamOver(bytes); input.CurrentPosition() < std::ssize(bytes);) {
    std::uint64_t number = 0;
    if (!ReadNumber(input, WireTypeOf(field), number)) return NotAMessage();
    ASSIGN_OR_RETURN(Value * item, tree_.Add(depth, {}));
    RETURN_IF_ERROR(SetScalar(field, number, *item, tree_));
  }
  return Ok();
}

Status MessageDecoder::AddEntry(const Type& type, std::string_view bytes, std::size_t depth) {
  ASSIGN_OR_RETURN(const Run entry, Scan(type, bytes));
  if (!std::ranges::all_of(std::span(sent_).subspan(entry.first), &Sent::suits))
    return NotAMessage();
  Value key;
  RETURN_IF_ERROR(SetToField(*type.map_key(), entry, key, depth));
  ASSIGN_OR_RETURN(Value * value, tree_.Add(depth, key.text));
  RETURN_IF_ERROR(SetToField(*type.map_value(), entry, *value, depth));
  sent_.resize(entry.first);
  return Ok();
}

// Newer firmware may send fields that the descriptor lacks. They are named by their numbers. Only a
// descriptor says what their bits mean, so those are kept as they were sent.
Status MessageDecoder::AddUnknown(std::string_view whole, std::size_t depth) {
  const int number = Wire::GetTagFieldNumber(StreamOver(whole).ReadTag());
  ASSIGN_OR_RETURN(Value * value, tree_.Add(depth, tree_.Keep(fmt::format("#{}", number))));
  tree_.SetBytes(*value, whole);
  return Ok();
}

}  // namespace forebay::formats
