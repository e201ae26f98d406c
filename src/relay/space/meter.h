// Counts the bytes of the log. Measuring the disk is slow, so between two measurements it adds what
// the log has written. Thread-safe.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "relay/space/budget.h"
#include "storage/log/log.h"

namespace forebay::relay {

class Meter {
 public:
  Meter(const storage::Log& log, std::int64_t max_size, std::vector<std::string> sources)
      : log_(log), max_size_(max_size), sources_(std::move(sources)) {
    std::ranges::sort(sources_);
  }

  // It never waits for the disk, and never gives less than is there.
  Budget budget() const;

  // True if every source surely has more room than this, in the log and on the volume. It costs the
  // same however many sources there are. After false, ask the budget.
  bool AllHaveRoomFor(std::int64_t bytes) const;
  std::vector<std::string> sources() const;
  void SetSources(std::vector<std::string> sources);

  void Measure();
  void CheckVolume();
  // What `spaces` had deleted when `traffic` was taken is gone from the disk.
  void OnCompacted(const std::vector<std::string>& spaces, const storage::Traffic& traffic);
  void OnRemoved(const std::string& space);

 private:
  const storage::Log& log_;
  const std::int64_t max_size_;

  mutable Mutex mutex_;
  std::vector<std::string> sources_ ABSL_GUARDED_BY(mutex_);
  storage::DiskUsage measured_ ABSL_GUARDED_BY(mutex_);
  storage::Traffic traffic_when_measured_ ABSL_GUARDED_BY(mutex_);
  std::int64_t written_when_measured_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<storage::Rename> renames_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::int64_t> compacted_
      ABSL_GUARDED_BY(mutex_);  // deleted bytes, by space
  storage::VolumeRoom volume_ ABSL_GUARDED_BY(mutex_);
  std::int64_t written_when_volume_checked_ ABSL_GUARDED_BY(mutex_) = 0;
  // By the last budget, some source would run out of room once twice the bytes written reach this.
  mutable std::int64_t first_full_at_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace forebay::relay
