#include "rows/converter.h"

#include <unordered_set>

#include "base/json_text.h"
#include "base/text.h"

namespace forebay::rows {
namespace {

using Kind = Slot::Kind;
using Form = Value::Kind;

Status Refuse(const Slot& slot, std::string_view why) {
  return Fail(Code::kInvalidArgument, "column {}{}: {}", slot.path,
              slot.sql_type.empty() ? "" : " (" + slot.sql_type + ")", why);
}

bool Textual(const Value& value) {
  return value.kind == Form::kString || value.kind == Form::kField;
}

// Producers write an empty string for "no value", where the type has no empty value of its own.
bool IsNull(const Slot& slot, const Value& value) {
  if (value.kind == Form::kNull) return true;
  return Textual(value) && slot.kind != Kind::kString && slot.kind != Kind::kBinary &&
         slot.kind != Kind::kVariant && Trim(value.text).empty();
}

// A double holds any fifteen digits exactly, so such a number needs no conversion.
bool SurvivesADouble(const Value& value) {
  return value.kind == Form::kNumber &&
         value.text.size() <= std::numeric_limits<double>::digits10 &&
         std::ranges::none_of(value.text, [](char c) { return c == 'e' || c == 'E'; });
}

// For booleans and the integer types.
Result<std::int64_t> ToWhole(Kind kind, std::string_view text) {
  if (kind == Kind::kBoolean) return ToBoolean(text);
  return ToInteger(text, 8 << (static_cast<int>(kind) - static_cast<int>(Kind::kTinyInt)));
}

}  // namespace

void Converter::BeginRow() {
  drift_ = {};
  rescued_.Clear();
  seen_.clear();
  readers_in_use_ = 0;
}

std::string_view Converter::FinishRescued() {
  rescued_.Append('}');
  return rescued_.view();
}

void Converter::OnUnknown(const Slot& parent, const Value& member) {
  ++drift_.unknown;
  if (!rescue_) return;
  rescued_.Append(rescued_.size() == 0 ? '{' : ',');
  AppendJsonString(
      parent.path.empty() ? member.key : std::string_view(parent.path + "." += member.key),
      rescued_);
  rescued_.Append(':');
  AppendJson(member, rescued_);
}

Status Converter::Members(const Slot& row, std::size_t count, const Value& object) {
  const std::size_t base = seen_.size();
  seen_.resize(base + count);
  std::size_t index = 0;
  for (const Value* member = object.first_child(); member != object.next();
       member = member->next()) {
    // Fields mostly come in the columns' order.
    if (index >= count || row.children[index].name != member->key) {
      const Slot* found = row.Find(member->key);
      if (found == nullptr || found >= row.children.data() + count) {
        OnUnknown(row, *member);
        continue;
      }
      index = found - row.children.data();
    }
    if (seen_[base + index] != 0) return Refuse(row.children[index], "the event gives it twice");
    seen_[base + index] = 1;
    RETURN_IF_ERROR(Column(row.children[index++], *member));
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (seen_[base + i] != 0) continue;
    RETURN_IF_ERROR(Column(row.children[i], {}));
    ++drift_.missing;
    drift_.a_missing_column = &row.children[i];
  }
  seen_.resize(base);
  return Ok();
}

Status Converter::Column(const Slot& slot, const Value& value) {
  if (!IsNull(slot, value)) return Write(slot, value);
  return slot.nullable ? Ok() : Refuse(slot, "it is NOT NULL, and the event has no value for it");
}

Status Converter::WriteItem(const Slot& slot, const Value& value) {
  if (!IsNull(slot, value) || !slot.nullable) return Column(slot, value);
  if (writer_.Null(slot)) return Ok();
  return Refuse(slot, R"(a null inside an array or map needs record_type = "json")");
}

Status Converter::Write(const Slot& slot, const Value& value) {
  if (slot.kind == Kind::kVariant) return WriteVariant(slot, value);
  if (slot.kind < Kind::kArray) {
    const Status status = WriteScalar(slot, value);
    return status.ok() ? status : Refuse(slot, Message(status));
  }
  if (!Textual(value)) return WriteContainer(slot, value);
  if (readers_in_use_ == readers_.size()) readers_.emplace_back();
  const Result<const Value*> inner = readers_[readers_in_use_++].Read(value.text);
  RETURN_IF_ERROR(inner.ok() ? WriteContainer(slot, **inner)
                             : Refuse(slot, Message(inner.status())));
  --readers_in_use_;
  return Ok();
}

Status Converter::WriteVariant(const Slot& slot, const Value& value) {
  const Value* content = &value;
  if (value.kind == Form::kField) {
    if (readers_in_use_ == readers_.size()) readers_.emplace_back();
    content = readers_[readers_in_use_].Read(value.text).value_or(&value);
  }
  scratch_.Clear();
  AppendJson(*content, scratch_);
  writer_.Text(slot, scratch_.view());
  return Ok();
}

Status Converter::WriteContainer(const Slot& slot, const Value& value) {
  if (value.kind != (slot.kind == Kind::kArray ? Form::kArray : Form::kObject)) {
    return Refuse(slot, slot.kind == Kind::kArray ? "it is not an array" : "it is not an object");
  }
  writer_.Begin(slot);
  if (slot.kind == Kind::kStruct) {
    RETURN_IF_ERROR(Members(slot, slot.children.size(), value));
  } else if (slot.kind == Kind::kMap) {
    RETURN_IF_ERROR(WriteEntries(slot, value));
  } else {
    for (const Value* item = value.first_child(); item != value.next(); item = item->next()) {
      RETURN_IF_ERROR(WriteItem(slot.children.front(), *item));
    }
  }
  writer_.End(slot);
  return Ok();
}

Status Converter::WriteEntries(const Slot& map, const Value& object) {
  const Slot& key_slot = map.children.front();
  std::unordered_set<std::string> keys;
  for (const Value* entry = object.first_child(); entry != object.next(); entry = entry->next()) {
    std::string key(entry->key);
    std::int64_t number = 0;
    if (key_slot.kind != Kind::kString) {
      const Result<std::int64_t> whole = ToWhole(key_slot.kind, Trim(key));
      if (!whole.ok()) return Refuse(key_slot, "a key: " + Message(whole.status()));
      number = *whole;
      key =
          key_slot.kind == Kind::kBoolean ? fmt::format("{}", number != 0) : std::to_string(number);
    }
    writer_.BeginEntry(map, key, number);
    if (!keys.insert(std::move(key)).second) return Refuse(map, "the event gives a key twice");
    RETURN_IF_ERROR(WriteItem(map.children.back(), *entry));
    writer_.EndEntry();
  }
  return Ok();
}

TimeHints Converter::HintsFor(const Slot& slot) const {
  TimeHints hints{.zone = rules_.zone ? &*rules_.zone : nullptr};
  if (rules_.epoch_units.empty()) return hints;
  auto unit = rules_.epoch_units.find(Lower(slot.path.substr(0, slot.path.find('.'))));
  if (unit == rules_.epoch_units.end()) unit = rules_.epoch_units.find("");
  if (unit != rules_.epoch_units.end()) hints.epoch_unit = unit->second;
  return hints;
}

Status Converter::WriteScalar(const Slot& slot, const Value& value) {
  if (slot.kind == Kind::kString) {
    if (value.container()) return WriteVariant(slot, value);
    writer_.Text(slot, value.text);
    return Ok();
  }
  if (value.container()) return Fail(Code::kInvalidArgument, "it is an array or an object");
  const std::string_view text = Textual(value) ? Trim(value.text) : value.text;
  const auto integer = [&](const Result<std::int64_t>& number) {
    if (number.ok()) writer_.Integer(slot, *number);
    return number.status();
  };
  const auto real = [&](const auto& number) {
    if (number.ok()) writer_.Real(slot, *number);
    return number.status();
  };
  switch (slot.kind) {
    case Kind::kFloat:
      return real(ToFloat(text));
    case Kind::kDouble:
      if (SurvivesADouble(value) && writer_.RealAsWritten(slot, text)) return Ok();
      return real(ToDouble(text));
    case Kind::kDate:
      return integer(ToDate(text, HintsFor(slot)));
    case Kind::kTimestamp:
      return integer(ToTimestamp(text, HintsFor(slot)));
    case Kind::kTimestampNtz:
      return integer(ToLocalTimestamp(text, HintsFor(slot)));
    case Kind::kDecimal: {
      ASSIGN_OR_RETURN(const std::string digits, ToDecimal(text, slot.precision, slot.scale));
      writer_.Text(slot, digits);
      return Ok();
    }
    case Kind::kBinary: {
      const auto bytes = Textual(value) ? FromBase64(text) : std::nullopt;
      if (!bytes) return Fail(Code::kInvalidArgument, "it is not base64");
      writer_.Bytes(slot, *bytes);
      return Ok();
    }
    default:
      return integer(ToWhole(slot.kind, text));
  }
}

}  // namespace forebay::rows
