// The proxy that a client goes through, the certificates that it trusts, and the hop that it is on.
#pragma once

#include <optional>
#include <string>

#include "base/rotating.h"
#include "base/status.h"
#include "base/traffic.h"

namespace forebay::net {

// An HTTP proxy that tunnels with CONNECT.
struct Proxy {
  std::string host;  // empty for none
  int port = 0;
  std::string credentials;  // user:password, or empty

  // The value of Proxy-Authorization.
  std::string Authorization() const;
};

// [http://][USER:PASSWORD@]HOST[:PORT]. Failures never quote `text`.
Result<Proxy> ParseProxy(std::string_view text);

// What a proxy's answer to CONNECT, other than 200, means.
Status ExplainProxyRefusal(int status, const std::string& host);

struct Route {
  std::string ca_file;            // read for each connection
  bool system_roots_too = false;  // otherwise a ca_file takes their place
  Rotating<Proxy> proxy;
  std::string no_proxy;  // as NO_PROXY is written
  NetworkHop hop;        // that its bytes are counted under

  Route WithoutProxy() const {
    return {.ca_file = ca_file, .system_roots_too = system_roots_too, .hop = hop};
  }
  // Nothing means to connect directly. Loopback is always direct, unless the proxy is on loopback
  // too.
  std::optional<Proxy> ProxyFor(const std::string& host, int port) const;
};

}  // namespace forebay::net
