#pragma once

#include "sources/modbus/endpoint.h"
#include "sources/modbus/wire.h"

namespace forebay::modbus {

// Real wires to one endpoint. It must outlive them. All but Wake is for one thread at a time.
class Network : public Dialer {
 public:
  static Result<std::unique_ptr<Network>> Open(const Endpoint& endpoint);

  // Returns when a wire has news, when it is woken, or at the deadline.
  virtual void Wait(Instant deadline) = 0;
  virtual void Wake() = 0;
};

}  // namespace forebay::modbus
