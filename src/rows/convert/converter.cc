#include "rows/convert/converter.h"

#include <algorithm>
#include <functional>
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

// True for an element of markup that has attributes, and no element inside it.
bool HasOnlyAttributes(const Value& value) {
  return value.meaning == Value::Meaning::kElement && value.container() &&
         std::none_of(value.first_child(), value.next(), std::mem_fn(&Value::is_markup));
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
  taken_ = claimed_ = {};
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

void Converter::OnUnknown(const Value& member) {
  const auto inside = std::ranges::lower_bound(taken_, &member, std::less());
  if (inside == taken_.end() || !std::less()(*inside, member.next())) {
    const Value* held = taken_.empty() ? nullptr : json_->Known(&member);
    if (held != nullptr && held != &member) return OnUnknown(*held);
    if (!fixed_fields_) ++drift_.unknown;
    if (rescue_) rescued_.Add(path_, member);
    return;
  }
  if (*inside == &member) return;
  std::size_t index = 0;
  for (const Value* child = member.first_child(); child != member.next(); child = child->next()) {
    const std::size_t outer = member.kind == Form::kArray ? Enter(index++) : Enter(child->key);
    OnUnknown(*child);
    Leave(outer);
  }
}

void Converter::OnUnknown(std::string_view path, const Value& value) {
  const std::size_t outer = Enter(path);
  OnUnknown(value);
  Leave(outer);
}

const Slot* Converter::ColumnFor(const Slot& row, std::size_t count, std::size_t base,
                                 const Value& record, const Value& member) {
  const auto find = [&](const Value& named) {
    const Slot* found = row.Find(named.key);
    return found != nullptr && found < row.children.data() + count ? found : nullptr;
  };
  const auto seen = [&](const Slot* slot) -> Seen& {
    return seen_[base + (slot - row.children.data())];
  };
  const Slot* slot = find(member);
  if (slot == nullptr || slot->name == member.key) return slot;
  if (std::ranges::binary_search(claimed_, &member, std::less())) return nullptr;
  if (!seen(slot).named_exactly) {
    for (Seen& column : std::span(seen_).subspan(base, count)) column.named_exactly = false;
    for (const Value* other = record.first_child(); other != record.next(); other = other->next()) {
      if (const Slot* named = find(*other); named != nullptr && named->name == other->key)
        seen(named).named_exactly = true;
    }
  }
  return seen(slot).named_exactly == true ? nullptr : slot;
}

Result<std::size_t> Converter::Members(const Slot& row, std::size_t count, const Value& record) {
  const std::size_t base = seen_.size();
  seen_.resize(base + count);
  const bool all_taken =
      row.path.empty() && std::ranges::binary_search(taken_, &record, std::less());
  std::size_t index = 0;
  std::size_t matched = 0;
  for (const Value* member = record.first_child(); member != record.next();
       member = member->next()) {
    // Fields mostly come in the columns' order.
    if (index >= count || row.children[index].name != member->key) {
      const Slot* found = ColumnFor(row, count, base, record, *member);
      if (found == nullptr) {
        // A spare delimiter makes a field that has neither a name nor a value.
        if (!all_taken && (!member->key.empty() || member->kind != Form::kNull))
          OnUnknown(member->key, *member);
        continue;
      }
      index = found - row.children.data();
    }
    if (std::exchange(seen_[base + index].filled, true))
      return Refuse(row.children[index], "the event gives it twice");
    ++matched;
    RETURN_IF_ERROR(Present(row.children[index++], *member));
  }
  for (std::size_t i = 0; matched < count && i < count; ++i) {
    if (!seen_[base + i].filled) RETURN_IF_ERROR(Field(row.children[i], nullptr));
  }
  seen_.resize(base);
  return matched;
}

Status Converter::Flawed(const Slot& slot, std::string_view why) {
  if (rules_.on_bad_value != config::OnBadValue::kNull || !slot.nullable) return Refuse(slot, why);
  ++drift_.bad_values;
  return Ok();
}

Status Converter::Field(const Slot& slot, const Value* value, bool kept_as_text) {
  if (value != nullptr) return Present(slot, *value, kept_as_text);
  ++drift_.missing;
  drift_.a_missing_column = &slot;
  return Column(slot, {});
}

Status Converter::Present(const Slot& slot, const Value& value, bool kept_as_text) {
  const bool tolerant = rules_.on_bad_value == config::OnBadValue::kNull && slot.nullable;
  if (!tolerant && !rescue_) return BodyValue(slot, value);
  const std::size_t outer = Enter(slot.name);
  const Drift drift_before = drift_;
  const std::size_t path_mark = path_.size();
  const std::size_t seen_mark = seen_.size();
  const auto readers_before = readers_in_use_;
  const std::size_t row_mark = writer_.Mark();
  const std::size_t rescued_mark = rescued_.Mark();
  if (Status written = BodyValue(slot, value); !written.ok()) {
    if (!tolerant || written.code() == Code::kOutOfRange) return written;
    writer_.Undo(slot, row_mark);
    rescued_.Undo(rescued_mark);
    drift_ = drift_before;
    Leave(path_mark);
    seen_.resize(seen_mark);
    readers_in_use_ = readers_before;
    drift_.bad_values += kept_as_text ? 0 : 1;
    if (rescue_ && !kept_as_text) rescued_.Add(path_, value);
  }
  Leave(outer);
  return Ok();
}

Status Converter::Column(const Slot& slot, const Value& value) {
  RETURN_IF_ERROR(growth_.Watch(writer_, slot, value));
  if (!IsNull(slot, value)) return Write(slot, value);
  return slot.nullable ? Ok() : Refuse(slot, "it is NOT NULL, and the event has no value for it");
}

bool Converter::HasNoValue(const Slot& slot, const Value& value) {
  if (slot.kind < Kind::kVariant && HasOnlyAttributes(value)) {
    const Value* text = OwnTextOf(value);
    return text == nullptr || HasNoValue(slot, *text);
  }
  return IsNull(slot, value) || (!rules_.null_values.empty() &&
                                 RulesFor(slot).MeansNoReading(value, slot.kind == Kind::kString));
}

Status Converter::BodyValue(const Slot& slot, const Value& value) {
  if (value.meaning == Value::Meaning::kElement && (value.container() || slot.kind == Kind::kArray))
    return WriteElement(slot, value);
  if (!rules_.null_values.empty() && HasNoValue(slot, value)) return Column(slot, {});
  return Column(slot, value);
}

Status Converter::WriteElement(const Slot& slot, const Value& element) {
  if (slot.kind < Kind::kVariant && HasOnlyAttributes(element)) {
    const Value* text = OwnTextOf(element);
    for (const Value* child = element.first_child(); child != element.next(); ++child) {
      if (child != text) OnUnknown(child->key, *child);
    }
    return BodyValue(slot, text == nullptr ? Value() : *text);
  }
  if (HasNoValue(slot, element)) return Column(slot, {});
  if (slot.kind != Kind::kArray || formats::HoldsJson(element.text)) return Column(slot, element);
  writer_.Begin(slot);
  RETURN_IF_ERROR(WriteItem(slot.children.front(), element));
  writer_.End(slot);
  return Ok();
}

Status Converter::WriteItem(const Slot& slot, const Value& value) {
  if (!HasNoValue(slot, value) || !slot.nullable) return BodyValue(slot, value);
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

const ColumnRules& Converter::RulesFor(const Slot& slot) {
  if (slot.index >= rules_by_slot_.size()) rules_by_slot_.resize(slot.index + 1);
  std::optional<ColumnRules>& rules = rules_by_slot_[slot.index];
  return rules ? *rules : rules.emplace(rules_, slot.path.substr(0, slot.path.find('.')));
}

Status Converter::WriteBinary(const Slot& slot, const Value& value, std::string_view text) {
  if (rules_.hex_binary && value.meaning != Value::Meaning::kBase64) {
    if (!Textual(value)) return Invalid("it is not a string of hex digits");
    ASSIGN_OR_RETURN(const std::string bytes, FromHex(text));
    writer_.Bytes(slot, bytes);
    return Ok();
  }
  const auto bytes = Textual(value) ? FromBase64(text) : std::nullopt;
  if (!bytes) return Invalid("it is not base64; check binary_encoding");
  writer_.Bytes(slot, *bytes);
  return Ok();
}

Result<std::int64_t> Converter::ToTimestamp(const Slot& slot, std::string_view text,
                                            const TimeHints& hints) {
  ASSIGN_OR_RETURN(const WrittenTime time, ReadTime(text, hints));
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
      return integer(ToDate(text, RulesFor(slot).HintsFor(value)));
    case Kind::kTimestamp:
      return integer(ToTimestamp(slot, text, RulesFor(slot).HintsFor(value)));
    case Kind::kTimestampNtz:
      return integer(ToLocalTimestamp(text, RulesFor(slot).HintsFor(value)));
    case Kind::kBinary:
      return WriteBinary(slot, value, text);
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
  if (formats::IsJsonNumber(text))
    return WriteNumber(slot, {.kind = Form::kNumber, .text = text}, text);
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
