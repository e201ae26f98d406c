#include "rows/table_check.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace forebay::rows {
namespace {

using config::Column;
using config::ColumnType;
using Kind = Slot::Kind;

bool IsInteger(Kind kind) { return kind >= Kind::kTinyInt && kind <= Kind::kBigInt; }
bool IsNumber(Kind kind) { return kind >= Kind::kTinyInt && kind <= Kind::kDouble; }

// True if Zerobus refuses every value of the first kind in a column of the second.
bool NeverSuits(Kind sent, Kind wanted) {
  const auto object = [](Kind kind) { return kind == Kind::kMap || kind == Kind::kStruct; };
  return (sent == Kind::kArray) != (wanted == Kind::kArray) || object(sent) != object(wanted) ||
         (IsNumber(sent) && wanted == Kind::kString);
}

std::optional<double> NumberIn(std::string_view text) {
  double number = 0;
  return absl::SimpleAtod({text.data(), text.size()}, &number) ? std::optional(number)
                                                               : std::nullopt;
}

template <typename... Args>
Status Misfit(fmt::format_string<Args...> format, Args&&... args) {
  return Fail(Code::kFailedPrecondition, "{}; `forebay check` prints the fix",
              fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace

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
        rules_[&parent].misfit = Misfit("the table's column {} is NOT NULL, and the rows lack it",
                                        Printable(field.name));
      continue;
    }
    in_table[slot - parent.children.data()] = true;
    if (!field.unsupported && (!rescued || !field.nullable)) AddRules(*slot, field);
    if (!field.nullable && slot->nullable) rules_[&parent].required_fields.push_back(slot);
  }
  for (std::size_t i = 0; i < in_table.size() && !rescued; ++i) {
    const Slot& slot = parent.children[i];
    if (!in_table[i]) rules_[&slot].misfit = Misfit("the table lacks the column {}", slot.path);
  }
}

void TableCheck::AddRules(const Slot& slot, const Column& column) {
  const ColumnType& type = column.type;
  if (!column.nullable && slot.nullable) rules_[&slot].not_null = true;
  if (NeverSuits(slot.kind, type.kind)) {
    rules_[&slot].misfit = Misfit("column {} is {} in the table, which the rows do not suit",
                                  slot.path, config::SqlType({.type = type}));
  } else if (slot.kind == Kind::kStruct && type.kind == Kind::kStruct) {
    AddFieldRules(slot, type.children, /*rescued=*/false);
  } else if (slot.kind == type.kind && !slot.children.empty()) {
    AddRules(slot.children.back(), type.children.back());
  } else if (slot.kind != type.kind || slot.precision - slot.scale > type.precision - type.scale) {
    rules_[&slot].type = type;
  }
}

void TableCheck::Refuse(const Slot& slot, const ColumnType& type, std::string_view why) {
  verdict_.Update(Fail(Code::kInvalidArgument, "column {} ({} in the table): {}", slot.path,
                       config::SqlType({.type = type}), why));
}

const ColumnType* TableCheck::OnValue(const Slot& slot) {
  const auto found = rules_.find(&slot);
  if (found == rules_.end()) return nullptr;
  const Rule& rule = found->second;
  if (!rule.misfit.ok()) verdict_ = rule.misfit;
  if (rule.not_null && !slot.name.empty()) written_.push_back(&slot);
  return rule.type ? &*rule.type : nullptr;
}

void TableCheck::CheckNumber(const Slot& slot, const ColumnType& type,
                             std::optional<double> number) {
  if (!IsNumber(type.kind) && type.kind != Kind::kDecimal) return;
  if (!number) return Refuse(slot, type, "it is not a number");
  bool fits = true;
  if (IsInteger(type.kind)) {
    const int bits = 8 << (static_cast<int>(type.kind) - static_cast<int>(Kind::kTinyInt));
    // As a double, the largest BIGINT rounds up to the limit.
    fits = *number >= -std::ldexp(1, bits - 1) && *number <= std::ldexp(1, bits - 1) - 1;
    if (*number != std::trunc(*number)) return Refuse(slot, type, "it has a fraction");
  }
  if (type.kind == Kind::kFloat) fits = std::abs(*number) < 0x1.ffffffp127;
  if (type.kind == Kind::kDecimal)
    fits = std::abs(*number) <= std::pow(10, type.precision - type.scale);
  if (!fits) Refuse(slot, type, "it is out of range");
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
  if (const ColumnType* type = OnValue(slot)) {
    if (type->kind != Kind::kVariant) CheckNumber(slot, *type, NumberIn(text));
    if (type->kind == Kind::kVariant && !json_.Read(text).ok())
      Refuse(slot, *type, "it is not JSON");
  }
  writer_.Text(slot, text);
}

void TableCheck::Bytes(const Slot& slot, std::string_view bytes) {
  OnValue(slot);
  writer_.Bytes(slot, bytes);
}

void TableCheck::Integer(const Slot& slot, std::int64_t number) {
  if (const ColumnType* type = OnValue(slot)) CheckNumber(slot, *type, static_cast<double>(number));
  writer_.Integer(slot, number);
}

void TableCheck::Real(const Slot& slot, double number) {
  if (const ColumnType* type = OnValue(slot)) CheckNumber(slot, *type, number);
  writer_.Real(slot, number);
}

bool TableCheck::RealAsWritten(const Slot& slot, std::string_view digits) {
  if (!writer_.RealAsWritten(slot, digits)) return false;
  if (const ColumnType* type = OnValue(slot)) CheckNumber(slot, *type, NumberIn(digits));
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
