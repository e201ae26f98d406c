#include "net/route.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/text.h"
#include "net/url.h"

namespace forebay::net {
namespace {

bool Exempts(std::string_view entry, const std::string& host, int port) {
  if (entry == "*" || IsInNetwork(host, entry)) return true;
  entry.remove_prefix(std::min(entry.size(), entry.find_first_not_of("*.")));
  const std::string domain = "." + std::string(entry);
  return !entry.empty() &&
         (("." + host).ends_with(domain) || ("." + HostAndPort(host, port)).ends_with(domain));
}

}  // namespace

std::string Proxy::Authorization() const { return "Basic " + Base64(credentials); }

Result<Proxy> ParseProxy(std::string_view text) {
  text = Trim(text);
  if (const std::size_t scheme = text.find("://"); scheme != std::string_view::npos) {
    if (!EqualIgnoringCase(text.substr(0, scheme), "http")) {
      return Fail(Code::kInvalidArgument,
                  "only an http:// proxy is supported; traffic through it is still encrypted");
    }
    text.remove_prefix(scheme + 3);
  }
  Proxy proxy;
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    proxy.credentials = PercentDecode(text.substr(0, at));
    if (proxy.credentials.find(':') == std::string::npos) proxy.credentials += ':';
    text.remove_prefix(at + 1);
  }
  ASSIGN_OR_RETURN(const Url url, ParseUrl(text, "http"));
  proxy.host = url.host;
  proxy.port = url.port != 0 ? url.port : 80;
  return proxy;
}

Status ExplainProxyRefusal(int status, const std::string& host) {
  if (status == 407 || status == 401) {
    return Fail(Code::kUnauthenticated,
                "the proxy refused the login; give it as http://USER:PASSWORD@HOST:PORT");
  }
  if (status == 403) {
    return Fail(Code::kPermissionDenied, "the proxy forbids {}; have it allow CONNECT there", host);
  }
  return Fail(Code::kUnavailable, "the proxy answered HTTP {} when asked for {}", status, host);
}

std::optional<Proxy> Route::ProxyFor(const std::string& host, int port) const {
  Proxy now = proxy.get();
  if (now.host.empty() || (IsLoopback(host) && !IsLoopback(now.host))) return std::nullopt;
  for (const absl::string_view entry : absl::StrSplit(no_proxy, absl::ByAnyChar(", ;"))) {
    if (Exempts(Lower({entry.data(), entry.size()}), host, port)) return std::nullopt;
  }
  return now;
}

}  // namespace forebay::net
