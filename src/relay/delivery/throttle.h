// Shares a number of bytes a second between sources. Of those that have something to send, the one
// that has had least goes next. Thread-safe.
#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "base/mutex.h"

namespace forebay::relay {

class Throttle {
 public:
  explicit Throttle(std::int64_t bytes_per_second) : rate_(bytes_per_second) {}

  // `now` if it is the source's turn, and then Charge must follow. Otherwise it returns when to
  // call it again.
  Instant Turn(const std::string& source, Instant now);
  // What it sent in its turn, which may be nothing.
  void Charge(const std::string& source, std::int64_t bytes, Instant now);

  // Batches this small keep the flow even, and their acks prompt.
  std::int64_t batch_bytes() const { return std::max<std::int64_t>(rate_ / 8, 1024); }
  // The longest that so many bytes may take over a link of this speed, shared as it is.
  Duration TimeFor(std::int64_t bytes) const;

 private:
  struct Share {
    std::int64_t served = 0;
    Instant waits_until;  // after which it has evidently gone away
  };

  const std::int64_t rate_;
  mutable Mutex mutex_;
  std::map<std::string, Share> shares_ ABSL_GUARDED_BY(mutex_);
  std::int64_t served_at_last_turn_ ABSL_GUARDED_BY(mutex_) = 0;
  Instant free_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
