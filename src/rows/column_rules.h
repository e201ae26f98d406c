// The value rules of a source, as they apply to one column.
#pragma once

#include "rows/scalars.h"
#include "rows/value.h"

namespace forebay::rows {

class ColumnRules {
 public:
  // `rules` must outlive it.
  ColumnRules(const config::ValueRules& rules, std::string_view column);

  TimeHints HintsFor(const Value& value) const;
  // True if null_values has it. A column of strings takes a string only as it is written.
  bool MeansNoReading(const Value& value, bool in_string_column) const;

 private:
  TimeHints hints_;
  const std::vector<config::Wanted>* null_values_;
  bool decimal_comma_;
};

}  // namespace forebay::rows
