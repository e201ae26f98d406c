// What `check` and `init` do with a broker. Each has a session of its own there.
#pragma once

#include "sources/kind.h"
#include "sources/mqtt/client/options.h"

namespace forebay::mqtt {

// As sources::Kind describes them.
void Check(const Options& options, sources::Findings& findings);
Result<sources::Heard> Overhear(const Options& options, Duration span);

}  // namespace forebay::mqtt
