// The way to the devices, as the state machines see it. No call waits.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/status.h"

namespace forebay::modbus {

// A TCP connection or an open serial port. Destroying it closes it.
class Wire {
 public:
  virtual ~Wire() = default;
  // Nothing while it is still connecting.
  virtual std::optional<Status> Connected() = 0;
  // Takes all of the bytes, or fails.
  virtual Status Write(std::string_view bytes) = 0;
  // What has come since the last call; often nothing.
  virtual Result<std::string> Read() = 0;
};

class Dialer {
 public:
  virtual ~Dialer() = default;
  virtual std::unique_ptr<Wire> Dial() = 0;
};

}  // namespace forebay::modbus
