#include "base/clock.h"

#include <absl/time/time.h>

namespace forebay {
namespace {

class MachineClock final : public Clock {
 public:
  Instant Now() const override { return forebay::Now(); }
  std::int64_t WallMicros() const override {
    return std::chrono::floor<std::chrono::microseconds>(
               std::chrono::system_clock::now().time_since_epoch())
        .count();
  }
};

}  // namespace

const Clock& SystemClock() {
  static const MachineClock clock;
  return clock;
}

std::string FormatMillis(std::int64_t unix_ms) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(unix_ms),
                          absl::UTCTimeZone());
}

}  // namespace forebay
