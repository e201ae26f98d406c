// The config of an Event Hubs source. docs/sources/event-hubs.md describes each key.
#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "relay/intake/options.h"

namespace forebay::eventhubs {

struct HubKey {
  std::string name;
  std::string key;
  std::string signature;  // in place of those two
};

// What a connection string says.
struct HubAccess {
  std::string host;
  int port = 0;  // 0 for the transport's usual one
  bool tls = true;
  std::string hub;
  Rotating<HubKey> key;
  bool websockets = false;  // it asks for that transport
};

enum class Transport { kAmqp, kWebSocket };

struct Options : relay::HubOptions {
  HubAccess access;
  std::optional<config::Entra> entra;  // in place of the access's key
  Transport transport = Transport::kAmqp;
  // If given, what is dialled in place of the namespace. The port is 0 for the transport's own.
  std::string custom_host;
  int custom_port = 0;
  net::Route route;
  bool allow_plaintext = false;
  std::string consumer_group = "$Default";
  Duration token_lifetime = 1h;
  Duration operation_timeout = 60s;
};

// As config::SourceKind describes them.
void ReadOptions(config::Section& section, const net::Route& route, config::Source& source);
bool RotateCredentials(const config::Source& running, const config::Source& next);

// `hub` may be empty if the string has an EntityPath, and must otherwise agree with it. A failure
// never quotes the string.
Result<HubAccess> ParseHubAccess(std::string_view text, const std::string& hub,
                                 bool allow_plaintext);

}  // namespace forebay::eventhubs
