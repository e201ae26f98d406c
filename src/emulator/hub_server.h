#pragma once

#include <memory>

#include "base/descriptor.h"
#include "emulator/hubs.h"
#include "emulator/listener.h"

namespace forebay::emulator {

class HubListener : public Listener {
 public:
  // Serves AMQP without TLS on a non-blocking socket. For any thread.
  virtual void Adopt(Descriptor socket) = 0;
};

// Port 0 picks a free one.
Result<std::unique_ptr<HubListener>> ServeHubs(Namespace& space, int port, const Certificate& tls);
// `hubs` must outlive it.
Result<std::unique_ptr<Listener>> ServeWebSockets(HubListener& hubs, int port,
                                                  const Certificate& tls);

}  // namespace forebay::emulator
