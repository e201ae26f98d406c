#pragma once

#include <algorithm>

#include "base/clock.h"

namespace forebay {

// Allows one action in each `interval`, and up to `burst` at once after a quiet time.
class RateLimit {
 public:
  RateLimit(Duration interval, int burst) : interval_(interval), slack_(interval * (burst - 1)) {}

  Instant next_allowed() const { return next_allowed_; }
  // Counts an action, and returns when it may happen: `now`, or later.
  Instant Take(Instant now) {
    const Instant at = std::max(now, next_allowed_);
    next_allowed_ = std::max(next_allowed_, now - slack_) + interval_;
    return at;
  }
  void PauseUntil(Instant end) { next_allowed_ = std::max(next_allowed_, end); }

 private:
  Duration interval_;
  Duration slack_;
  Instant next_allowed_ = Instant::min();
};

}  // namespace forebay
