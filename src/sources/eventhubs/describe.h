#pragma once

#include "net/byte_stream.h"
#include "relay/intake/hub_link.h"
#include "sources/eventhubs/options.h"
#include "sources/heard.h"

namespace forebay::eventhubs {

net::Endpoint EndpointOf(const Options& options);

// Connects, asks the hub about one partition or, if none is named, about all, and waits for the
// answer. It reads no event, unless it is to search.
Result<relay::HubFacts> DescribeHub(const Options& options, const std::string& partition = "",
                                    const std::optional<relay::TimeSearch>& search = std::nullopt);

// Attaches with no epoch and no credit, and so neither evicts a reader nor takes an event.
Status TryListening(const Options& options, const std::string& partition);

// Reads the newest events of some partitions, or else waits for new ones. It evicts no reader.
Result<sources::Heard> Overhear(const config::Source& source, Duration span);

}  // namespace forebay::eventhubs
