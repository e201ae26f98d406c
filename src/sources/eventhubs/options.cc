#include "sources/eventhubs/options.h"

#include "base/text.h"
#include "base/time_text.h"
#include "config/connection_string.h"
#include "config/readers.h"
#include "config/reload.h"

namespace forebay::eventhubs {

namespace {

void ReadNamespace(config::Section& section, Options& hubs) {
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
  const auto url = config::CheckUrl(section, "namespace", ReplaceAll(address, "sb://", ""),
                                    hubs.allow_plaintext);
  if (!url) return;
  hubs.access.host = url->host;
  // The portal shows the namespace with the port of its web address.
  hubs.access.port = url->port == 443 ? 0 : url->port;
  hubs.access.tls = url->scheme == "https";
}

void ReadAccess(config::Section& section, Options& hubs) {
  std::vector<std::string> types = {"connection_string"};
  types.insert(types.end(), config::kEntraTypes.begin(), config::kEntraTypes.end());
  std::size_t type = 0;
  section.Read("authentication_type", types, type);
  hubs.entra = config::ReadEntra(section, types[type], hubs.allow_plaintext);
  if (hubs.entra) return ReadNamespace(section, hubs);
  if (section.Has("namespace")) {
    section.Mistake("namespace",
                    "needs an authentication_type of Entra ID: " + Join(config::kEntraTypes, ", "));
  }
  std::string hub;
  section.Read("event_hub_name", hub);
  const auto text = section.Require("connection_string");
  if (!text) return;
  const Result<HubAccess> access = ParseHubAccess(*text, hub, hubs.allow_plaintext);
  if (access.ok()) hubs.access = *access;
  if (!access.ok()) section.Mistake("connection_string", Message(access.status()));
}

void ReadTransport(config::Section& section, Options& hubs) {
  std::string custom;
  section.Read("custom_endpoint", custom);
  const Result<net::Url> url = net::ParseUrl(custom, "sb");
  if (url.ok()) {
    hubs.custom_host = url->host;
    hubs.custom_port = url->port;
  }
  const Status usable =
      url.ok() ? config::CheckPlaintext(url->host, hubs.access.tls, hubs.allow_plaintext)
               : url.status();
  if (!custom.empty() && !usable.ok()) section.Mistake("custom_endpoint", Message(usable));
  section.Read("transport", {"amqp", "websocket"}, hubs.transport);
  const bool web_address =
      url.ok() && (url->port == 443 || url->scheme == "https" || url->scheme == "wss");
  if (!section.Has("transport") && (hubs.access.websockets || web_address))
    hubs.transport = Transport::kWebSocket;
}

void ReadStart(config::Section& section, Options& hubs) {
  section.Read("start_mode", {"earliest", "latest"}, hubs.start_mode);
  const config::Node* node = section.Find("start_time");
  if (node == nullptr) return;
  // TOML has a type of its own for a time without quotes.
  const std::optional<std::string> text =
      node->kind == config::Node::Kind::kOther ? node->text : section.Require("start_time");
  const std::optional<std::int64_t> micros = ParseInstant(text.value_or(""));
  if (micros) hubs.start_time_ms = *micros / 1000;
  if (text && !micros)
    section.Mistake(*node, R"(must be a time with its zone, as in "2026-03-18T12:00:00Z")");
  if (section.Has("start_mode")) section.Mistake(*node, "give start_mode or this, not both");
}

void ReadPartitions(config::Section& section, Options& hubs) {
  const config::Node* node = section.Find("partitions");

  if (node == nullptr) return;
  const bool list = node->kind == config::Node::Kind::kArray;
  if (!list && Lower(section.Text(*node).value_or("all")) == "all") return;
  hubs.partitions.emplace();
  bool sound = list;
  for (const config::Node& item : node->children) {
    const auto number = ParseNumber<unsigned>(section.Text(item).value_or("0"));
    sound = sound && number;
    hubs.partitions->insert(std::to_string(number.value_or(0)));
  }
  if (!sound) section.Mistake(*node, R"(expected a list such as [0, 1, 2], or "all")");
}

}  // namespace

void ReadOptions(config::Section& section, const net::Route& route, config::Source& source) {
  Options hubs;
  hubs.route = route;
  section.Read("allow_plaintext", hubs.allow_plaintext);
  ReadAccess(section, hubs);
  ReadTransport(section, hubs);
  config::ReadRoots(section, hubs.route);
  ReadPartitions(section, hubs);
  section.Read("consumer_group", hubs.consumer_group);
  if (EqualIgnoringCase(hubs.consumer_group, "$Default")) {
    hubs.consumer_group = "$Default";
  } else if (!IsWord(hubs.consumer_group, "._-")) {
    section.Mistake("consumer_group", "has only letters, digits, dots, hyphens and underscores");
  }
  ReadStart(section, hubs);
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
  hubs.longest_pause = std::min(hubs.longest_pause, hubs.operation_timeout);

  source.scope = {hubs.access.host, hubs.access.hub, hubs.consumer_group};
  source.wants_leases = !section.Has("partitions");
  source.compacted = hubs.compacted;
  source.options = std::move(hubs);
}

bool RotateCredentials(const config::Source& running, const config::Source& next) {
  const HubAccess& old = running.as<Options>().access;
  const HubAccess& fresh = next.as<Options>().access;
  if (std::tie(old.host, old.port, old.tls, old.hub) !=
          std::tie(fresh.host, fresh.port, fresh.tls, fresh.hub) ||
      !config::Rotate(running.as<Options>().entra, next.as<Options>().entra)) {
    return false;
  }
  old.key.Rotate(fresh.key.get());
  return true;
}

Result<HubAccess> ParseHubAccess(std::string_view text, const std::string& hub,
                                 bool allow_plaintext) {
  ASSIGN_OR_RETURN(auto pairs, config::SplitConnectionString(text));
  if (pairs["endpoint"].empty()) {
    return Invalid(
        pairs.contains("hostname")
            ? "this is an IoT Hub service or device string; use the Event Hub-compatible "
              "one, under the IoT hub's Built-in endpoints"
            : "it has no Endpoint=sb://...");
  }
  const Result<net::Url> endpoint = net::ParseUrl(pairs["endpoint"], "sb");
  if (!endpoint.ok()) return Within("Endpoint", endpoint.status());
  const std::string emulator = Lower(pairs["usedevelopmentemulator"]);
  if (!emulator.empty() && emulator != "true" && emulator != "false") {
    return Invalid("UseDevelopmentEmulator must be true or false");
  }

  const std::string transport = Lower(pairs["transporttype"]);

  const HubKey key{pairs["sharedaccesskeyname"], pairs["sharedaccesskey"],
                   pairs["sharedaccesssignature"]};
  HubAccess access{endpoint->host,
                   endpoint->port,
                   emulator != "true",
                   pairs["entitypath"].empty() ? hub : pairs["entitypath"],
                   key,
                   transport == "amqpwebsockets"};
  RETURN_IF_ERROR(config::CheckPlaintext(access.host, access.tls, allow_plaintext));
  if (!key.signature.empty() && !(key.name + key.key).empty()) {
    return Invalid("give SharedAccessSignature or a key, not both");
  }
  if (key.signature.empty() && (key.name.empty() || key.key.empty())) {
    return Invalid("it needs SharedAccessKeyName and SharedAccessKey, or SharedAccessSignature");
  }
  if (access.hub.empty()) return Invalid("it has no EntityPath, so event_hub_name is needed");
  if (!hub.empty() && !EqualIgnoringCase(hub, access.hub)) {
    return Invalid("its EntityPath contradicts event_hub_name; remove one of them");
  }
  if (!IsWord(access.hub, "._-")) {
    return Fail(Code::kInvalidArgument,
                "{} may have only letters, digits, dots, hyphens and underscores",
                hub.empty() ? "its EntityPath" : "event_hub_name");
  }
  return access;
}

}  // namespace forebay::eventhubs
