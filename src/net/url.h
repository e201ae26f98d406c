#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay::net {

struct Url {
  std::string scheme;  // lower case
  std::string host;    // lower case; an IPv6 address has no brackets
  int port = 0;        // 0 if none was written
  std::string path;    // with no trailing slash
  std::string query;

  // Scheme, host, port and path.
  std::string Base() const;
  int PortOrUsual() const { return port != 0 ? port : (scheme == "https" ? 443 : 80); }
};

// Failures never quote `text`. Without a scheme, `default_scheme` is assumed.
Result<Url> ParseUrl(std::string_view text, std::string_view default_scheme);

// The decoded value of the first parameter of that name in a query.
std::optional<std::string> QueryParameter(std::string_view query, std::string_view name);

// "host:port", with brackets around an IPv6 address.
std::string HostAndPort(const std::string& host, int port);
bool IsIpAddress(const std::string& host);
bool IsLoopback(const std::string& host);
// True for a private or loopback address, and for a name that only a site's own network resolves.
bool IsOnSite(const std::string& host);
// True if `host` is an IPv4 address in `network`, which is written as in 10.0.0.0/8.
bool IsInNetwork(const std::string& host, std::string_view network);

}  // namespace forebay::net
