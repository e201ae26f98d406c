#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace forebay::config {

// Gives `running`, and every copy of its parts, the credentials that `next` has for the same
// services. Returns the keys whose change needs a restart.
std::vector<std::string> Rotate(const Config& running, const Config& next);

}  // namespace forebay::config
