// Looks at a source's files for a command, without storing or changing anything.
#pragma once

#include "sources/kind.h"

namespace forebay::files {

// As in sources::Kind.
void Check(const config::Source& source, const sources::LocalRelay& local,
           sources::Findings& findings);
Result<sources::Heard> Overhear(const config::Source& source, Duration span);

}  // namespace forebay::files
