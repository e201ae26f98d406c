#pragma once

#include "sources/kind.h"

namespace forebay::eventhubs {

// Reads the hub into the log, reconnecting for ever.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);

}  // namespace forebay::eventhubs
