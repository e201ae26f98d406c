#include "app/leftovers.h"

#include "app/registry.h"
#include "base/traffic.h"
#include "heartbeat/sql.h"
#include "relay/ledger/departed.h"
#include "zerobus/catalog.h"

namespace forebay::app {

void RemoveLeftovers(const relay::Context& context, const config::Config& config) {
  // While the log cannot be written, the deletes would be staged again and again.
  if (!context.log.uncommitted().failing) {
    relay::ForgetDepartedSources(context, NamesOf(config.sources), ReplayableKinds()).IgnoreError();
  }

  std::set<std::string> names;
  const config::Source heartbeats = heartbeat::HeartbeatDestination(config.gateway);
  std::vector<const config::Source*> destinations;
  if (!heartbeats.table.empty()) destinations.push_back(&heartbeats);
  for (const config::Source& source : config.sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      names.insert(to->full_name());
      destinations.push_back(to);
    }
  }
  zerobus::RemoveOtherCachedColumns(config.wal.path, destinations);
  context.shared.ForgetCountersBut(names);
  for (const auto& [hop, bytes] : TrafficByHop()) {
    if (hop.kind == "source" && !names.contains(hop.name)) ForgetTraffic(hop);
  }
}

}  // namespace forebay::app
