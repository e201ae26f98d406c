// The config of an MQTT source that is the broker. docs/mqtt-broker.md describes each key.
#pragma once

#include <map>

#include "config/config.h"
#include "sources/mqtt/messages/logging.h"

namespace forebay::mqtt::broker {

struct User {
  std::optional<std::string> password;  // without one, the user logs in by certificate
  std::vector<std::string> publish;     // filters, like the next
  std::vector<std::string> subscribe;
  bool is_anonymous = false;  // and so may do anything

  bool MayPublish(std::string_view topic) const;
  bool MayReceive(std::string_view topic) const;
  // True if it may receive some topic that the filter matches.
  bool MaySubscribe(std::string_view filter) const;
};

struct Options {
  config::Listen listen;
  std::string certificate_file;  // empty without TLS
  std::string key_file;
  std::string client_ca_file;
  std::map<std::string, User> users;  // with none, every client is anonymous
  std::int64_t max_packet_bytes = 4 << 20;
  Logging logging;

  std::string address() const;
  bool Logs(std::string_view topic) const;
  // Null if there is none. The anonymous user has no name.
  const User* FindUser(const std::string& name) const;
};

// As config::SourceKind describes it.
void ReadOptions(config::Section& section, config::Source& source);

}  // namespace forebay::mqtt::broker
