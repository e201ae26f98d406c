#pragma once

#include "sources/kind.h"

namespace forebay::mqtt {

// Subscribes on a thread of its own, and acknowledges each message once the log has synced it.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);

}  // namespace forebay::mqtt
