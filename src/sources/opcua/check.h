#pragma once

#include "sources/kind.h"

namespace forebay::opcua {

// As sources::Kind describes it. It uses a session of its own.
void Check(const config::Source& source, const sources::LocalRelay& local,
           sources::Findings& findings);

}  // namespace forebay::opcua
