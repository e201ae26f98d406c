// Removes what sources and routes leave behind when they leave the config.
#pragma once

#include "config/config.h"
#include "relay/context.h"

namespace forebay::app {

// Call it after each reload, and now and then, since a source may be delivered or checkpointed
// later. No source may be starting meanwhile. What fails is tried again by the next call.
void RemoveLeftovers(const relay::Context& context, const config::Config& config);

}  // namespace forebay::app
