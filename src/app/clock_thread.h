// Runs the timekeeper. When the machine's clock steps, it asks the workspace whether that was
// right.
#pragma once

#include <stop_token>

#include "base/backoff.h"
#include "base/worker.h"
#include "config/config.h"
#include "relay/timekeeper.h"

namespace forebay::app {

class ClockThread {
 public:
  ClockThread(relay::Timekeeper& timekeeper, config::Target target, std::uint64_t seed);
  ~ClockThread() { stop_.request_stop(); }

 private:
  Instant Step();

  relay::Timekeeper& timekeeper_;
  const config::Target target_;
  Backoff backoff_;
  Instant ask_at_;
  std::stop_source stop_;
  Signal wake_;
  Worker worker_;
};

}  // namespace forebay::app
