#pragma once

#include "sources/kind.h"
#include "sources/mqtt/broker/options.h"

namespace forebay::mqtt::broker {

// As sources::Kind describes it.
void Check(const Options& options, const sources::LocalRelay& local, sources::Findings& findings);

}  // namespace forebay::mqtt::broker
