#include "sources/eventhubs/describe.h"

#include "sources/eventhubs/client.h"

namespace forebay::eventhubs {

Result<relay::HubFacts> DescribeHub(const config::EventHubs& options) {
  ASSIGN_OR_RETURN(const auto stream, net::Dial(EndpointOf(options)));
  Client client(*stream, options);
  std::optional<relay::HubFacts> facts;
  client.Describe({}, [&](const relay::HubFacts& answer) { facts = answer; });
  while (!facts) RETURN_IF_ERROR(client.Pump(kNever));
  return *std::move(facts);
}

}  // namespace forebay::eventhubs
