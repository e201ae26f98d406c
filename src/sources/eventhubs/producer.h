#pragma once

#include <memory>
#include <string>

#include "relay/intake/producer.h"
#include "sources/eventhubs/options.h"

namespace forebay::eventhubs {

// With neither, the hub spreads the events over its partitions.
struct Routing {
  std::string partition;
  std::string partition_key;
};

Result<std::unique_ptr<relay::Producer>> OpenProducer(const Options& options,
                                                      const Routing& routing);

}  // namespace forebay::eventhubs
