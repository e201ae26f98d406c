// All that [gateway] sets up: heartbeats, the tables of results and dead letters, and the control
// folder. Each has a thread of its own, if the config asks for it.
#pragma once

#include <list>

#include "app/control_thread.h"
#include "app/heartbeat_thread.h"
#include "heartbeat/outbox_sender.h"

namespace forebay::app {

class GatewayThreads {
 public:
  // The config's gateway must have a target. `uplink`, `monitor` and `store` must outlive this.
  GatewayThreads(const std::function<relay::Context()>& context, const config::Config& config,
                 relay::Uplink& uplink, admin::Monitor& monitor, remote::ControlStore& store);
  ~GatewayThreads();

  // Something has changed that the fleet should hear of.
  void BeatSoon();
  // Takes no more orders.
  void StopControl() { control_.reset(); }
  // As in HeartbeatThread.
  void StopHeartbeats(Instant deadline);

 private:
  struct Table;

  Health& health_;
  std::optional<HeartbeatThread> heartbeats_;
  std::list<Table> tables_;
  std::optional<ControlThread> control_;
};

}  // namespace forebay::app
