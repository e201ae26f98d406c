#include "base/text.h"
#include "config/readers.h"
#include "net/url.h"

namespace forebay::config {

Listen ReadListen(Section& section) {
  const auto text = section.Require("listen");
  if (!text) return {};
  const Result<net::Url> url = net::ParseUrl(*text, "http");
  if (url.ok() && url->port != 0 && url->path.empty() &&
      (url->host == "localhost" || net::IsIpAddress(url->host)) &&
      text->find("://") == std::string::npos) {
    return {url->host, url->port};
  }
  section.Mistake("listen", R"(expected ADDRESS:PORT, as in "127.0.0.1:8080" or "0.0.0.0:8080")");
  return {};
}

}  // namespace forebay::config
