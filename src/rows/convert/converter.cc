#include "rows/convert/converter.h"

#include <algorithm>
#include <unordered_set>

#include "base/json_text.h"
#include "base/text.h"
#include "formats/nested_json.h"
#include "rows/convert/table_types.h"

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

void Converter::BeginRow(LocalTimes* local_times) {
  local_times_ = local_times;
  type_was_too_narrow_ = false;
  growth_ = {};
  drift_ = {};
  rescued_.Clear();
  seen_.clear();
  path_.clear();
  readers_in_use_ = 0;
  nested_text_bytes_ = 0;
}

void Converter::FreeScratch() {
  readers_.clear();
  rescued_.Clear();
  scratch_.Clear();
}

std::size_t Converter::Enter(std::string_view name) {
  const std::size_t before = path_.size();
  if (rescue_) path_.append(before == 0 ? "" : ".").append(name);
  return before;
}

std::size_t Converter::Enter(std::size_t index) {
  const std::size_t before = path_.size();
  if (rescue_) path_ += fmt::format("[{}]", index);
  return before;
}

void Converter::OnUnknown(const Value& member, std::span<const Value* const> taken) {
  const auto inside = std::ranges::lower_bound(taken, &member, std::less());
  if (inside == taken.end() || !std::less()(*inside, member.next())) {
    ++drift_.unknown;
    if (rescue_) rescued_.Add(path_, member);
    return;
  }
  if (*inside == &member) return;
  std::size_t index = 0;
  for (const Value* child = member.first_child(); child != member.next(); child = child->next()) {
    const std::size_t outer = member.kind == Form::kArray ? Enter(index++) : Enter(child->key);
    OnUnknown(*child, taken);
    Leave(outer);
  }
}

void Converter::OnUnknownRecord(const Value& record, std::span<const Value* const> taken) {
  const std::size_t outer = Enter("@");
  OnUnknown(record, taken);
  Leave(outer);
}

Result<std::size_t> Converter::Members(const Slot& row, std::size_t count, const Value& record,
                                       std::span<const Value* const> taken) {
  const std::size_t base = seen_.size();
  seen_.resize(base + count);
  const bool all_taken = std::ranges::binary_search(taken, &record, std::less());
  std::size_t index = 0;
  std::size_t matched = 0;
  for (const Value* member = record.first_child(); member != record.next();
       member = member->next()) {
    // Fields mostly come in the columns' order.
    if (index >= count || row.children[index].name != member->key) {
      const Slot* found = row.Find(member->key);
      if (found == nullptr || found >= row.children.data() + count) {
        const std::size_t outer = Enter(member->key);
        if (!all_taken) OnUnknown(*member, taken);
        Leave(outer);
        continue;
      }
      index = found - row.children.data();
    }
    if (seen_[base + index] != 0) return Refuse(row.children[index], "the event gives it twice");
    seen_[base + index] = 1;
    ++matched;
    RETURN_IF_ERROR(Present(row.children[index++], *member));
  }
  for (std::size_t i = 0; matched < count && i < count; ++i) {
    if (seen_[base + i] == 0) RETURN_IF_ERROR(Field(row.children[i], nullptr));
  }
  seen_.resize(base);
  return matched;
}

Status Converter::Field(const Slot& slot, const Value* value) {
  if (value != nullptr) return Present(slot, *value);
  ++drift_.missing;
  drift_.a_missing_column = &slot;
  return Column(slot, {});
}

Status Converter::Present(const Slot& slot, const Value& value) {
  const bool tolerant = rules_.on_bad_value == config::OnBadValue::kNull && slot.nullable;
  if (!tolerant && !rescue_) return Column(slot, value);
  const std::size_t outer = Enter(slot.name);
  const Drift drift_before = drift_;
  const std::size_t path_mark = path_.size();
  const std::size_t seen_mark = seen_.size();
  const auto readers_before = readers_in_use_;
  const std::size_t row_mark = writer_.Mark();
  const std::size_t rescued_mark = rescued_.Mark();
  if (Status written = Column(slot, value); !written.ok()) {
    if (!tolerant || written.code() == Code::kOutOfRange) return written;
    writer_.Undo(slot, row_mark);
    rescued_.Undo(rescued_mark);
    drift_ = drift_before;
    Leave(path_mark);
    seen_.resize(seen_mark);
    readers_in_use_ = readers_before;
    ++drift_.bad_values;
    if (rescue_) rescued_.Add(path_, value);
  }
  Leave(outer);
  return Ok();
}

Status Converter::Column(const Slot& slot, const Value& value) {
  RETURN_IF_ERROR(growth_.Watch(writer_, slot, value));
  if (!IsNull(slot, value)) return Write(slot, value);
  return slot.nullable ? Ok() : Refuse(slot, "it is NOT NULL, and the event has no value for it");
}

Status Converter::WriteItem(const Slot& slot, const Value& value) {
  if (!IsNull(slot, value) || !slot.nullable) return Column(slot, value);
  RETURN_IF_ERROR(growth_.Watch(writer_, slot, value));
  if (writer_.Null(slot)) return Ok();
  return Refuse(slot, R"(a null inside an array or map needs record_type = "json")");
}

