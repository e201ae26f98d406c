#pragma once

#include <vector>

#include "config/config.h"
#include "storage/log/consumers.h"

namespace forebay::relay {

// Each route of a source is a consumer of its lanes.
storage::Consumers ConsumersOf(const std::vector<config::Source>& sources);

}  // namespace forebay::relay
