#include "rows/convert/local_times.h"

#include <algorithm>

namespace forebay::rows {

void LocalTimes::Open(const std::string& partition, std::int64_t arrived_us) {
  constexpr std::int64_t kFarOffUs = std::int64_t{1} << 60;  // so that no sum overflows
  TellWatch();
  if (std::exchange(resolved_, false)) columns_.clear();
  partition_ = partition;
  arrived_us_ = std::clamp(arrived_us, -kFarOffUs, kFarOffUs);
}

void LocalTimes::BeginRow(std::size_t record) {
  record_ = record;
  for (auto& [index, column] : columns_) column.taken_in_row = 0;
}

Result<std::int64_t> LocalTimes::ToUtc(const Slot& slot, std::int64_t local_us) {
  ASSIGN_OR_RETURN(Passes time, PassesOf(zone_, local_us));
  Column& column = columns_[slot.index];
  if (column.path.empty()) column.path = slot.path;
  if (surveying_) {
    column.records.push_back(record_);
    column.times.push_back(time);
    return time.first;
  }
  const std::size_t in_row = column.taken_in_row++;
  if (time.repeated()) {
    if (!resolved_) Resolve();
    const std::size_t at =
        std::ranges::lower_bound(column.records, record_) - column.records.begin() + in_row;
    if (at < column.times.size() && column.times[at].first == time.first && column.instants[at])
      time = {*column.instants[at], *column.instants[at]};
  }
  if (!column.newest || time.first > column.newest->first) column.newest = time;
  if (!time.repeated()) return time.first;
  return Invalid(
      "the clocks of time_zone showed this time twice, and neither the event's arrival nor the "
      "order of its times says which is meant; have the device send its offset");
}

void LocalTimes::Resolve() {
  LocalTimes found(zone_, watch_, nullptr);
  found.surveying_ = true;
  survey_(found);
  for (auto& [index, surveyed] : found.columns_) {
    Column& column = columns_[index];
    column.records = std::move(surveyed.records);
    column.times = std::move(surveyed.times);
    column.instants =
        ResolveRepeatedHour(column.times, watch_->Judge({partition_, surveyed.path}, arrived_us_));
  }
  resolved_ = true;
}

void LocalTimes::TellWatch() {
  for (auto& [index, column] : columns_) {
    const std::optional<Passes> newest = std::exchange(column.newest, std::nullopt);
    if (!newest || std::abs(arrived_us_ - newest->first) <= kLiveWithinUs) continue;
    if (const std::int64_t setback_us = SetbackNear(zone_, arrived_us_); setback_us > 0)
      watch_->Note({partition_, column.path}, *newest, arrived_us_, setback_us);
  }
}

}  // namespace forebay::rows
