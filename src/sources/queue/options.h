// The config of a Queue Storage source. docs/sources/queue-storage.md describes each key.
#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "relay/intake/options.h"

namespace forebay::queue {

struct QueueKey {
  std::string key;        // decoded
  std::string sas_query;  // in place of the key; no leading question mark
};

struct QueueAccess {
  std::string endpoint;  // of the account, with no trailing slash
  std::string account;
  Rotating<QueueKey> key;
};

struct Options : relay::QueueOptions {
  QueueAccess access;
  std::optional<config::Entra> entra;  // in place of the access's key
  net::Route route;
  bool allow_plaintext = false;
};

// As config::SourceKind describes them.
void ReadOptions(config::Section& section, const net::Route& route, config::Source& source);
void ReadShape(config::Section& section, config::RowShape& shape);
bool RotateCredentials(const config::Source& running, const config::Source& next);

}  // namespace forebay::queue
