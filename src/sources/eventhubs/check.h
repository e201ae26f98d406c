#pragma once

#include "sources/kind.h"

namespace forebay::eventhubs {

// It reads no event, and evicts no reader.
void Check(const config::Source& source, const sources::LocalRelay& local,
           sources::Findings& findings);

}  // namespace forebay::eventhubs
