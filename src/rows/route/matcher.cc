#include "rows/route/matcher.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {
namespace {

using Operator = config::Comparison::Operator;
using Reading = config::Comparison::Reading;

// Each record may test the same value of its document again.
constexpr std::size_t kLongestTypedValue = 512;

// Levels lie between slashes. "+" stands for one level, and a final "#" for all the rest.
bool FitsFilter(std::string_view filter, std::string_view text) {
  while (filter != "#") {
    const std::size_t filter_end = filter.find('/');
    const std::size_t text_end = text.find('/');
    const std::string_view level = filter.substr(0, filter_end);
    if (level != "+" && level != text.substr(0, text_end)) return false;
    if (filter_end == std::string_view::npos) return text_end == std::string_view::npos;
    filter.remove_prefix(filter_end + 1);
    if (text_end == std::string_view::npos) return filter == "#";
    text.remove_prefix(text_end + 1);
  }
  return true;
}

}  // namespace

std::optional<std::int64_t> Operand::whole() {
  if (!whole_) whole_.emplace(ParseNumber(value_.text));
  return *whole_;
}

std::optional<double> Operand::real() {
  if (real_) return *real_;
  const std::string_view text = Trim(value_.text);
  if (text.size() > kLongestTypedValue) return real_.emplace();
  if (decimal_comma_ && text.find('.') != std::string_view::npos) return real_.emplace();
  const Result<double> number =
      decimal_comma_ ? ToDouble(ReplaceAll(text, ",", ".")) : ToDouble(text);
  return number.ok() ? real_.emplace(*number) : real_.emplace();
}

Matcher::Matcher(const config::Comparison& entry)
    : entry_(entry), rules_(entry.rules), of_column_(entry.rules, entry.column) {
  for (const config::Wanted& value : entry.values) wholes_.push_back(ParseNumber(value.text));
}

bool Matcher::Accepts(Operand& operand) {
  const Value& value = operand.value();
  if (value.container() || value.kind == Value::Kind::kNull) return false;
  if (entry_.op != Operator::kIs && !entry_.column.empty() &&
      (of_column_.MeansNoReading(value, entry_.of_strings) ||
       (!entry_.of_strings && Trim(value.text).empty())))
    return false;
  if (entry_.reading != Reading::kAsWritten) {
    const std::optional<std::int64_t> typed = ReadTyped(value);
    return typed && AcceptsTyped(*typed);
  }
  if (entry_.orders()) {
    const config::Wanted& bound = entry_.values.front();
    return IsInOrder(bound.number ? CompareNumber(0, operand) : value.text <=> bound.text);
  }
  for (std::size_t i = 0; i < entry_.values.size(); ++i) {
    if (entry_.op == Operator::kBeginsWith ? value.text.starts_with(entry_.values[i].text)
                                           : Equals(i, operand))
      return entry_.op != Operator::kIsNot;
  }
  return entry_.op == Operator::kIsNot;
}

bool Matcher::AcceptsTyped(std::int64_t value) const {
  if (entry_.orders()) return IsInOrder(value <=> entry_.typed.front());
  return (std::ranges::count(entry_.typed, value) > 0) == (entry_.op == Operator::kIs);
}

std::optional<std::int64_t> Matcher::ReadTyped(const Value& value) const {
  if (value.text.size() > kLongestTypedValue) return std::nullopt;
  if (entry_.reading == Reading::kBoolean) {
    const Result<bool> truth = ToBoolean(Trim(value.text));
    return truth.ok() ? std::optional<std::int64_t>(*truth) : std::nullopt;
  }
  const Result<WrittenTime> time = ReadTime(Trim(value.text), of_column_.HintsFor(value));
  if (!time.ok()) return std::nullopt;
  if (entry_.reading == Reading::kClockFace) return time->local_us;
  if (time->offset_us) return time->local_us - *time->offset_us;
  if (!rules_.zone) return std::nullopt;
  const Result<std::int64_t> instant = rules_.zone->ToUtc(time->local_us);
  return instant.ok() ? std::optional(*instant) : std::nullopt;
}

bool Matcher::Equals(std::size_t wanted, Operand& operand) {
  const config::Wanted& one = entry_.values[wanted];
  const std::string_view text = operand.value().text;
  if (entry_.fact.matches != nullptr) return entry_.fact.matches(one.text, text);
  if (one.is_filter) return FitsFilter(one.text, text);
  return one.text == text || (one.number && std::is_eq(CompareNumber(wanted, operand)));
}

// Whole numbers are compared as such, since a double would confuse large ids.
std::partial_ordering Matcher::CompareNumber(std::size_t wanted, Operand& operand) {
  if (wholes_[wanted] && operand.whole()) return operand.whole() <=> wholes_[wanted];
  if (!operand.real()) return std::partial_ordering::unordered;
  return operand.real() <=> entry_.values[wanted].number;
}

bool Matcher::IsInOrder(std::partial_ordering order) const {
  if (entry_.op == Operator::kBelow) return std::is_lt(order);
  if (entry_.op == Operator::kAtMost) return std::is_lteq(order);
  return entry_.op == Operator::kAbove ? std::is_gt(order) : std::is_gteq(order);
}

}  // namespace forebay::rows
