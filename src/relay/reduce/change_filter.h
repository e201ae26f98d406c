// Decides which samples `on_change` sends. The result depends only on the samples and their order.
// For one thread.
#pragma once

#include <limits>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "config/reducing.h"
#include "relay/reduce/sample.h"
#include "storage/log/lane.h"

namespace forebay::relay {

// What is known of one series.
struct SeriesState {
  static constexpr std::int64_t kNoTime = std::numeric_limits<std::int64_t>::min();

  std::string series;       // empty if the slot is free
  bool is_certain = false;  // the next five are of the table's newest row
  std::string quality;
  std::vector<Cell> values;
  std::int64_t time_us = kNoTime;
  std::int64_t arrived_us = 0;
  RecordId id;
  storage::LaneId lane = 0;
  std::uint64_t partition = 0;           // a digest of the lane's
  std::int64_t latest_us = kNoTime;      // of any sample, sent or not
  std::int64_t late_since_us = kNoTime;  // all samples that have arrived since were late
};

// Changes to the slots of a filter, in order.
struct SeriesChange {
  std::uint32_t slot = 0;
  std::int64_t latest_us = SeriesState::kNoTime;
  std::unique_ptr<SeriesState> whole;  // null if only `latest_us` has changed
};

class ChangeFilter {
 public:
  explicit ChangeFilter(const config::Reducing& rules);

  // Forgets all that it knows, and the changes that were not taken.
  void Reset(std::vector<SeriesState> slots);

  // True if the sample is left out. Otherwise nothing has changed, and OnSent follows if its row
  // does go.
  bool LeavesOut(const Sample& sample, const storage::Lane& lane, RecordId id);
  // False if there is no room for its series.
  bool OnSent(const Sample& sample, const storage::Lane& lane, RecordId id);
  // The table may have got rows that this has not seen, so the next sample of each series is sent.
  void DoubtAll();

  std::size_t changes() const { return changes_.size(); }
  std::vector<SeriesChange> TakeChanges() { return std::exchange(changes_, {}); }

 private:
  // Sets `key_`. Null if the series has no slot.
  SeriesState* Find(const Sample& sample, const storage::Lane& lane);
  SeriesState* Add(std::int64_t arrived_us);
  bool IsDue(const SeriesState& last, const Sample& sample) const;
  bool HasMoved(const SeriesState& last, const Sample& sample) const;
  void OnLate(SeriesState& state, const Sample& sample) const;
  std::uint64_t PartitionOf(const storage::Lane& lane);
  void NoteWhole(const SeriesState& state);

  const config::OnChange rules_;
  const std::size_t max_series_;
  std::vector<config::Deadband> deadbands_;  // for each value

  std::vector<SeriesState> slots_;
  std::unordered_map<std::string, std::uint32_t> index_;
  std::size_t last_found_ = 0;
  std::size_t next_to_reuse_ = 0;
  bool any_is_certain_ = false;
  std::vector<SeriesChange> changes_;
  std::string key_;
  std::pair<storage::LaneId, std::uint64_t> last_partition_;
};

}  // namespace forebay::relay
