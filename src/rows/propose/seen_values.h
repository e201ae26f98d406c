// What a sample of values has shown about their structure and types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/nested_json.h"
#include "rows/value.h"

namespace forebay::rows {

// All the values that were found at one place.
struct SeenValues {
  std::string name;  // of that place, inside an object
  std::vector<SeenValues> members;
  std::vector<SeenValues> element;  // one, if there was an array that is not empty
  std::int64_t objects = 0;
  std::int64_t arrays = 0;
  std::int64_t scalars = 0;

  // Each counts the scalars that can be read so.
  std::int64_t booleans = 0;
  std::int64_t integers = 0;
  std::int64_t numbers = 0;
  std::int64_t comma_numbers = 0;  // with a comma as the decimal mark
  std::int64_t month_first_times = 0;
  std::int64_t day_first_times = 0;
  bool lacks_zone = false;
  bool needs_date_order = false;
  bool has_time_of_day = false;
  std::optional<std::string> epoch_unit;  // in which every number is a recent time; "" if none

  // Past its limits of depth and of members, it takes note of nothing more.
  void Add(const Value& value, formats::NestedJson& json, int depth = 0);
  bool only_objects() const { return objects > 0 && arrays + scalars == 0; }
};

}  // namespace forebay::rows
