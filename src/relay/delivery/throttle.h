// Shares a link between sources. Of those that have something to send, the highest priority goes
// next, and among equals the one that has had least. Thread-safe.
#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "base/mutex.h"

namespace forebay::relay {

class Throttle {
 public:
  // A rate of 0 is no limit.
  explicit Throttle(std::int64_t bytes_per_second = 0) : rate_(bytes_per_second) {}
  void SetRate(std::int64_t bytes_per_second);
  std::int64_t rate() const;

  // `now` if it is the source's turn, and then Charge must follow. Otherwise it returns when to
  // call it again.
  Instant Turn(const std::string& source, std::int64_t priority, Instant now);
  // What it sent in its turn, which may be nothing.
  void Charge(const std::string& source, std::int64_t bytes, Instant now);
  // The source has more to send than the link takes, so lower priorities wait until `until`.
  void NoteBusy(const std::string& source, std::int64_t priority, Instant until);
  // True if a source of a higher priority is waiting or busy.
  bool Outranked(std::int64_t priority, Instant now) const;

  // The longest that so many bytes may take over a link of this speed, shared as it is.
  Duration TimeFor(std::int64_t bytes) const;

 private:
  struct Share {
    std::int64_t priority = 0;
    std::int64_t served = 0;
    Instant waits_until;  // after which it has evidently gone away
    Instant busy_until;
  };

  bool OutrankedLocked(std::int64_t priority, Instant now) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  std::int64_t rate_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Share> shares_ ABSL_GUARDED_BY(mutex_);
  std::map<std::int64_t, std::int64_t> served_at_last_turn_ ABSL_GUARDED_BY(mutex_);  // by priority
  Instant free_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
