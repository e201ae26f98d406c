#include "sources/eventhubs/describe.h"

#include <algorithm>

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

Result<sources::Heard> Overhear(const config::Source& source, Duration span) {
  constexpr std::int64_t kEventsOfAPartition = 30;
  constexpr std::size_t kMostPartitions = 32;
  Options options = source.as<Options>();
  options.operation_timeout = std::min<Duration>(options.operation_timeout, 10s);
  ASSIGN_OR_RETURN(relay::HubFacts hub, DescribeHub(options));
  std::ranges::stable_sort(hub.partitions, {}, &relay::PartitionFacts::empty);
  hub.partitions.resize(std::min(hub.partitions.size(), kMostPartitions));
  ASSIGN_OR_RETURN(const auto stream, net::Dial(EndpointOf(options)));
  Caller caller{Credential(options)};
  Client client(*stream, options, caller);
  sources::Heard heard;
  std::vector<std::unique_ptr<amqp::Link>> links;
  std::int64_t kept = 0;  // by the hub, of those that are asked for
  for (const relay::PartitionFacts& partition : hub.partitions) {
    const storage::Sequence after =
        std::max(partition.before_oldest(), partition.last - kEventsOfAPartition);
    kept += partition.last - after;
    const std::string address = ReaderAddress(options, partition.id);
    client.Authorize(address, [&, address, after] {
      links.push_back(client.Open(
          {.address = address,
           .selector = Selector(after),
           .on_message = [&](std::string_view message) { heard.Add(std::string(message)); },
           .on_closed = [&](const amqp::Error& error) { client.Abort(client.Explain(error)); }}));
      links.back()->Grant(kEventsOfAPartition);
    });
  }
  for (const Instant deadline = Now() + span; Now() < deadline && !heard.enough();) {
    RETURN_IF_ERROR(client.Pump(deadline));
    if (kept > 0 && std::ssize(heard.events()) >= kept) break;
  }
  return heard;
}

}  // namespace forebay::eventhubs
