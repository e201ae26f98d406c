#include "relay/reduce/window_row.h"

namespace forebay::relay {

std::int64_t WindowStartOf(const Sample& sample, std::int64_t every_us) {
  const std::int64_t into_us = TimeOf(sample) % every_us;
  return TimeOf(sample) - (into_us < 0 ? into_us + every_us : into_us);
}

WindowRow WindowRow::Around(const Sample& sample, std::int64_t every_us) {
  return {.series = sample.series, .start_us = WindowStartOf(sample, every_us)};
}

void WindowRow::Add(const Sample& sample, RecordId id) {
  const bool is_latest = samples++ == 0 || TimeOf(sample) >= last_us;
  if (is_latest) last_us = TimeOf(sample);
  last = id;
  auto own = totals.begin();
  for (std::size_t value = 0; value < sample.values.size(); ++value) {
    const Cell& cell = sample.values[value];
    if (own == totals.end() || own->value != value) {
      if (IsNull(cell)) continue;
      own = totals.insert(own, {value});
    }
    if (is_latest) own->last = cell;
    if (const std::optional<long double> number = NumberOf(cell)) {
      if (own->count == 0 || number < NumberOf(own->min)) own->min = cell;
      if (own->count == 0 || number > NumberOf(own->max)) own->max = cell;
      own->sum += *number;
      ++own->count;
    }
    ++own;
  }
}

}  // namespace forebay::relay
