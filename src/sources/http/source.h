#pragma once

#include "sources/kind.h"

namespace forebay::http {

// Serves POST /events. Fails if it cannot listen.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);

}  // namespace forebay::http
