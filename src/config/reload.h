#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace forebay::config {

// Gives `running`, and every copy of its parts, the credentials that `next` has for the same
// services. Returns the keys whose change needs a restart.
std::vector<std::string> Rotate(const Config& running, const Config& next);

// For the kinds of source. False if `next` is for another way or another tenant.
bool Rotate(const std::optional<Entra>& running, const std::optional<Entra>& next);

}  // namespace forebay::config
