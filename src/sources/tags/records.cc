#include "sources/tags/records.h"

#include <cmath>
#include <utility>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/time_text.h"

namespace forebay::tags {

using formats::Value;

std::string_view Records::TimeText::Of(std::int64_t unix_us) {
  constexpr std::size_t kUpToThePoint = 20;
  const std::int64_t fraction = (unix_us % kMicrosPerSecond + kMicrosPerSecond) % kMicrosPerSecond;
  if (std::exchange(second_, unix_us - fraction) != second_ || text_.empty())
    text_ = FormatMicros(second_);
  text_.resize(kUpToThePoint);
  fmt::format_to(std::back_inserter(text_), "{:06}Z", fraction);
  return text_;
}

Status Records::Read(std::string_view body, const formats::Hints& /*hints*/) {
  RETURN_IF_ERROR(decoder_->Open(body, received_at_us_));
  return size() > formats::kMaxValues ? formats::OverALimit() : Ok();
}

Result<const Value*> Records::Get(std::size_t document) {
  constexpr std::array<std::string_view, 3> kQualities = {"good", "uncertain", "bad"};
  ASSIGN_OR_RETURN(const Reading reading, decoder_->Get(document));
  record_.front() = {.kind = Value::Kind::kObject};
  Add("tag", Value::Kind::kString, reading.tag);
  if (reading.measured_at_us)
    Add("measured_at", Value::Kind::kString, measured_at_.Of(*reading.measured_at_us));
  Add("quality", Value::Kind::kString, kQualities.at(static_cast<std::size_t>(reading.quality)));
  Add("status", Value::Kind::kString, reading.status);
  Add("is_historical", Value::Kind::kBoolean, reading.is_historical ? "true" : "false");
  AddValue(reading.value);
  if (wants_server_time_ && reading.server_time_us)
    Add("server_time", Value::Kind::kString, server_time_.Of(*reading.server_time_us));
  return record_.data();
}

void Records::Add(std::string_view key, Value::Kind kind, std::string_view text) {
  record_.at(++record_.front().inside) = {.kind = kind, .text = text, .key = key};
}

void Records::AddValue(const TagValue& value) {
  number_.Clear();
  std::visit(
      [this]<typename Type>(const Type& held) {
        if constexpr (std::is_same_v<Type, bool>) {
          Add("boolean_value", Value::Kind::kBoolean, held ? "true" : "false");
        } else if constexpr (std::is_same_v<Type, std::string_view>) {
          Add("string_value", Value::Kind::kString, held);
        } else if constexpr (std::is_integral_v<Type>) {
          const bool fits = std::in_range<std::int64_t>(held);
          fits ? AppendInteger(static_cast<std::int64_t>(held), number_)
               : AppendUnsigned(held, number_);
          Add(fits ? "long_value" : "string_value",
              fits ? Value::Kind::kNumber : Value::Kind::kString, number_.view());
        } else if constexpr (std::is_floating_point_v<Type>) {
          AppendJsonReal(held, number_);
          if (std::isfinite(held)) return Add("double_value", Value::Kind::kNumber, number_.view());
          Add("double_value", Value::Kind::kString, number_.view().substr(1, number_.size() - 2));
        }
      },
      value);
}

}  // namespace forebay::tags
