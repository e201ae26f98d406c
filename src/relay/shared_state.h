// What the threads of a relay tell each other in memory. None of it outlives the process.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/mutex.h"
#include "base/rate_limit.h"
#include "relay/clients.h"
#include "relay/counter.h"
#include "storage/log/lane.h"

namespace forebay::relay {

// Of one source, or of one route by its full name, since the relay started.
struct SourceCounters {
  std::int64_t rows_delivered = 0;
  std::int64_t row_bytes_delivered = 0;
  std::int64_t missing_fields = 0;
  std::int64_t unknown_fields = 0;
  std::int64_t bad_values = 0;
  std::int64_t filtered = 0;   // records
  std::int64_t left_out = 0;   // records, by on_change or as later samples of a window
  std::int64_t unreduced = 0;  // records of series past max_series
  std::optional<Instant> last_unreduced_at;
  // What a replay in full has last left out, and when.
  std::optional<std::pair<std::string, Instant>> replay_warning;
  std::int64_t empty_events = 0;           // that had no record
  std::map<std::string, Counts> of_kind;   // by the name of each Counter
  std::shared_ptr<const Clients> clients;  // null unless the source keeps connections open
  // By partition being read: its last sequence number, when the hub was last asked.
  std::map<std::string, storage::Sequence> hub_ends;
  // All that the source held when the relay started is staged in the log.
  bool has_read_initial_backlog = false;

  Counts CountsOf(const Counter& counter) const {
    const auto found = of_kind.find(counter.name);
    return found == of_kind.end() ? Counts() : found->second;
  }
};

// Thread-safe.
class SharedState {
 public:
  // Where `on_bad_event = "stop"` has halted a lane, for its source to see.
  void SetHalt(storage::LaneId lane, const std::string& consumer,
               std::optional<storage::Sequence> at) {
    const MutexLock lock(mutex_);
    halts_.erase({lane, consumer});
    if (at) halts_[{lane, consumer}] = *at;
  }
  // The earliest of the lane's halts.
  std::optional<storage::Sequence> Halt(storage::LaneId lane) const {
    const MutexLock lock(mutex_);
    std::optional<storage::Sequence> earliest;
    for (auto halt = halts_.lower_bound({lane, ""});
         halt != halts_.end() && halt->first.first == lane; ++halt)
      earliest = std::min(halt->second, earliest.value_or(halt->second));
    return earliest;
  }

  void ForgetHalts(storage::LaneId lane) {
    const MutexLock lock(mutex_);
    std::erase_if(halts_, [lane](const auto& halt) { return halt.first.first == lane; });
  }

  // Ranges, in order, of a source's lanes that another relay has already delivered.
  using Ranges = std::vector<storage::Range>;
  void SetDeliveredElsewhere(const std::string& source, std::map<storage::LaneId, Ranges> lanes) {
    const MutexLock lock(mutex_);
    elsewhere_[source] = std::move(lanes);
  }
  Ranges DeliveredElsewhere(const storage::Lane& lane) const {
    const MutexLock lock(mutex_);
    const auto source = elsewhere_.find(lane.origin.source);
    if (source == elsewhere_.end() || !source->second.contains(lane.id)) return {};
    return source->second.at(lane.id);
  }

  // When a stream may be opened in place of one that `table` ended by a refusal. Zerobus blocks a
  // table that gets too many, so all of its sources together stay under 60 a minute.
  Instant TakeTurnToReopen(const std::string& table, Instant now) {
    const MutexLock lock(mutex_);
    return reopenings_.try_emplace(table, 1500ms, 16).first->second.Take(now);
  }

  // Calls `change` with the source's counters, under the lock.
  template <typename Change>
  void Count(const std::string& source, const Change& change) {
    const MutexLock lock(mutex_);
    change(counters_[source]);
  }
  // `names` are those of the sources and routes in the config.
  void ForgetCountersBut(const std::set<std::string>& names) {
    const MutexLock lock(mutex_);
    std::erase_if(counters_, [&](const auto& entry) { return !names.contains(entry.first); });
  }
  SourceCounters counters(const std::string& source) const {
    const MutexLock lock(mutex_);
    const auto found = counters_.find(source);
    return found == counters_.end() ? SourceCounters() : found->second;
  }

 private:
  mutable Mutex mutex_;
  std::map<std::pair<storage::LaneId, std::string>, storage::Sequence> halts_
      ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::map<storage::LaneId, Ranges>> elsewhere_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, RateLimit> reopenings_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, SourceCounters> counters_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
