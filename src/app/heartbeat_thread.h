// Runs the heartbeat sender on a thread of its own.
#pragma once

#include "admin/monitor.h"
#include "base/worker.h"
#include "heartbeat/sender.h"

namespace forebay::app {

class HeartbeatThread {
 public:
  // `uplink` and `monitor` must outlive it.
  HeartbeatThread(const relay::Context& context, const config::Config& config,
                  relay::Uplink& uplink, admin::Monitor& monitor);

  void BeatSoon();
  // Sends a last heartbeat, or keeps it for the next start if that takes too long.
  void Stop(Instant deadline);

 private:
  Instant Step();

  Signal wake_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> wants_beat_ = false;
  bool made_last_beat_ = false;
  Latch stopped_;
  const std::unique_ptr<relay::Sink> sink_;
  const std::unique_ptr<relay::Catalog> catalog_;
  heartbeat::Sender sender_;
  std::optional<Worker> worker_;
};

}  // namespace forebay::app
