// Tests values against one entry of a condition.
#pragma once

#include <compare>
#include <optional>

#include "rows/column_rules.h"

namespace forebay::rows {

// A value that is parsed as a number only once, however many entries it is tested against.
class Operand {
 public:
  // The value's text must outlive it.
  explicit Operand(const Value& value, bool decimal_comma = false)
      : value_(value), decimal_comma_(decimal_comma && value.kind != Value::Kind::kNumber) {}

  const Value& value() const { return value_; }
  std::optional<std::int64_t> whole();
  std::optional<double> real();

 private:
  Value value_;
  bool decimal_comma_;
  std::optional<std::optional<std::int64_t>> whole_;
  std::optional<std::optional<double>> real_;
};

class Matcher {
 public:
  // `entry` must outlive it.
  explicit Matcher(const config::Comparison& entry);

  // Neither a null nor a value that cannot be compared is accepted, under any operator. One of
  // null_values is accepted only where the entry names it.
  bool Accepts(Operand& operand);
  // For a fact that is a boolean or a time.
  bool AcceptsTyped(std::int64_t value) const;

 private:
  std::optional<std::int64_t> ReadTyped(const Value& value) const;
  bool Equals(std::size_t wanted, Operand& operand);
  std::partial_ordering CompareNumber(std::size_t wanted, Operand& operand);
  bool IsInOrder(std::partial_ordering order) const;

  const config::Comparison& entry_;
  const config::ValueRules& rules_;
  ColumnRules of_column_;
  std::vector<std::optional<std::int64_t>> wholes_;  // for each value of the entry
};

}  // namespace forebay::rows
