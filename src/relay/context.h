#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <string>

#include "base/clock.h"
#include "base/health.h"
#include "storage/log.h"

namespace forebay::relay {

// The lanes that `on_bad_event = "stop"` has halted, for their sources to see. Thread-safe.
class Halts {
 public:
  void Set(storage::LaneId lane, bool halted) {
    const std::scoped_lock lock(mutex_);
    if (halted) {
      lanes_.insert(lane);
    } else {
      lanes_.erase(lane);
    }
  }
  bool Has(storage::LaneId lane) const {
    const std::scoped_lock lock(mutex_);
    return lanes_.contains(lane);
  }

 private:
  mutable std::mutex mutex_;
  std::set<storage::LaneId> lanes_;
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
inline std::string SourceName(const std::string& source) { return "source " + source; }
inline std::string PartitionName(const storage::Origin& origin) {
  return SourceName(origin.source) + " partition " + origin.partition;
}

}  // namespace forebay::relay
