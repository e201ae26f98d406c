// What all that talks to one target shares: its bandwidth, its data budget and its count of bytes.
// Thread-safe.
#pragma once

#include <atomic>

#include "base/traffic.h"
#include "relay/delivery/data_budget.h"
#include "relay/delivery/throttle.h"

namespace forebay::relay {

// `target` is a section of the config.
inline NetworkHop ZerobusHop(const std::string& target) { return {"zerobus", target}; }
inline NetworkHop LakebaseHop() { return {"lakebase", ""}; }

class Uplink {
 public:
  // Call budget().Load and Configure before anything else. The traffic of one target also includes
  // that of Lakebase.
  Uplink(const Context& context, const std::string& target, bool with_lakebase = false);

  // `sources` are all those of the config. It may be called again after a reload.
  void Configure(const config::Target& target, const std::vector<config::Source>& sources);

  const Clock& clock() const { return clock_; }
  const std::vector<NetworkHop>& hops() const { return hops_; }
  Throttle& throttle() { return throttle_; }
  DataBudget& budget() { return budget_; }
  // True if some rows are to overtake others, which they cannot do in a long queue on the link; or
  // if the budget would pay for a long queue that is lost.
  bool needs_short_queue() const { return needs_short_queue_; }

  // Charges a request to its priority, before it crosses the link.
  void OnSent(std::int64_t priority, std::int64_t message_bytes);
  // Charges the budget with all else that the hops have carried: headers, handshakes, tokens and so
  // on. Returns the total of that overhead so far. Call it every second or so.
  std::int64_t TallyOverhead();
  // An attempt has failed. It began when the overhead was `overhead_before`, and has sent
  // `lost_bytes` of requests for nothing. Returns when the budget will have made up for it.
  Instant OnFailedAttempt(std::int64_t overhead_before, std::int64_t lost_bytes);

 private:
  std::int64_t Carried() const;

  const Clock& clock_;
  std::vector<NetworkHop> hops_;
  Throttle throttle_;
  DataBudget budget_;
  std::atomic<bool> needs_short_queue_ = false;

  Mutex mutex_;                                             // taken before the budget's lock
  std::int64_t accounted_for_ ABSL_GUARDED_BY(mutex_) = 0;  // of what the hops have carried
  std::int64_t overhead_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t overhead_charged_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t overhead_blamed_ ABSL_GUARDED_BY(mutex_) = 0;  // on failed attempts
  std::optional<Instant> failures_paid_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
