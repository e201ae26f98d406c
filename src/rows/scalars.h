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

struct TimeHints {
  std::optional<config::EpochUnit> epoch_unit;
  std::optional<DateOrder> date_order;
};
// A time in text, or a number since 1970, which counts as UTC.
Result<WrittenTime> ReadTime(std::string_view text, TimeHints hints);
// Microseconds since 1970, as on the clock face.
Result<std::int64_t> ToLocalTimestamp(std::string_view text, TimeHints hints);
// Days since 1970.
Result<std::int64_t> ToDate(std::string_view text, TimeHints hints);

}  // namespace forebay::rows
