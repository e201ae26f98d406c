// The config of an OPC UA source. docs/sources/opc-ua.md describes each key.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "config/config.h"
#include "sources/opcua/node.h"

namespace forebay::opcua {

struct Tag {
  std::string name;
  std::string node_text;  // as written
  NodeName node;
  Duration sampling_interval{};
  std::uint32_t queue_size = 0;
};

// The header that `forebay browse` writes. The last two columns are only for people.
inline constexpr std::array kBrowsedColumns = {"tag", "node",
                                               "type",  // of the present value
                                               "value"};

enum class Security { kSignAndEncrypt, kSign, kNone };

// A certificate and its private key, each in PEM or DER.
struct KeyFiles {
  std::string certificate;
  std::string key;
};

struct Options {
  std::string endpoint;
  std::string host;
  int port = 0;
  Security security = Security::kSignAndEncrypt;
  bool allows_plaintext = false;   // by its key, or since the server is on this machine
  std::string server_fingerprint;  // the bytes of a SHA-256 or a SHA-1; empty if none is pinned
  KeyFiles client;                 // empty for the certificate that the relay makes
  std::string username;
  Secret password;
  KeyFiles user;
  Duration publishing_interval = 1s;
  Duration recovery_window = 10min;
  Duration operation_timeout = 10s;
  bool fill_from_history = true;
  // Shared, since each route has a copy of the options.
  std::shared_ptr<const std::vector<Tag>> tags;
};

// As config::SourceKind describes them.
void ReadOptions(config::Section& section, const net::Route& route, config::Source& source);
bool RotateCredentials(const config::Source& running, const config::Source& next);

}  // namespace forebay::opcua
