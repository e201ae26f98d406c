#pragma once

#include "sources/kind.h"

namespace forebay::queue {

// Reads the queue into the log, retrying for ever. Destroying it waits a few seconds at most for
// the last deletes.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);

}  // namespace forebay::queue
