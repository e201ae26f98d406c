#include "net/url.h"

#include <absl/strings/str_split.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <memory>

#include "base/text.h"

namespace forebay::net {
namespace {

std::string UrlPart(CURLU* url, CURLUPart which) {
  char* text = nullptr;
  curl_url_get(url, which, &text, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owned(text, &curl_free);
  return owned ? owned.get() : "";
}

std::string FormDecode(const std::string& text) {
  return PercentDecode(ReplaceAll(text, "+", " "));
}

std::optional<boost::asio::ip::address> ParseAddress(const std::string& host) {
  boost::system::error_code error;
  const auto address = boost::asio::ip::make_address(host, error);
  return error ? std::nullopt : std::optional(address);
}

std::string Bracketed(const std::string& host) {
  return host.find(':') == std::string::npos ? host : "[" + host + "]";
}

}  // namespace

std::string Url::Base() const {
  return scheme + "://" + (port == 0 ? Bracketed(host) : HostAndPort(host, port)) + path;
}

Result<Url> ParseUrl(std::string_view text, std::string_view default_scheme) {
  std::string whole(Trim(text));
  if (whole.find("://") == std::string::npos) whole = fmt::format("{}://{}", default_scheme, whole);
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), &curl_url_cleanup);
  const CURLUcode code = curl_url_set(parsed.get(), CURLUPART_URL, whole.c_str(),
                                      CURLU_NON_SUPPORT_SCHEME | CURLU_DISALLOW_USER);
  if (code != CURLUE_OK) {
    return Fail(Code::kInvalidArgument, "not a valid address ({})", Lower(curl_url_strerror(code)));
  }
  Url url{.scheme = Lower(UrlPart(parsed.get(), CURLUPART_SCHEME)),
          .host = Lower(UrlPart(parsed.get(), CURLUPART_HOST)),
          .port = ParseNumber<int>(UrlPart(parsed.get(), CURLUPART_PORT)).value_or(0),
          .path = UrlPart(parsed.get(), CURLUPART_PATH),
          .query = UrlPart(parsed.get(), CURLUPART_QUERY)};
  if (url.host.starts_with('[')) url.host = url.host.substr(1, url.host.size() - 2);
  if (!IsWord(url.host, ".-_:")) return Fail(Code::kInvalidArgument, "not a valid host name");
  while (url.path.ends_with('/')) url.path.pop_back();
  return url;
}

std::optional<std::string> QueryParameter(std::string_view query, std::string_view name) {
  for (const absl::string_view parameter : absl::StrSplit(std::string(query), '&')) {
    const std::pair<std::string, std::string> sides =
        absl::StrSplit(parameter, absl::MaxSplits('=', 1));
    if (FormDecode(sides.first) == name) return FormDecode(sides.second);
  }
  return std::nullopt;
}

std::string HostAndPort(const std::string& host, int port) {
  return fmt::format("{}:{}", Bracketed(host), port);
}

bool IsIpAddress(const std::string& host) { return ParseAddress(host).has_value(); }

bool IsLoopback(const std::string& host) {
  const auto address = ParseAddress(host);
  return address ? address->is_loopback() : host == "localhost";
}

bool IsOnSite(const std::string& host) {
  const auto address = ParseAddress(host);
  if (!address) {
    const std::string name = Lower(host);
    return name.find('.') == std::string::npos ||
           std::ranges::any_of(std::array{".local", ".lan", ".internal", ".home.arpa"},
                               [&](const char* domain) { return name.ends_with(domain); });
  }
  if (address->is_v6())
    return address->is_loopback() || address->to_v6().is_link_local() ||
           (address->to_v6().to_bytes()[0] & 0xFE) == 0xFC;
  return std::ranges::any_of(
      std::array{"127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"},
      [&](const char* network) { return IsInNetwork(host, network); });
}

bool IsInNetwork(const std::string& host, std::string_view network) {
  namespace ip = boost::asio::ip;
  boost::system::error_code error;
  const ip::network_v4 block = ip::make_network_v4(std::string(network), error);
  const auto address = ParseAddress(host);
  return !error && address && address->is_v4() &&
         ip::network_v4(address->to_v4(), block.prefix_length()).network() == block.network();
}

}  // namespace forebay::net
