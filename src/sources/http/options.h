// The config of an HTTP source. docs/configuration.md describes each key.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace forebay::http {

struct Options {
  config::Listen listen;
  Rotating<std::vector<std::string>> tokens;  // empty: none is asked for
  std::string certificate_file;
  std::string key_file;
  std::int64_t max_request_bytes = 8 << 20;
};

// As config::SourceKind describes them.
void ReadOptions(config::Section& section, const net::Route& route, config::Source& source);
bool RotateCredentials(const config::Source& running, const config::Source& next);

}  // namespace forebay::http
