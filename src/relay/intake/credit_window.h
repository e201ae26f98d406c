// How many events a hub may send ahead on one partition.
//
// The hub's replies share a connection with its events, and so wait behind all the credit that is
// out. The window is therefore what the partition has received in the last few seconds. That fills
// any link whose round trip is shorter, and delays a reply by no more than those seconds.
#pragma once

#include <cstdint>

#include "base/clock.h"

namespace forebay::relay {

class CreditWindow {
 public:
  void OnEvent(std::int64_t bytes);
  // At least 1. `partitions` is how many share the connection.
  std::int64_t Events(Instant now, std::int64_t partitions);

 private:
  double recent_bytes_ = 0;  // fades with time
  Instant faded_at_;
  std::int64_t event_bytes_ = 0;  // the largest of the last few
};

}  // namespace forebay::relay
