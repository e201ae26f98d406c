#include "rows/column_rules.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {

ColumnRules::ColumnRules(const config::ValueRules& rules, std::string_view column)
    : hints_{.date_order = rules.date_order,
             .pattern = config::RuleFor(rules.time_formats, Lower(column))},
      null_values_(config::RuleFor(rules.null_values, Lower(column))),
      decimal_comma_(rules.decimal_comma) {
  if (const config::EpochUnit* unit = config::RuleFor(rules.epoch_units, Lower(column)))
    hints_.epoch_unit = *unit;
  // A column's own unit goes before a pattern that is for all columns.
  if (rules.epoch_units.contains(Lower(column)) && !column.empty() &&
      !rules.time_formats.contains(Lower(column)))
    hints_.pattern = nullptr;
}

TimeHints ColumnRules::HintsFor(const Value& value) const {
  TimeHints hints = hints_;
  if (value.meaning == Value::Meaning::kMillis) hints.unit_of_format = config::EpochUnit::kMillis;
  if (value.meaning == Value::Meaning::kNanos) hints.unit_of_format = config::EpochUnit::kNanos;
  return hints;
}

bool ColumnRules::MeansNoReading(const Value& value, bool in_string_column) const {
  if (null_values_ == nullptr || value.container()) return false;
  const std::string_view text = Trim(value.text);
  return std::ranges::any_of(*null_values_, [&](const config::Wanted& wanted) {
    if (in_string_column ? text == wanted.text : EqualIgnoringCase(text, wanted.text)) return true;
    if (!wanted.number || (in_string_column && value.kind != Value::Kind::kNumber)) return false;
    return decimal_comma_ ? IsSameNumber(ReplaceAll(text, ",", "."), wanted)
                          : IsSameNumber(text, wanted);
  });
}

}  // namespace forebay::rows
