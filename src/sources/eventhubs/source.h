#pragma once

#include <memory>
#include <string>

#include "config/config.h"
#include "relay/checkpoint/checkpointer.h"
#include "relay/intake/source.h"

namespace forebay::eventhubs {

// Reads the hub into the log, reconnecting for ever.
std::unique_ptr<relay::Source> StartSource(const relay::Context& context, const std::string& name,
                                           const config::EventHubs& options,
                                           relay::Checkpointer& checkpointer,
                                           relay::Ownership* ownership);

}  // namespace forebay::eventhubs
