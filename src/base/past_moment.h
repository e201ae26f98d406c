#pragma once

#include <cstdint>
#include <cstdlib>

#include "base/clock.h"

namespace forebay {

// A moment in this process's life, whose wall time follows any later correction of the clock.
class PastMoment {
 public:
  PastMoment() = default;
  explicit PastMoment(const Clock& clock, Duration ago = {})
      : at_(clock.Now() - ago), wall_us_(clock.WallMicros() - Micros(ago)) {}

  // It gives the same value each time, unless the clock has stepped.
  std::int64_t WallMicros(const Clock& clock) const {
    constexpr std::int64_t kSmallestStepUs = 2'000'000;
    const std::int64_t by_now_us = clock.WallMicros() - Micros(clock.Now() - at_);
    return std::abs(by_now_us - wall_us_) < kSmallestStepUs ? wall_us_ : by_now_us;
  }

 private:
  Instant at_;
  std::int64_t wall_us_ = 0;
};

}  // namespace forebay
