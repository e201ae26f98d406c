#include "sources/eventhubs/describe.h"

#include "sources/eventhubs/client.h"

namespace forebay::eventhubs {

Result<relay::HubFacts> DescribeHub(const Options& options, const std::string& partition,
                                    const std::optional<relay::TimeSearch>& search) {
  ASSIGN_OR_RETURN(const auto stream, net::Dial(EndpointOf(options)));
  Caller caller{Credential(options)};
  Client client(*stream, options, caller);
  std::optional<relay::HubFacts> facts;
  caller.on_throttled = [&, give_up_at = Now() + options.operation_timeout](const Status& cause) {
    if (Now() >= give_up_at) client.Abort(cause);
  };
  client.Describe([&](const std::string& id) { return partition.empty() || id == partition; },
                  [&](const relay::HubFacts& answer) { facts = answer; }, search);
  while (!facts) RETURN_IF_ERROR(client.Pump(Now() + 1s));
  return *std::move(facts);
}

Status TryListening(const Options& options, const std::string& partition) {
  ASSIGN_OR_RETURN(const auto stream, net::Dial(EndpointOf(options)));
  Caller caller{Credential(options)};
  Client client(*stream, options, caller);
  std::unique_ptr<amqp::Link> link;
  std::optional<Status> outcome;
  const auto on_closed = [&](const amqp::Error& error) {
    // That error comes only after access was granted, so it shows that the key may listen.
    outcome = error.condition == "amqp:link:stolen" ? Ok() : client.Explain(error);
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
