// The relay's clock. The machine's own may be years wrong at boot, and may step to a right time or
// a wrong one. So the relay counts the time since boot, and adds what it believes the boot's time
// to have been. When that belief changes, the events of this boot that are still in the log are
// corrected with it. The workspace's Date header settles every doubt. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/health.h"
#include "base/server_time.h"
#include "storage/log/log.h"

namespace forebay::relay {

// What a Timekeeper reads, apart from the machine's clock.
struct TimeSources {
  std::string boot_id;
  std::function<Duration()> since_boot;  // it never steps, and goes on through a suspend
  // A command has none. It goes on from what a relay has left in this boot, if one has run.
  std::function<std::optional<ServerTime>()> server;
};

TimeSources TimeSourcesOfThisMachine(std::function<std::optional<ServerTime>()> server);

class Timekeeper final : public Clock {
 public:
  // Until Start, it is the machine's clock and corrects nothing.
  Timekeeper(storage::Log& log, const Clock& machine) : log_(log), machine_(machine) {}
  // Call it before any other thread has this. It may stage a memo.
  Status Start(TimeSources sources, Health& health);

  Instant Now() const override { return machine_.Now(); }
  // The best estimate of the true time.
  std::int64_t WallMicros() const override;
  // The time to store with an event that is received now. It never goes back, follows only small
  // steps, and is corrected by the log when the event is read.
  std::int64_t StampMicros() const;

  // Takes in any step of the machine's clock, and any new word from the server. It is quick. Call
  // it about once a second, and before making rows.
  void Step();
  // When its shift changes, so do all the times that WallMicros gave during it.
  storage::Era era() const;
  // True once a server has told the time in this boot.
  bool confirmed() const;
  // True if the machine's clock has stepped since the server last told the time.
  bool in_doubt() const;

 private:
  // An offset is the time at which the machine booted, by some clock.
  struct Told {
    std::int64_t offset_us = 0;
    std::int64_t error_us = 0;
    std::int64_t since_boot_us = 0;
  };
  // An earlier boot's era that was corrected with no server to ask, and the time that it then got.
  struct Guess {
    std::uint64_t era = 0;
    std::int64_t at_us = 0;
  };
  // What outlives the relay.
  struct Memory {
    std::uint64_t boot = 0;
    std::int64_t stamp_offset_us = 0;
    storage::Era era;
    std::int64_t corrected_at_us = 0;
    std::int64_t earliest_us = kEarliestPossibleUs;  // the present is known to be later
    std::optional<Told> told;
    std::vector<Guess> guesses;

    std::string Encode() const;
    static Memory Decode(std::string_view text);
  };

  std::int64_t SinceBootMicros() const { return Micros(sources_.since_boot()); }
  std::optional<std::int64_t> MeasureMachineOffset() const;
  // Each returns true if the memory has changed.
  bool FollowMachine() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool FollowServer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Believe(std::int64_t offset_us, bool past_was_right) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::int64_t BestOffset() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void BeginEra() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReportOnMachine() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Remember() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  storage::Log& log_;
  const Clock& machine_;
  // Set by Start.
  Health* health_ = nullptr;
  TimeSources sources_;

  std::atomic<std::int64_t> stamp_offset_us_ = 0;
  mutable std::atomic<std::int64_t> last_stamp_us_ = std::numeric_limits<std::int64_t>::min();
  std::atomic<std::int64_t> believed_offset_us_ = 0;
  mutable Mutex mutex_;  // taken before the log's lock
  Memory memory_ ABSL_GUARDED_BY(mutex_);
  std::int64_t machine_offset_us_ ABSL_GUARDED_BY(mutex_) = 0;
  Instant stepped_at_ ABSL_GUARDED_BY(mutex_);
  Instant told_at_ ABSL_GUARDED_BY(mutex_);
  bool in_doubt_ ABSL_GUARDED_BY(mutex_) = false;
  bool reported_machine_wrong_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace forebay::relay
