// One retry loop, as a target's data budget sees it. Under a budget, a loop whose attempts fail
// waits until the budget has made up for their bytes. Without one, this holds nothing back. For one
// thread.
#pragma once

#include "relay/delivery/uplink.h"

namespace forebay::relay {

class Attempts {
 public:
  explicit Attempts(Uplink& uplink) : uplink_(uplink) {}

  void Begin() { overhead_before_ = uplink_.TallyOverhead(); }
  // Call it once the attempt's connections are closed. `lost_bytes` are those of requests that it
  // sent for nothing. Returns `cause`, and says in it when the next attempt is, if that is far off.
  Status OnFailed(const Status& cause, std::int64_t lost_bytes = 0);
  Instant next_at() const { return next_at_; }

  // For a loop with no rows to send, which keeps a pace of its own. It calls `attempt` if the
  // budget allows that now. Otherwise it fails with no traffic.
  Status TryUpkeep(const std::function<Status()>& attempt);
  // For what must go on even when the budget is overspent. It then allows one attempt a day.
  Status AllowsUpkeepOrDailyAttempt();

 private:
  Uplink& uplink_;
  std::int64_t overhead_before_ = 0;
  Instant next_at_;
  Status failure_;
  Instant daily_attempt_at_;
};

}  // namespace forebay::relay
