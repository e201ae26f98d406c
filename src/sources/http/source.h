#pragma once

#include <memory>
#include <string>

#include "config/config.h"
#include "relay/context.h"
#include "relay/intake/source.h"

namespace forebay::http {

// Serves POST /events. Fails if it cannot listen.
Result<std::unique_ptr<relay::Source>> StartSource(const relay::Context& context,
                                                   const std::string& name,
                                                   const config::Http& options);

}  // namespace forebay::http
