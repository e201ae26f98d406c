#pragma once

#include <vector>

#include "config/config.h"
#include "relay/context.h"

namespace forebay::app {

// Finds each of `sources` that is an earlier source under a new name, and gives it that one's
// backlog and state. Neither may be running.
void AdoptRenamedSources(const relay::Context& context, const std::vector<config::Source>& sources);

}  // namespace forebay::app