Status Converter::Write(const Slot& slot, const Value& value) {
  if (slot.kind == Kind::kVariant) return WriteVariant(slot, value);
  if (slot.kind < Kind::kArray) {
    const Status status = WriteScalar(slot, value);
    if (status.ok()) return Ok();
    type_was_too_narrow_ |=
        slot.declared || (IsNumber(slot.kind) && ToDouble(Trim(value.text)).ok());
    return Refuse(slot, Message(status));
  }
  if (!Textual(value)) return WriteContainer(slot, value);
  RETURN_IF_ERROR(formats::CountNestedText(value.text, nested_text_bytes_));
  if (readers_in_use_ == readers_.size()) readers_.emplace_back();
  const Result<const Value*> inner = readers_[readers_in_use_++].Read(value.text);
  RETURN_IF_ERROR(inner.ok() ? WriteContainer(slot, **inner)
                             : Refuse(slot, Message(inner.status())));
  --readers_in_use_;
  return Ok();
}

Status Converter::WriteVariant(const Slot& slot, const Value& value) {
  const Value* content = &value;
  // Text that the config calls a string may hold JSON, which the table then gets as such.
  if (value.kind == Form::kField || (Textual(value) && slot.declared == Kind::kString)) {
    if (readers_in_use_ == readers_.size()) readers_.emplace_back();
    content = readers_[readers_in_use_].Read(value.text).value_or(&value);
  }
  if (slot.kind == Kind::kVariant) {
    const Result<bool> taken = writer_.Variant(slot, *content);
    if (!taken.ok()) return Refuse(slot, Message(taken.status()));
    if (*taken) return Ok();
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
    RETURN_IF_ERROR(Members(slot, slot.children.size(), value).status());
  } else if (slot.kind == Kind::kMap) {
    RETURN_IF_ERROR(WriteEntries(slot, value));
  } else {
    RETURN_IF_ERROR(WriteElements(slot, value));
  }
  writer_.End(slot);
  return Ok();
}

Status Converter::WriteElements(const Slot& array, const Value& value) {
  std::size_t index = 0;
  for (const Value* item = value.first_child(); item != value.next(); item = item->next()) {
    const std::size_t outer = Enter(index++);
    RETURN_IF_ERROR(WriteItem(array.children.front(), *item));
    Leave(outer);
  }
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
    const std::size_t outer = Enter(entry->key);
    RETURN_IF_ERROR(WriteItem(map.children.back(), *entry));
    Leave(outer);
    writer_.EndEntry();
  }
  return Ok();
}

TimeHints Converter::HintsFor(const Slot& slot) const {
  TimeHints hints{.date_order = rules_.date_order};
  if (rules_.epoch_units.empty()) return hints;
  auto unit = rules_.epoch_units.find(Lower(slot.path.substr(0, slot.path.find('.'))));
  if (unit == rules_.epoch_units.end()) unit = rules_.epoch_units.find("");
  if (unit != rules_.epoch_units.end()) hints.epoch_unit = unit->second;
  return hints;
}

Result<std::int64_t> Converter::ToTimestamp(const Slot& slot, std::string_view text) {
  ASSIGN_OR_RETURN(const WrittenTime time, ReadTime(text, HintsFor(slot)));
  if (time.offset_us) return time.local_us - *time.offset_us;
  if (local_times_ != nullptr) return local_times_->ToUtc(slot, time.local_us);
  if (rules_.zone) return rules_.zone->ToUtc(time.local_us);
  return Invalid(R"(it has no zone; say which is meant, as in time_zone = "UTC")");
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
  if (IsNumber(slot.kind))
    return Textual(value) ? WriteNumberInText(slot, value, text) : WriteNumber(slot, value, text);
  switch (slot.kind) {
    case Kind::kDate:
      return integer(ToDate(text, HintsFor(slot)));
    case Kind::kTimestamp:
      return integer(ToTimestamp(slot, text));
    case Kind::kTimestampNtz:
      return integer(ToLocalTimestamp(text, HintsFor(slot)));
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

Status Converter::WriteNumberInText(const Slot& slot, const Value& value, std::string_view text) {
  if (rules_.decimal_comma) {
    // It may separate thousands, and 1.234 would then be misread.
    if (text.find('.') != std::string_view::npos)
      return Invalid(R"(it has a point, and decimal_mark is ",")");
    return WriteNumber(slot, value, ReplaceAll(text, ",", "."));
  }
  Status written = WriteNumber(slot, value, text);
  if (written.ok() || text.find(',') == std::string_view::npos ||
      !ToDouble(ReplaceAll(text, ",", ".")).ok())
    return written;
  return Invalid(R"(it has a comma; if that marks decimals, set decimal_mark = ",")");
}

Status Converter::WriteNumber(const Slot& slot, const Value& value, std::string_view text) {
  if (slot.kind == Kind::kDouble && SurvivesADouble(value) && writer_.RealAsWritten(slot, text))
    return Ok();
  if (slot.kind == Kind::kDouble) {
    ASSIGN_OR_RETURN(const double number, ToDouble(text));
    writer_.Real(slot, number);
  } else if (slot.kind == Kind::kFloat) {
    ASSIGN_OR_RETURN(const float number, ToFloat(text));
    writer_.Real(slot, number);
  } else if (slot.kind == Kind::kDecimal) {
    ASSIGN_OR_RETURN(const std::string digits, ToDecimal(text, slot.precision, slot.scale));
    writer_.Text(slot, digits);
  } else {
    ASSIGN_OR_RETURN(const std::int64_t number, ToWhole(slot.kind, text));
    writer_.Integer(slot, number);
  }
  return Ok();
}

}  // namespace forebay::rows
