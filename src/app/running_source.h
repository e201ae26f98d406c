// All that runs for one source: its intake, its leases, and the delivery to each of its tables. A
// reload replaces these one by one.
#pragma once

#include "app/addresses.h"
#include "app/delivery.h"
#include "app/replays.h"
#include "app/uplinks.h"
#include "relay/checkpoint/checkpointer.h"
#include "relay/fleet/ownership.h"
#include "relay/intake/source.h"

namespace forebay::app {

// For steps that never wait for the network. A sender's answer must not wait behind a long batch.
struct Pools {
  Pool intake{"intake", 1};
  Pool delivery{"delivery", std::clamp(std::thread::hardware_concurrency(), 2U, 8U)};
};

// The Wake methods are for any thread, and the rest for the one that made it.
class RunningSource {
 public:
  // It starts nothing. `wake_checkpointer` is for its Ownership.
  RunningSource(const std::function<relay::Context()>& context, const config::Config& config,
                const config::Source& source, Uplinks& uplinks, Pools& pools,
                const std::function<void()>& wake_checkpointer);
  ~RunningSource() { Join(); }

  const std::string& name() const { return source_.name; }
  // Null unless it takes leases.
  const std::shared_ptr<relay::Ownership>& ownership() const { return ownership_; }

  void StartDelivery(const relay::Checkpointer& checkpointer);
  // It fails if a listener cannot be opened, and may then be called again. Once it has succeeded,
  // it does nothing.
  Status StartIntake(relay::Checkpointer& checkpointer, Addresses& addresses,
                     const std::vector<config::Source>& all);
  bool has_intake();

  void WakeIntake();
  void WakeIntakeAfterCommit();
  void WakeDelivery() {
    delivery_.Wake();
    replays_.Wake();
  }
  // Call it every few seconds once delivery has started.
  void TendReplays() { replays_.Tend(); }

  // Intake takes no new event, but still releases those that it has.
  void StopIntake();
  void StopDelivery() { delivery_.Stop(); }
  // After StopDelivery: true once all that was sent is accounted for.
  bool AwaitAcks(Instant deadline) { return delivery_.WaitUntil(deadline); }
  // Ends all of its threads. All that it took in is then staged.
  void Join();

 private:
  const relay::Context context_;
  const config::Source source_;
  Pool& pool_;
  std::shared_ptr<relay::Ownership> ownership_;
  Delivery delivery_;
  Replays replays_;
  Mutex mutex_;
  std::unique_ptr<relay::Source> intake_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::app
