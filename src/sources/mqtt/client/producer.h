#pragma once

#include "relay/intake/producer.h"
#include "sources/mqtt/client/options.h"

namespace forebay::mqtt {

// Publishes to `topic` at QoS 1.
Result<std::unique_ptr<relay::Producer>> OpenProducer(const Options& options,
                                                      const std::string& topic);

}  // namespace forebay::mqtt
