// What the relay tells systemd, if that has started it. Otherwise this does nothing.
#pragma once

#include <optional>

#include "base/status.h"
#include "base/worker.h"

namespace forebay::app {

class Supervisor {
 public:
  // Feeds the watchdog for as long as Alive succeeds.
  Supervisor();

  // As in "READY=1".
  static void Tell(const std::string& state);
  // Fails if a thread is stuck, in which case only restarting the process can help.
  Status Alive() const;

 private:
  Instant Feed(Duration period);

  Duration stuck_after_ = 10min;
  bool reported_ = false;
  Signal wake_;
  std::optional<Worker> worker_;
};

}  // namespace forebay::app
