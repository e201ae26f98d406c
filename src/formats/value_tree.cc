#include "formats/value_tree.h"

#include <absl/time/time.h>

#include <fmt/compile.h>
#include <fmt/format.h>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "formats/reader.h"

namespace forebay::formats {

void ValueTree::Clear() {
  Empty(values_);
  Empty(documents_);
  open_.clear();
  kept_.Clear();
  key_bytes_ = 0;
}

Result<Value*> ValueTree::Add(std::size_t depth, std::string_view key) {
  constexpr std::size_t kMaxTextBytes = 32 << 20;
  if (depth > kMaxNesting || values_.size() == kMaxValues) return OverALimit();
  // A name from a schema is kept once, but a row may have it for each value.
  key_bytes_ += key.size();
  if (kept_.bytes() + key_bytes_ > kMaxTextBytes)
    return Fail(Code::kOutOfRange, "its names and values come to over {}",
                FormatBytes(kMaxTextBytes));
  CloseDownTo(depth);
  open_.push_back(static_cast<std::uint32_t>(values_.size()));
  if (depth == 0) documents_.push_back(open_.back());
  Value& value = values_.emplace_back();
  value.key = key;
  return &value;
}

void ValueTree::CloseDownTo(std::size_t depth) {
  for (; open_.size() > depth; open_.pop_back())
    values_[open_.back()].inside = static_cast<std::uint32_t>(values_.size() - open_.back() - 1);
}

void ValueTree::Finish() { CloseDownTo(0); }

Status ValueTree::SetText(Value& value, std::string_view text) {
  if (!IsUtf8(text)) return Fail(Code::kDataLoss, "it has a string that is not UTF-8");
  value.kind = Value::Kind::kString;
  value.text = Keep(text);
  return Ok();
}

void ValueTree::SetBytes(Value& value, std::string_view bytes) {
  value.kind = Value::Kind::kString;
  value.meaning = Value::Meaning::kBase64;
  value.text = Keep(Base64(bytes));
}

void ValueTree::SetDigits(Value& value, std::string_view digits) {
  value.kind = Value::Kind::kNumber;
  value.text = Keep(digits);
}

void ValueTree::SetInteger(Value& value, std::int64_t number) {
  const fmt::format_int digits(number);
  SetDigits(value, {digits.data(), digits.size()});
  value.meaning = Value::Meaning::kInteger;
}

// A float keeps its shortest digits, so that 0.1 does not become 0.10000000149.
template <typename Real>
void ValueTree::SetAnyReal(Value& value, Real number) {
  if (!std::isfinite(number)) {
    value.kind = Value::Kind::kString;
    value.text = number > 0 ? "Infinity" : "-Infinity";
    if (std::isnan(number)) value.text = "NaN";
    return;
  }
  std::array<char, 32> digits;
  SetDigits(value, {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

void ValueTree::SetReal(Value& value, double number) { SetAnyReal(value, number); }
void ValueTree::SetReal(Value& value, float number) { SetAnyReal(value, number); }

void ValueTree::SetTime(Value& value, std::int64_t seconds, std::int64_t nanos, bool is_utc) {
  value.kind = Value::Kind::kString;
  // absl::FormatTime would take as long as the rest of a row.
  const absl::Time time = absl::FromUnixSeconds(seconds) + absl::Nanoseconds(nanos);
  const absl::TimeZone::CivilInfo at = absl::UTCTimeZone().At(time);
  std::array<char, 64> text;
  char* end =
      fmt::format_to(text.data(), FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}"),
                     at.cs.year(), at.cs.month(), at.cs.day(), at.cs.hour(), at.cs.minute(),
                     at.cs.second(), absl::ToInt64Nanoseconds(at.subsecond) % 1'000'000'000);
  while (end[-1] == '0') --end;
  if (end[-1] == '.') --end;
  if (is_utc) *end++ = 'Z';
  value.text = Keep({text.data(), end});
}

void ValueTree::SetBoolean(Value& value, bool truth) {
  value.kind = Value::Kind::kBoolean;
  value.text = truth ? "true" : "false";
}

std::size_t ValueTree::bytes() const {
  return BytesOf(values_) + BytesOf(documents_) + kept_.bytes();
}

}  // namespace forebay::formats
