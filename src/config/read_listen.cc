#include <arpa/inet.h>

#include "base/text.h"
#include "config/readers.h"
#include "net/url.h"

namespace forebay::config {
namespace {

bool IsAddress(const std::string& host) {
  in6_addr address{};
  return host == "localhost" || inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

}  // namespace

Listen ReadListen(Section& section) {
  const auto text = section.Require("listen");
  if (!text) return {};
  const Result<net::Url> url = net::ParseUrl(*text, "http");
  if (url.ok() && url->port != 0 && url->path.empty() && IsAddress(url->host) &&
      text->find("://") == std::string::npos) {
    return {url->host, url->port};
  }
  section.Mistake("listen", R"(expected ADDRESS:PORT, as in "127.0.0.1:8080" or "0.0.0.0:8080")");
  return {};
}

}  // namespace forebay::config
