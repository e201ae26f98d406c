// What a sample of values has shown about their structure and types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/nested_json.h"
#include "rows/column_rules.h"

namespace forebay::rows {

// All the values that were found at one place.
struct SeenValues {
  std::string name;  // of that place, inside an object
  std::vector<SeenValues> members;
  std::vector<SeenValues> element;  // one, if there was an array that is not empty
  std::int64_t places = 0;          // how many of the objects around it had it
  bool repeats = false;             // an element of markup came more than once in one of those
  std::int64_t objects = 0;
  std::int64_t arrays = 0;
  std::int64_t empty_arrays = 0;
  std::uint64_t lengths = 0;  // a digest of the arrays' lengths
  std::int64_t scalars = 0;   // without those that are empty, NaN or among null_values

  // Each counts the scalars that can be read so, and stay the same value.
  std::int64_t booleans = 0;
  std::int64_t bytes = 0;
  std::int64_t integers = 0;
  std::int64_t doubles = 0;
  std::int64_t comma_doubles = 0;  // with a comma as the decimal mark
  std::int64_t month_first_times = 0;
  std::int64_t day_first_times = 0;
  std::int64_t times_with_zone = 0;

  bool typed_as_integer = false;   // by its format
  bool typed_as_time = false;      // likewise, and it is a number
  bool is_large = false;           // too large for a reading
  bool has_decimal_comma = false;  // which cannot be one between thousands
  bool has_decimal_point = false;  // in text, likewise
  bool has_point_in_text = false;
  bool has_no_finite_value = false;  // among its values
  bool needs_date_order = false;
  bool has_time_of_day = false;
  double latest_s = 0;                    // of its times, or of its numbers as times
  std::optional<std::string> epoch_unit;  // in which every number is a recent time; "" if none

  // Past its limits of depth and of members, it takes note of nothing more.
  void Add(const Value& value, formats::NestedJson& json, const ColumnRules& rules, int depth = 0);

  bool only_objects() const { return objects > 0 && arrays + scalars == 0 && !repeats; }
  // What was in its lists. Null unless it was only ever a list.
  const SeenValues* items() const;
  bool all_times() const {
    return scalars > 0 && (month_first_times == scalars || day_first_times == scalars);
  }
  bool all_epochs() const { return scalars > 0 && !epoch_unit.value_or("").empty(); }
};

}  // namespace forebay::rows
