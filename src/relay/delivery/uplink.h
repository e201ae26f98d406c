// What all the streams to one target share: its bandwidth, its data budget and its count of bytes.
// Thread-safe.
#pragma once

#include <atomic>

#include "base/traffic.h"
#include "relay/delivery/data_budget.h"
#include "relay/delivery/throttle.h"

namespace forebay::relay {

class Uplink {
 public:
  // Call budget().Load and Configure before anything else.
  Uplink(const Context& context, const std::string& target)
      : hop_{"zerobus", target}, budget_(context, target) {}

  // `sources` are all those of the config. It may be called again after a reload.
  void Configure(const config::Target& target, const std::vector<config::Source>& sources);

  const NetworkHop& hop() const { return hop_; }
  Throttle& throttle() { return throttle_; }
  DataBudget& budget() { return budget_; }
  // True if some rows are to overtake others, which they cannot do in a long queue on the link.
  bool needs_short_queue() const { return needs_short_queue_; }

  // gRPC does not show its socket, so these add an estimate of what surrounds the messages.
  void OnOpened(std::int64_t priority, std::int64_t streams, std::int64_t descriptor_bytes);
  void OnSent(std::int64_t priority, std::int64_t message_bytes);

 private:
  void Count(std::int64_t priority, WireBytes bytes);

  const NetworkHop hop_;
  Throttle throttle_;
  DataBudget budget_;
  std::atomic<bool> needs_short_queue_ = false;
};

}  // namespace forebay::relay
