#include "base/text.h"
#include "config/connection_string.h"
#include "config/readers.h"

namespace forebay::config {

namespace {

void ReadNamespace(Section& section, EventHubs& hubs) {
  if (section.Has("connection_string")) {
    section.Mistake("connection_string", "cannot be mixed with Entra ID; give `namespace` instead");
  }
  hubs.access.hub = section.Require("event_hub_name").value_or("");
  if (!hubs.access.hub.empty() && !IsWord(hubs.access.hub, "._-")) {
    section.Mistake("event_hub_name", "has only letters, digits, dots, hyphens and underscores");
  }
  const auto text = section.Require("namespace");
  if (!text) return;
  const std::string address = IsWord(*text, "-") && Lower(*text) != "localhost"
                                  ? *text + ".servicebus.windows.net"
                                  : Lower(*text);
  const auto url =
      CheckUrl(section, "namespace", ReplaceAll(address, "sb://", ""), hubs.allow_plaintext);
  if (!url) return;
  hubs.access.host = url->host;
  // The portal shows the namespace with the port of its web address.
  hubs.access.port = url->port == 443 ? 0 : url->port;
  hubs.access.tls = url->scheme == "https";
}

void ReadAccess(Section& section, EventHubs& hubs) {
  std::vector<std::string> types = {"connection_string"};
  types.insert(types.end(), kEntraTypes.begin(), kEntraTypes.end());
  std::size_t type = 0;
  section.Read("authentication_type", types, type);
  hubs.entra = ReadEntra(section, types[type], hubs.allow_plaintext);
  if (hubs.entra) return ReadNamespace(section, hubs);
  if (section.Has("namespace")) {
    section.Mistake("namespace",
                    "needs an authentication_type of Entra ID: " + Join(kEntraTypes, ", "));
  }
  std::string hub;
  section.Read("event_hub_name", hub);
  const auto text = section.Require("connection_string");
  if (!text) return;
  const Result<HubAccess> access = ParseHubAccess(*text, hub, hubs.allow_plaintext);
  if (access.ok()) hubs.access = *access;
  if (!access.ok()) section.Mistake("connection_string", Message(access.status()));
}

void ReadPartitions(Section& section, EventHubs& hubs) {
  const Node* node = section.Find("partitions");
  hubs.assigned_by_hand = node != nullptr;
  if (node == nullptr) return;
  const bool list = node->kind == Node::Kind::kArray;
  if (!list && Lower(section.Text(*node).value_or("all")) == "all") return;
  hubs.partitions.emplace();
  bool sound = list;
  for (const Node& item : node->children) {
    const auto number = ParseNumber<unsigned>(section.Text(item).value_or("0"));
    sound = sound && number;
    hubs.partitions->insert(std::to_string(number.value_or(0)));
  }
  if (!sound) section.Mistake(*node, R"(expected a list such as [0, 1, 2], or "all")");
}

}  // namespace

EventHubs ReadEventHubs(Section& section, const net::Route& route) {
  EventHubs hubs{.route = route};
  section.Read("allow_plaintext", hubs.allow_plaintext);
  ReadAccess(section, hubs);
  section.Read("transport", {"amqp", "websocket"}, hubs.transport);
  ReadRoots(section, hubs.route);
  ReadPartitions(section, hubs);
  section.Read("consumer_group", hubs.consumer_group);
  if (EqualIgnoringCase(hubs.consumer_group, "$Default")) {
    hubs.consumer_group = "$Default";
  } else if (!IsWord(hubs.consumer_group, "._-")) {
    section.Mistake("consumer_group", "has only letters, digits, dots, hyphens and underscores");
  }
  section.Read("start_mode", {"earliest", "latest"}, hubs.start_mode);
  section.Read("on_gap", {"stop", "continue"}, hubs.on_gap);
  section.Read("compacted", hubs.compacted);
  section.Read("exclusive", hubs.exclusive);
  section.Read("max_batch_size", {1, 8000}, hubs.max_batch_size);
  section.ReadMillis("poll_timeout_ms", {1, 5000}, hubs.poll_timeout);
  section.Read("prefetch_count", {1, 8000}, hubs.prefetch_count);
  if (hubs.prefetch_count < hubs.max_batch_size) {
    section.Mistake("prefetch_count", fmt::format("is {}, and must be at least max_batch_size ({})",
                                                  hubs.prefetch_count, hubs.max_batch_size));
  }
  section.ReadMillis("partition_refresh_ms", {100, 3'600'000}, hubs.partition_refresh);
  section.ReadSeconds("token_lifetime_seconds", {2, 86'400}, hubs.token_lifetime);
  section.ReadMillis("operation_timeout_ms", {100, 600'000}, hubs.operation_timeout);
  return hubs;
}

}  // namespace forebay::config
