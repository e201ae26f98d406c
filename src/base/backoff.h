#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

#include "base/clock.h"

namespace forebay {

// Pauses that double up to a limit. Each is cut by up to half at random, so that a fleet which
// failed together does not retry together.
class Backoff {
 public:
  Backoff(Duration first, Duration longest, std::uint64_t seed)
      : first_(std::min(first, longest)), longest_(longest), next_(first_), random_(seed) {}

  Duration Next() {
    const Duration pause = next_ - next_ * static_cast<int>(random_() % 512) / 1024;
    next_ = std::min(2 * next_, longest_);
    return pause;
  }
  void Reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
  std::minstd_rand random_;
};

}  // namespace forebay
