#pragma once

#include "base/clock.h"
#include "base/traffic.h"

namespace forebay::net {

// Adds what the kernel has counted on one TCP connection to its hop. For one thread.
class SocketMeter {
 public:
  // Counts what has crossed since the last call. Call it also just before the socket is closed.
  void Update(const NetworkHop& hop, int socket);
  // The same, but at most twice a second.
  void UpdateIfDue(const NetworkHop& hop, int socket);

 private:
  WireBytes counted_;
  Instant due_;
  bool has_counted_close_ = false;
};

}  // namespace forebay::net
