#include "rows/propose/seen_values.h"

#include <algorithm>
#include <cmath>

#include "base/server_time.h"
#include "base/text.h"

namespace forebay::rows {
namespace {

constexpr int kMaxSampledDepth = 8;
constexpr std::size_t kMaxMembers = 500;

// The unit in which the number lies between 2015 and a year from now, or "".
std::string EpochUnitOf(double number) {
  constexpr double kStartOf2015 = 1'420'070'400;
  static const double kLatest =
      static_cast<double>(std::max(SystemClock().WallMicros(), kEarliestPossibleUs) +
                          366 * kMicrosPerDay) /
      1e6;
  for (const char* unit : {"s", "ms", "us", "ns"}) {
    if (number >= kStartOf2015 && number < kLatest) return unit;
    number /= 1000;
  }
  return "";
}

// Text such as 007, 4411E2 and +4915112345678 would parse as a number.
bool IsCode(std::string_view text) {
  const bool whole = text.find('.') == std::string_view::npos;
  if (text.starts_with('+') && whole && text.size() > 6) return true;
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  if (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') return true;
  const std::size_t e = text.find_first_of("eE");
  return whole && e != std::string_view::npos &&
         text.find_first_of("+-", e) == std::string_view::npos;
}

// A double that is printed in full has 17 digits, and holds every integer of 15.
bool StaysAsADouble(std::string_view text) {
  const Result<double> number = ToDouble(text);
  if (!number.ok()) return false;
  std::string digits(text.substr(0, text.find_first_of("eE")));
  const bool whole = digits.size() == text.size() && digits.find('.') == std::string::npos;
  if (whole) return std::abs(*number) < 0x1p53;
  std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
  const std::size_t first = digits.find_first_not_of('0');
  return first == std::string::npos || (*number != 0 && digits.find_last_not_of('0') - first < 17);
}

// True if it has that mark, and the mark cannot be one between thousands.
bool HasDecimalMark(std::string_view text, char mark) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::size_t at = text.find(mark);
  return at != std::string_view::npos &&
         (text.size() - at != 4 || at > 3 || at == 0 || text[0] == '0');
}

void AddNumber(const Value& value, std::string_view text, SeenValues& seen) {
  const bool in_text = value.kind == Value::Kind::kField;
  const std::string with_point = in_text ? ReplaceAll(text, ",", ".") : std::string(text);
  const bool is_number = !in_text || !IsCode(with_point);
  const double number = is_number ? ToDouble(text).value_or(0) : 0;
  const std::string unit = EpochUnitOf(number);
  seen.epoch_unit = seen.epoch_unit.value_or(unit) == unit ? unit : "";
  double seconds = unit.empty() ? 0 : number;
  while (seconds >= 1e11) seconds /= 1000;
  seen.latest_s = std::max(seen.latest_s, seconds);
  if (!is_number) return;
  seen.integers += ParseNumber(text) ? 1 : 0;
  seen.doubles += StaysAsADouble(text) ? 1 : 0;
  seen.is_large |= std::abs(number) >= 1e14;
  seen.typed_as_integer |= value.meaning == Value::Meaning::kInteger;
  const bool has_point = in_text && text.find('.') != std::string_view::npos;
  seen.has_point_in_text |= has_point;
  seen.has_decimal_point |= has_point && HasDecimalMark(text, '.');
  if (has_point || !StaysAsADouble(with_point)) return;
  ++seen.comma_doubles;
  seen.has_decimal_comma |= HasDecimalMark(text, ',');
}

void AddTime(std::string_view text, TimeHints hints, SeenValues& seen) {
  if (hints.pattern == nullptr && ToDouble(text).ok()) return;
  const auto read = [&](std::optional<DateOrder> order) {
    return ReadTime(text, {.date_order = hints.date_order ? hints.date_order : order,
                           .pattern = hints.pattern});
  };
  const Result<WrittenTime> month_first = read(DateOrder::kMonthFirst);
  const Result<WrittenTime> day_first = read(DateOrder::kDayFirst);
  if (!month_first.ok() && !day_first.ok()) return;
  seen.month_first_times += month_first.ok() ? 1 : 0;
  seen.day_first_times += day_first.ok() ? 1 : 0;
  const WrittenTime& time = month_first.ok() ? *month_first : *day_first;
  seen.latest_s = std::max(seen.latest_s, static_cast<double>(time.local_us) / 1e6);
  seen.times_with_zone += time.offset_us ? 1 : 0;
  seen.needs_date_order |= !read(std::nullopt).ok();
  seen.has_time_of_day |=
      text.find_first_of(":(T") != std::string_view::npos || time.local_us % kMicrosPerDay != 0;
}

void AddScalar(const Value& value, const ColumnRules& rules, SeenValues& seen) {
  const std::string_view text = Trim(value.text);
  if (text.empty() || rules.MeansNoReading(value, /*in_string_column=*/false)) return;
  if (formats::IsNotFinite(text)) {
    seen.has_no_finite_value = true;
    return;
  }
  ++seen.scalars;
  seen.bytes += value.meaning == Value::Meaning::kBase64 ? 1 : 0;
  seen.typed_as_time |= rules.HintsFor(value).unit_of_format.has_value();
  if (value.kind == Value::Kind::kString || value.kind == Value::Kind::kField)
    AddTime(text, rules.HintsFor(value), seen);
  if (value.kind == Value::Kind::kString) {
    seen.epoch_unit = "";
    return;
  }
  seen.booleans += EqualIgnoringCase(text, "true") || EqualIgnoringCase(text, "false") ? 1 : 0;
  AddNumber(value, text, seen);
}

// Null if there are too many.
SeenValues* MemberNamed(std::vector<SeenValues>& members, std::string_view name) {
  const auto known = std::ranges::find(members, name, &SeenValues::name);
  if (known != members.end()) return &*known;
  return members.size() < kMaxMembers ? &members.emplace_back(SeenValues{std::string(name)})
                                      : nullptr;
}

}  // namespace

void SeenValues::Add(const Value& value, formats::NestedJson& json, const ColumnRules& rules,
                     int depth) {
  if (value.kind == Value::Kind::kNull) return;
  const Value& content = *json.Unwrap(&value).value_or(&value);
  if (!content.container()) return AddScalar(content, rules, *this);
  const bool is_repeated = content.meaning == Value::Meaning::kRepeated;
  const bool is_array = content.kind == Value::Kind::kArray && !is_repeated;
  repeats |= is_repeated;
  objects += content.kind == Value::Kind::kObject ? 1 : 0;
  arrays += is_array ? 1 : 0;
  empty_arrays += is_array && content.inside == 0 ? 1 : 0;
  std::uint64_t length = 0;
  for (const Value* child = content.first_child();
       depth < kMaxSampledDepth && child != content.next(); child = child->next(), ++length) {
    SeenValues* inside = is_repeated ? this : MemberNamed(is_array ? element : members, child->key);
    if (inside == nullptr) continue;
    inside->places += is_repeated || child->kind == Value::Kind::kNull ? 0 : 1;
    inside->Add(*child, json, rules, depth + (is_repeated ? 0 : 1));
  }
  if (is_array) lengths = lengths * 1'000'003 + length;
}

const SeenValues* SeenValues::items() const {
  if (repeats) return this;
  return objects + scalars == 0 && !element.empty() ? &element.front() : nullptr;
}

}  // namespace forebay::rows
