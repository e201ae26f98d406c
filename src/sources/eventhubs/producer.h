#pragma once

#include <memory>
#include <string>

#include "config/config.h"
#include "relay/intake/producer.h"

namespace forebay::eventhubs {

// With neither, the hub spreads the events over its partitions.
struct Routing {
  std::string partition;
  std::string partition_key;
};

Result<std::unique_ptr<relay::Producer>> OpenProducer(const config::EventHubs& options,
                                                      const Routing& routing);

}  // namespace forebay::eventhubs
