#pragma once

#include "base/clock.h"

namespace forebay::testing {

class ManualClock final : public Clock {
 public:
  Instant Now() const override { return now; }
  std::int64_t WallMicros() const override { return wall_offset_us + now.time_since_epoch() / 1us; }

  Instant now = Instant(1h);
  std::int64_t wall_offset_us = 1'700'000'000'000'000;
};

}  // namespace forebay::testing
