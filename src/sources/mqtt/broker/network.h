// The sockets of a broker, over TCP or TLS. They only move bytes, and only inside Serve.
#pragma once

#include <memory>

#include "sources/mqtt/broker/options.h"

namespace forebay::mqtt::broker {

class Broker;

class Network {
 public:
  // It listens at once. Clients wait in the kernel's queue until the first Serve.
  static Result<std::unique_ptr<Network>> Open(const Options& options);
  virtual ~Network() = default;

  // Starts what the broker wants done, and returns once something has happened, or at `deadline`.
  // Call it on one thread at a time, and always with the same broker.
  virtual void Serve(Broker& broker, Instant deadline) = 0;
  virtual bool has_connections() const = 0;

  // These two are for any thread. The first ends the present or the next Serve.
  virtual void Wake() = 0;
  // For new connections. A failure leaves the old certificates in use.
  virtual Status ReloadCertificates(const Options& options) = 0;
};

}  // namespace forebay::mqtt::broker
