#include "sources/eventhubs/describe.h"

#include "sources/eventhubs/client.h"

namespace forebay::eventhubs {

Result<relay::HubFacts> DescribeHub(const Options& options) {
  ASSIGN_OR_RETURN(const auto stream, net::Dial(EndpointOf(options)));
  Credential credential(options);
  Client client(*stream, options, credential);
  std::optional<relay::HubFacts> facts;
  client.Describe({}, [&](const relay::HubFacts& answer) { facts = answer; });
  while (!facts) RETURN_IF_ERROR(client.Pump(kNever));
  return *std::move(facts);
}

Status TryListening(const Options& options, const std::string& partition) {
  ASSIGN_OR_RETURN(const auto stream, net::Dial(EndpointOf(options)));
  Credential credential(options);
  Client client(*stream, options, credential);
  std::unique_ptr<amqp::Link> link;
  std::optional<Status> outcome;
  const auto on_closed = [&](const std::string& why) {
    // That error comes only after access was granted, so it shows that the key may listen.
    outcome = why == "amqp:link:stolen" ? Ok() : Explain(why, "Listen");
  };
  const std::string address = ReaderAddress(options, partition);
  client.Authorize(address, [&] {
    link = client.Open({.address = address,
                        .selector = "amqp.annotation.x-opt-offset > '@latest'",
                        .on_attached = [&] { outcome = Ok(); },
                        .on_closed = on_closed});
  });
  for (const Instant deadline = Now() + options.operation_timeout; !outcome;) {
    if (Now() >= deadline) return Fail(Code::kDeadlineExceeded, "the hub does not answer");
    RETURN_IF_ERROR(client.Pump(deadline));
  }
  return *outcome;
}

}  // namespace forebay::eventhubs
