#include "sources/tags/records.h"

#include <cmath>
#include <span>
#include <utility>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/time_text.h"

namespace forebay::tags {

using formats::Value;

Records::Records(std::unique_ptr<Decoder> decoder, bool wants_server_time)
    : decoder_(std::move(decoder)) {
  constexpr std::array<std::string_view, kServerTime> kKeys = {
      "tag",        "measured_at",  "quality",       "status",       "is_historical",
      "long_value", "double_value", "boolean_value", "string_value", "server_time"};
  record_.front() = {.kind = Value::Kind::kObject,
                     .inside = wants_server_time ? kServerTime : kStringValue};
  for (std::size_t i = 0; i < kKeys.size(); ++i) record_.at(i + 1).key = kKeys.at(i);
}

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
  for (Value& member : std::span(record_).subspan(1)) member = {.key = member.key};
  Set(kTag, Value::Kind::kString, reading.tag);
  if (reading.measured_at_us)
    Set(kMeasuredAt, Value::Kind::kString, measured_at_.Of(*reading.measured_at_us));
  Set(kQuality, Value::Kind::kString, kQualities.at(static_cast<std::size_t>(reading.quality)));
  if (!reading.status.empty()) Set(kStatus, Value::Kind::kString, reading.status);
  Set(kIsHistorical, Value::Kind::kBoolean, reading.is_historical ? "true" : "false");
  SetValue(reading.value);
  if (record_.front().inside == kServerTime && reading.server_time_us)
    Set(kServerTime, Value::Kind::kString, server_time_.Of(*reading.server_time_us));
  return record_.data();
}

void Records::Set(Member member, Value::Kind kind, std::string_view text) {
  record_.at(member).kind = kind;
  record_.at(member).text = text;
}

void Records::SetValue(const TagValue& value) {
  number_.Clear();
  std::visit(
      [this]<typename Type>(const Type& held) {
        if constexpr (std::is_same_v<Type, bool>) {
          Set(kBooleanValue, Value::Kind::kBoolean, held ? "true" : "false");
        } else if constexpr (std::is_same_v<Type, std::string_view>) {
          Set(kStringValue, Value::Kind::kString, held);
        } else if constexpr (std::is_integral_v<Type>) {
          const bool fits = std::in_range<std::int64_t>(held);
          fits ? AppendInteger(static_cast<std::int64_t>(held), number_)
               : AppendUnsigned(held, number_);
          Set(fits ? kLongValue : kStringValue, fits ? Value::Kind::kNumber : Value::Kind::kString,
              number_.view());
        } else if constexpr (std::is_floating_point_v<Type>) {
          AppendJsonReal(held, number_);
          if (std::isfinite(held)) return Set(kDoubleValue, Value::Kind::kNumber, number_.view());
          Set(kStringValue, Value::Kind::kString, number_.view().substr(1, number_.size() - 2));
        }
      },
      value);
}

}  // namespace forebay::tags
