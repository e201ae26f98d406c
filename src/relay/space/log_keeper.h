// The log's two chores, each for a thread of its own: committing, and giving disk space back.
#pragma once

#include <string>
#include <vector>

#include "base/backoff.h"
#include "relay/context.h"

namespace forebay::relay {

// Commits whatever is staged. What arrives during one sync shares the next: that is group commit.
class Committer {
 public:
  explicit Committer(const Context& context)
      : context_(context), backoff_(100ms, 5s, context.seed) {}

  // Call it again by the instant returned, and whenever something is staged.
  Instant Step();
  // Until then a Step does nothing, so waking its thread is a waste.
  Instant resting_until() const { return rest_until_; }

 private:
  const Context context_;
  Backoff backoff_;
  Instant rest_until_;
  Instant sync_at_;
};

// Truncates the log and returns its space: rarely as a rule, at once when space is short.
class Janitor {
 public:
  Janitor(const Context& context, std::vector<std::string> sources)
      : context_(context), sources_(std::move(sources)), reclaimed_at_(context.clock.Now()) {}

  // Call it again by the instant returned.
  Instant Step();

 private:
  void ReportRoom(const storage::Budget& budget);

  const Context context_;
  const std::vector<std::string> sources_;
  Instant reclaimed_at_;
  Instant rest_until_;
  Instant measure_at_;
  std::int64_t measured_total_ = 0;
  bool was_tight_ = false;  // after the last reclaim
};

}  // namespace forebay::relay
