// From text to the values that Zerobus takes. Each fails rather than guess, and only
// the reals round. An error quotes nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "config/row_shape.h"

namespace forebay::rows {

Result<bool> ToBoolean(std::string_view text);
Result<std::int64_t> ToInteger(std::string_view text, int bits);
// Rounded to the nearest value of the type.
Result<double> ToDouble(std::string_view text);
Result<float> ToFloat(std::string_view text);
// With exactly `scale` decimals.
Result<std::string> ToDecimal(std::string_view text, int precision, int scale);

// True if `text` is that number, however it is written, and not only as near to it as a double.
bool IsSameNumber(std::string_view text, const config::Wanted& wanted);
// Pairs of digits. There may be "0x" before them, and a space, colon or hyphen between bytes.
Result<std::string> FromHex(std::string_view text);

struct TimeHints {
  std::optional<config::EpochUnit> epoch_unit;
  std::optional<DateOrder> date_order;
  const TimePattern* pattern = nullptr;
  std::optional<config::EpochUnit> unit_of_format;  // where there is no epoch_unit
};
// A time in text, or a number since 1970, which counts as UTC.
Result<WrittenTime> ReadTime(std::string_view text, TimeHints hints);
// Microseconds since 1970, as on the clock face.
Result<std::int64_t> ToLocalTimestamp(std::string_view text, TimeHints hints);
// Days since 1970.
Result<std::int64_t> ToDate(std::string_view text, TimeHints hints);

}  // namespace forebay::rows
