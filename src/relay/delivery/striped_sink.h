#pragma once

#include <memory>
#include <vector>

#include "relay/delivery/sink.h"

namespace forebay::relay {

// Spreads requests over one stream of each of `sinks`, and shows them as one stream. A request
// counts as acknowledged once all earlier ones are, and when one stream ends, all do.
std::unique_ptr<Sink> MakeStripedSink(std::vector<std::unique_ptr<Sink>> sinks);

}  // namespace forebay::relay
