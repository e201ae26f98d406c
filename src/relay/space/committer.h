// Commits whatever is staged. What arrives during one sync shares the next: that is group commit.
#pragma once

#include "base/backoff.h"
#include "relay/context.h"

namespace forebay::relay {

// A state machine for one thread.
class Committer {
 public:
  // Commits are at least `min_interval` apart, unless so much is staged that waiting saves nothing.
  explicit Committer(const Context& context, Duration min_interval = {})
      : context_(context), min_interval_(min_interval), backoff_(100ms, 5s, context.seed) {}

  // Call it again by the instant returned, and whenever something is staged.
  Instant Step();
  // Until then a Step does nothing, so waking its thread is a waste.
  Instant resting_until() const { return rest_until_; }

 private:
  const Context context_;
  const Duration min_interval_;
  Backoff backoff_;
  Instant rest_until_;
  Instant gather_until_;
  Instant write_acks_at_ = kNever;
  Instant sync_at_ = kNever;
};

}  // namespace forebay::relay
