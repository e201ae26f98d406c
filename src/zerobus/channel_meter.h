// Counts what crosses the sockets that gRPC opens for one channel, failed attempts too.
// Thread-safe.
#pragma once

#include <memory>

#include "base/traffic.h"

namespace grpc {
class ChannelArguments;
}

namespace forebay::zerobus {

class ChannelMeter {
 public:
  explicit ChannelMeter(NetworkHop hop);
  ChannelMeter(const ChannelMeter&) = delete;
  // It counts a last time. The sockets close only once it has gone.
  ~ChannelMeter();

  // Call it once, for the channel's arguments.
  void Watch(grpc::ChannelArguments& arguments);
  // Adds to the hop what has crossed since the last call.
  void Update();

  struct Sockets;

 private:
  const std::shared_ptr<Sockets> sockets_;
};

}  // namespace forebay::zerobus
