#pragma once

#include <memory>

#include "emulator/hubs.h"
#include "emulator/listener.h"

namespace forebay::emulator {

// Port 0 picks a free one.
Result<std::unique_ptr<Listener>> ServeHubs(Namespace& space, int port, const Certificate& tls);

}  // namespace forebay::emulator
