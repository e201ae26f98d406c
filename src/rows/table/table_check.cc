#include "rows/table/table_check.h"

#include <algorithm>

#include "base/text.h"
#include "rows/convert/table_types.h"

namespace forebay::rows {
namespace {

using config::Column;
using config::ColumnType;
using Kind = Slot::Kind;

bool IsTime(Kind kind) { return kind >= Kind::kDate && kind <= Kind::kTimestampNtz; }

bool IsSentAsInteger(Kind kind) {
  return IsTime(kind) || (kind >= Kind::kTinyInt && kind <= Kind::kBigInt);
}

// True if Zerobus would take a value as something else, such as days as microseconds. No rescue
// column catches that.
bool WouldBeMisread(const Slot& slot, const ColumnType& type) {
  if (slot.kind != type.kind) {
    return (IsTime(slot.kind) || IsTime(type.kind)) && IsSentAsInteger(slot.kind) &&
           IsSentAsInteger(type.kind);
  }
  if (slot.kind != Kind::kStruct)
    return !slot.children.empty() &&
           WouldBeMisread(slot.children.back(), type.children.back().type);
  return WouldMisreadAny(slot, type.children);
}

}  // namespace

bool WouldMisreadAny(const Slot& row, const std::vector<Column>& table) {
  return std::ranges::any_of(table, [&row](const Column& field) {
    const Slot* sent = row.Find(field.name);
    return sent != nullptr && WouldBeMisread(*sent, field.type);
  });
}

TableCheck::TableCheck(const Slot& row, const std::vector<Column>& table, RecordWriter& writer)
    : row_(row), writer_(writer) {
  AddFieldRules(row, table, std::ranges::any_of(table, &Column::rescue));
}

// A rescue column catches unknown fields, and bad values for columns that may be NULL.
void TableCheck::AddFieldRules(const Slot& parent, const std::vector<Column>& fields,
                               bool rescued) {
  std::vector<bool> in_table(parent.children.size());
  for (const Column& field : fields) {
    const Slot* slot = parent.Find(field.name);
    if (slot == nullptr) {
      if (!field.nullable)
        rules_[&parent].misfit = MustAlterTable(
            "the table's column {} is NOT NULL, and the rows lack it", Printable(field.name));
      continue;
    }
    in_table[slot - parent.children.data()] = true;
    if (field.rescue) {
      rules_[slot].misfit = MustAlterTable(
          "column {} is tagged zerobus-rescue, so only Zerobus may fill it", slot->path);
    } else if (!field.unsupported &&
               (!rescued || !field.nullable || WouldBeMisread(*slot, field.type))) {
      AddRules(*slot, field);
    }
    if (!field.nullable && slot->nullable) rules_[&parent].required_fields.push_back(slot);
  }
  for (std::size_t i = 0; i < in_table.size() && !rescued; ++i) {
    const Slot& slot = parent.children[i];
    if (!in_table[i])
      rules_[&slot].misfit = MustAlterTable("the table lacks the column {}", slot.path);
  }
}

void TableCheck::AddRules(const Slot& slot, const Column& column) {
  const ColumnType& type = column.type;
  if (!column.nullable && slot.nullable) rules_[&slot].not_null = true;
  if (slot.kind != type.kind && (type.kind != Kind::kString || !Converts(slot.kind, type.kind))) {
    rules_[&slot].misfit =
        MustAlterTable("column {} is {} in the table, which the rows do not suit", slot.path,
                       config::SqlType({.type = type}));
  } else if (slot.kind == Kind::kStruct) {
    AddFieldRules(slot, type.children, /*rescued=*/false);
  } else if (!slot.children.empty()) {
    AddRules(slot.children.back(), type.children.back());
  }
}

void TableCheck::OnValue(const Slot& slot) {
  const auto found = rules_.find(&slot);
  if (found == rules_.end()) return;
  const Rule& rule = found->second;
  if (!rule.misfit.ok()) verdict_ = rule.misfit;
  if (rule.not_null && !slot.name.empty()) written_.push_back(&slot);
}

void TableCheck::CheckRequiredFields(const Slot& parent) {
  const auto found = rules_.find(&parent);
  if (found == rules_.end()) return;
  for (const Slot* field : found->second.required_fields) {
    if (std::erase(written_, field) > 0) continue;
    verdict_.Update(Fail(
        Code::kInvalidArgument,
        "column {}: it is NOT NULL in the table, and the event has no value for it", field->path));
  }
}

void TableCheck::BeginRecord(Buffer& out) {
  verdict_ = Ok();
  written_.clear();
  OnValue(row_);
  writer_.BeginRecord(out);
}

void TableCheck::EndRecord() {
  CheckRequiredFields(row_);
  writer_.EndRecord();
}

void TableCheck::Undo(const Slot& slot, std::size_t mark) {
  std::erase(written_, &slot);
  writer_.Undo(slot, mark);
}

void TableCheck::Text(const Slot& slot, std::string_view text) {
  OnValue(slot);
  writer_.Text(slot, text);
}

void TableCheck::Bytes(const Slot& slot, std::string_view bytes) {
  OnValue(slot);
  writer_.Bytes(slot, bytes);
}

void TableCheck::Integer(const Slot& slot, std::int64_t number) {
  OnValue(slot);
  writer_.Integer(slot, number);
}

void TableCheck::Real(const Slot& slot, double number) {
  OnValue(slot);
  writer_.Real(slot, number);
}

bool TableCheck::RealAsWritten(const Slot& slot, std::string_view digits) {
  if (!writer_.RealAsWritten(slot, digits)) return false;
  OnValue(slot);
  return true;
}

bool TableCheck::Null(const Slot& slot) {
  if (const auto found = rules_.find(&slot); found != rules_.end() && found->second.not_null) {
    verdict_.Update(
        Fail(Code::kInvalidArgument, "column {}: the table allows no NULL inside it", slot.path));
  }
  return writer_.Null(slot);
}

void TableCheck::Begin(const Slot& slot) {
  OnValue(slot);
  writer_.Begin(slot);
}

void TableCheck::End(const Slot& slot) {
  CheckRequiredFields(slot);
  writer_.End(slot);
}

void TableCheck::BeginEntry(const Slot& map, std::string_view key, std::int64_t key_number) {
  writer_.BeginEntry(map, key, key_number);
}

void TableCheck::EndEntry() { writer_.EndEntry(); }

}  // namespace forebay::rows
