// The samples of one series in one interval, added up.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "relay/reduce/sample.h"

namespace forebay::relay {

struct WindowRow {
  // Of one of the values, over the samples in which it is not NULL.
  struct Totals {
    std::size_t value = 0;   // its index in a sample
    std::int64_t count = 0;  // of numbers; the next three mean nothing without one
    long double sum = 0;
    Cell min;
    Cell max;
    Cell last;  // in the sample with the latest time, and so perhaps NULL
  };

  // With no sample yet. Intervals are counted from 1970 in UTC.
  static WindowRow Around(const Sample& sample, std::int64_t every_us);
  void Add(const Sample& sample, RecordId id);

  std::string series;
  std::int64_t start_us = 0;
  std::int64_t samples = 0;
  std::int64_t last_us = 0;
  // It has every good sample of its series and interval from its first to this one.
  RecordId last;
  // Its one sample was bad when its neighbours were added up, so their row does not have it.
  bool was_left_over = false;
  std::vector<Totals> totals;  // in the order of the values
};

inline std::int64_t TimeOf(const Sample& sample) {
  return sample.time_us.value_or(sample.arrived_us);
}
std::int64_t WindowStartOf(const Sample& sample, std::int64_t every_us);

}  // namespace forebay::relay
