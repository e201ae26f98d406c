#pragma once

#include "config/config.h"
#include "relay/hub_link.h"

namespace forebay::eventhubs {

// Connects, asks the hub about all its partitions, and waits for the answer. It reads no event.
Result<relay::HubFacts> DescribeHub(const config::EventHubs& options);

}  // namespace forebay::eventhubs
