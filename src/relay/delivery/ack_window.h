// Limits the bytes in flight to what keeps the link busy. Any more would only wait in a queue on
// the way, and hold up a row that is sent later and matters more. It sees such a queue as acks that
// take longer than the quickest did.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/clock.h"

namespace forebay::relay {

class AckWindow {
 public:
  std::int64_t bytes() const { return bytes_; }

  // `in_flight` includes the request that was acknowledged.
  void OnAcked(std::int64_t request_bytes, Duration took, std::int64_t in_flight) {
    quickest_ = std::min(quickest_, took);
    recent_.at(acks_++ % recent_.size()) = took;
    // The service's own delays come and go, whereas a queue delays every ack.
    const Duration queued = std::ranges::min(recent_) - quickest_;
    if (queued > kLongestQueue) {
      bytes_ = std::max(kSmallest, bytes_ - request_bytes / 2);
    } else if (2 * in_flight >= bytes_ && took - quickest_ < kLongestQueue / 2) {
      bytes_ += request_bytes / (took - quickest_ < kLongestQueue / 4 ? 2 : 8);
    }
  }

 private:
  static constexpr std::int64_t kSmallest = 16 << 10;
  static constexpr Duration kLongestQueue = 300ms;

  std::int64_t bytes_ = kSmallest;
  Duration quickest_ = Duration::max();
  std::array<Duration, 4> recent_{};
  std::size_t acks_ = 0;
};

}  // namespace forebay::relay
