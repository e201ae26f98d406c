#pragma once

#include <memory>
#include <string>

#include "config/config.h"
#include "relay/context.h"
#include "relay/intake/source.h"

namespace forebay::queue {

// Reads the queue into the log, retrying for ever. Destroying it waits a few seconds at most for
// the last deletes.
std::unique_ptr<relay::Source> StartSource(const relay::Context& context, const std::string& name,
                                           const config::Queue& options);

}  // namespace forebay::queue
