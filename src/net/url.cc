#include "net/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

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

std::string FormDecode(std::string_view text) {
  const std::string spaced = ReplaceAll(text, "+", " ");
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, spaced.c_str(), static_cast<int>(spaced.size()), &size),
      &curl_free);
  return {decoded.get(), static_cast<std::size_t>(size)};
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
  for (const std::string_view parameter : Split(query, '&')) {
    const std::string_view key = parameter.substr(0, parameter.find('='));
    if (FormDecode(key) == name)
      return FormDecode(parameter.substr(std::min(parameter.size(), key.size() + 1)));
  }
  return std::nullopt;
}

std::string HostAndPort(const std::string& host, int port) {
  return fmt::format("{}:{}", Bracketed(host), port);
}

bool IsLoopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == 127;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

}  // namespace forebay::net
