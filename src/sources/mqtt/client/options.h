// The config of an MQTT source. docs/sources/mqtt.md describes each key.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "sources/mqtt/messages/logging.h"
#include "sources/mqtt/messages/packets.h"

namespace forebay::mqtt {

struct Options {
  std::string host;
  int port = 0;
  bool tls = false;
  net::Route route;  // only for its certificates
  // Its certificate is then trusted as it stands, whoever has signed it and for whatever name.
  bool is_this_relay = false;
  std::string client_certificate_file;
  std::string client_key_file;
  std::string username;
  Secret password;
  Version version = Version::k5;
  std::string client_id;  // empty to derive one from the log's id
  Duration keepalive = 60s;
  Logging logging;

  std::string address() const;
};

// As config::SourceKind describes them.
void ReadOptions(config::Section& section, const net::Route& route, config::Source& source);
bool RotateCredentials(const config::Source& running, const config::Source& next);
void CheckBeside(config::Section& section, const config::Source& source,
                 const config::Source& earlier);

}  // namespace forebay::mqtt
