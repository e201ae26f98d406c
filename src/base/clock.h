#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace forebay {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace): used everywhere

// Waits and deadlines use elapsed time, which never jumps. Wall time only labels things.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
constexpr Instant kNever = Instant::max();

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant Now() const = 0;
  virtual std::int64_t WallMicros() const = 0;  // since 1970, UTC
};

const Clock& SystemClock();
inline Instant Now() { return std::chrono::steady_clock::now(); }

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

inline std::int64_t Millis(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

inline std::int64_t Micros(Duration duration) {
  return std::chrono::floor<std::chrono::microseconds>(duration).count();
}

// ISO 8601 in UTC, to the millisecond.
std::string FormatMillis(std::int64_t unix_ms);
inline std::string FormatMicros(std::int64_t unix_us) { return FormatMillis(unix_us / 1000); }

}  // namespace forebay
