#pragma once

#include "config/config.h"
#include "net/byte_stream.h"
#include "relay/intake/hub_link.h"

namespace forebay::eventhubs {

net::Endpoint EndpointOf(const config::EventHubs& options);

// Connects, asks the hub about all its partitions, and waits for the answer. It reads no event.
Result<relay::HubFacts> DescribeHub(const config::EventHubs& options);

// Attaches with no epoch and no credit, and so neither evicts a reader nor takes an event.
Status TryListening(const config::EventHubs& options, const std::string& partition);

}  // namespace forebay::eventhubs
