// The bytes to and from a broker. No call waits, so the simulation can stand in for the network.
// For one thread.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/status.h"

namespace forebay::mqtt {

class Socket {
 public:
  virtual ~Socket() = default;

  // Nothing while it is still connecting. The other methods are for after a success.
  virtual std::optional<Status> Connected() = 0;
  // Read reports any failure to write.
  virtual void Write(std::string_view bytes) = 0;
  // The bytes that have arrived, which are valid until the next call; perhaps none. A failure is
  // final, and its message is only the cause.
  virtual Result<std::string_view> Read() = 0;
  // Sends the rest, and then tells the broker that no more will come.
  virtual void Finish() = 0;
};

class Dialer {
 public:
  virtual ~Dialer() = default;
  // Begins to connect. The dialer must outlive the socket.
  virtual std::unique_ptr<Socket> Dial() = 0;
};

}  // namespace forebay::mqtt
