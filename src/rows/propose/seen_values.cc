#include "rows/propose/seen_values.h"

#include <algorithm>

#include "base/text.h"
#include "rows/scalars.h"

namespace forebay::rows {
namespace {

constexpr int kMaxSampledDepth = 8;
constexpr std::size_t kMaxMembers = 500;

// The unit in which the number lies between the years 2001 and 2096, or "".
std::string EpochUnitOf(double number) {
  for (const char* unit : {"s", "ms", "us", "ns"}) {
    if (number >= 1e9 && number < 4e9) return unit;
    number /= 1000;
  }
  return "";
}

void AddNumber(std::string_view text, SeenValues& seen) {
  // Codes such as 007 would lose their zeros.
  if (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') return;
  const Result<double> number = ToDouble(text);
  seen.numbers += number.ok() ? 1 : 0;
  seen.integers += ParseNumber(text) ? 1 : 0;
  seen.comma_numbers +=
      text.find('.') == std::string_view::npos && ToDouble(ReplaceAll(text, ",", ".")).ok() ? 1 : 0;
  const std::string unit = EpochUnitOf(number.value_or(0));
  seen.epoch_unit = seen.epoch_unit.value_or(unit) == unit ? unit : "";
}

void AddTime(std::string_view text, SeenValues& seen) {
  if (ToDouble(text).ok()) return;
  const Result<WrittenTime> month_first = ParseTime(text, DateOrder::kMonthFirst);
  const Result<WrittenTime> day_first = ParseTime(text, DateOrder::kDayFirst);
  if (!month_first.ok() && !day_first.ok()) return;
  seen.month_first_times += month_first.ok() ? 1 : 0;
  seen.day_first_times += day_first.ok() ? 1 : 0;
  const WrittenTime& time = month_first.ok() ? *month_first : *day_first;
  seen.lacks_zone |= !time.offset_us;
  seen.needs_date_order |= !ParseTime(text).ok();
  seen.has_time_of_day |=
      text.find_first_of(":(T") != std::string_view::npos || time.local_us % kMicrosPerDay != 0;
}

void AddScalar(const Value& value, SeenValues& seen) {
  const std::string_view text = Trim(value.text);
  if (text.empty()) return;
  ++seen.scalars;
  if (value.kind == Value::Kind::kString || value.kind == Value::Kind::kField) AddTime(text, seen);
  if (value.kind == Value::Kind::kString) return;
  seen.booleans += EqualIgnoringCase(text, "true") || EqualIgnoringCase(text, "false") ? 1 : 0;
  AddNumber(text, seen);
}

}  // namespace

void SeenValues::Add(const Value& value, formats::NestedJson& json, int depth) {
  if (value.kind == Value::Kind::kNull) return;
  const Value& content = *json.Unwrap(&value).value_or(&value);
  if (!content.container()) return AddScalar(content, *this);
  const bool is_array = content.kind == Value::Kind::kArray;
  ++(is_array ? arrays : objects);
  std::vector<SeenValues>& inside = is_array ? element : members;
  for (const Value* child = content.first_child();
       depth < kMaxSampledDepth && child != content.next(); child = child->next()) {
    auto known = std::ranges::find(inside, child->key, &SeenValues::name);
    if (known == inside.end() && inside.size() < kMaxMembers)
      known = inside.insert(known, {std::string(child->key)});
    if (known != inside.end()) known->Add(*child, json, depth + 1);
  }
}

}  // namespace forebay::rows
