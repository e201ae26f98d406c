// The config of an HTTP source. docs/sources/http.md describes each key.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace forebay::http {

constexpr std::string_view kAnyPath = "*";

struct Options {
  config::Listen listen;
  std::string path = "/events";               // or kAnyPath
  Rotating<std::vector<std::string>> tokens;  // empty: none is asked for
  std::string certificate_file;
  std::string key_file;
  std::int64_t max_request_bytes = 8 << 20;
  Duration idempotency_window{};  // zero if Idempotency-Key is not heeded
};

// As config::SourceKind describes them.
void ReadOptions(config::Section& section, const net::Route& route, config::Source& source);
bool RotateCredentials(const config::Source& running, const config::Source& next);
void CheckBeside(config::Section& section, const config::Source& source,
                 const config::Source& earlier);

}  // namespace forebay::http
