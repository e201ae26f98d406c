// Real sockets to one broker, over TCP or TLS with an optional client certificate.
#pragma once

#include <memory>

#include "base/clock.h"
#include "sources/mqtt/client/options.h"
#include "sources/mqtt/client/socket.h"

namespace forebay::mqtt {

class Network : public Dialer {
 public:
  static Result<std::unique_ptr<Network>> Open(const Options& options);

  // Returns once something has happened on a socket since the last Wait, or at `deadline`.
  virtual void Wait(Instant deadline) = 0;
  // Ends the present or the next Wait. Only this method is for any thread.
  virtual void Wake() = 0;
};

}  // namespace forebay::mqtt
