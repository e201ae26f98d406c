#include "relay/delivery/consumers.h"

#include "config/digests.h"

namespace forebay::relay {

storage::Consumers ConsumersOf(const std::vector<config::Source>& sources) {
  storage::Consumers all;
  for (const config::Source& source : sources) {
    std::vector<storage::Consumer>& consumers = all[source.name];
    for (const config::Routing::Route& route : source.rows.routing.routes)
      consumers.push_back({route.name, RouteDigest(source.rows, route)});
  }
  return all;
}

}  // namespace forebay::relay
