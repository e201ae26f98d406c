#pragma once

#include <memory>

#include "emulator/listener.h"
#include "emulator/workspace.h"

namespace forebay::emulator {

// Port 0 picks a free one.
Result<std::unique_ptr<Listener>> ServeZerobus(Workspace& workspace, int port,
                                               const Certificate& tls);

}  // namespace forebay::emulator
