#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"

namespace forebay::relay {

// Puts test events into a source, as its real producers would. Calls wait for the network.
class Producer {
 public:
  virtual ~Producer() = default;
  // May return before the event has been accepted.
  virtual Status Send(std::string_view body) = 0;
  // Returns once every event sent has been accepted.
  virtual Status Flush() = 0;
  virtual std::int64_t accepted() const = 0;
};

}  // namespace forebay::relay
