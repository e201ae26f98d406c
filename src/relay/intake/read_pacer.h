// Waking up for each packet of a trickle costs far more CPU than its events do. They wait for their
// block anyway, so the reader may as well let some gather in the socket.
#pragma once

#include <algorithm>
#include <utility>

#include "relay/intake/options.h"

namespace forebay::relay {

class ReadPacer {
 public:
  explicit ReadPacer(const HubOptions& options)
      : pause_(std::min<Duration>(options.poll_timeout / 2, kLongestPause)),
        few_events_(options.prefetch_count < kLeastCredit ? 0 : options.prefetch_count / 4) {}

  void OnEvent(std::size_t bytes) {
    ++events_;
    bytes_ += static_cast<std::int64_t>(bytes);
    has_read_ = true;
  }

  // Call it after each read. It gives no pause if that could slow the flow down, as it would once
  // a good part of the credit or of the socket's buffer is used up meanwhile.
  Duration PauseAfterRead(Instant now) {
    if (const Duration elapsed = now - since_; elapsed >= kMeasureOver) {
      const std::int64_t pauses = elapsed / pause_;
      trickle_ = events_ < few_events_ * pauses && bytes_ < kFewBytes * pauses;
      since_ = now;
      events_ = bytes_ = 0;
    }
    return std::exchange(has_read_, false) && trickle_ ? pause_ : Duration();
  }

 private:
  static constexpr Duration kLongestPause = 20ms;
  static constexpr Duration kMeasureOver = 100ms;
  static constexpr std::int64_t kLeastCredit = 100;
  static constexpr std::int64_t kFewBytes = 48 << 10;

  const Duration pause_;
  const std::int64_t few_events_;
  Instant since_;
  std::int64_t events_ = 0;
  std::int64_t bytes_ = 0;
  bool has_read_ = false;
  bool trickle_ = false;
};

}  // namespace forebay::relay
