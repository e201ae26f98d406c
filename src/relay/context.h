#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/health.h"
#include "storage/log.h"

namespace forebay::relay {

// Where `on_bad_event = "stop"` has halted lanes, for their sources to see. Thread-safe.
class Halts {
 public:
  void Set(storage::LaneId lane, std::optional<storage::Sequence> at) {
    const std::scoped_lock lock(mutex_);
    if (at) {
      lanes_[lane] = *at;
    } else {
      lanes_.erase(lane);
    }
  }
  std::optional<storage::Sequence> At(storage::LaneId lane) const {
    const std::scoped_lock lock(mutex_);
    const auto found = lanes_.find(lane);
    return found == lanes_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  mutable std::mutex mutex_;
  std::map<storage::LaneId, storage::Sequence> lanes_;
};

// What every part of a relay shares. A simulation supplies its own.
struct Context {
  storage::Log& log;
  const Clock& clock;
  Health& health;
  Halts& halts;
  std::uint64_t seed;  // for jitter
};

// How health reports and errors name things.
inline const std::string kLogName = "log";
inline std::string SourceName(const std::string& source) { return "source " + source; }
inline std::string PartitionName(const storage::Origin& origin) {
  return SourceName(origin.source) + " partition " + origin.partition;
}

inline std::string DeliveryName(const storage::Lane& lane) {
  return "delivery of " + PartitionName(lane.origin);
}

inline void ReportLoss(Health& health, const storage::Skip& loss) {
  health.Note(Level::kError, PartitionName(loss.origin),
              fmt::format("LOST sequence {} to {}: {}", loss.first, loss.last, loss.cause));
}

}  // namespace forebay::relay
