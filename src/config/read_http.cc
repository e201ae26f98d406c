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

void ReadTokens(Section& section, std::vector<std::string>& tokens) {
  const Node* node = section.Find("token");
  if (node == nullptr) return;
  const bool list = node->kind == Node::Kind::kArray;
  if (list && node->children.empty()) section.Mistake(*node, "the list is empty");
  for (const Node& item : list ? node->children : std::vector{*node}) {
    const auto token = section.Text(item);
    if (token == "") section.Mistake(item, "is empty");
    if (token) tokens.push_back(*token);
  }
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

Http ReadHttp(Section& section) {
  Http http{.listen = ReadListen(section)};
  std::vector<std::string> tokens;
  ReadTokens(section, tokens);
  http.tokens = tokens;
  if (http.listen.port != 0 && !net::IsLoopback(http.listen.host) && !section.Has("token")) {
    section.Mistake("token", "missing; it is required when listening beyond this machine");
  }
  section.ReadFileName("certificate_file", http.certificate_file);
  section.ReadFileName("key_file", http.key_file);
  if (http.certificate_file.empty() != http.key_file.empty()) {
    section.Mistake(http.key_file.empty() ? "key_file" : "certificate_file",
                    "missing; TLS needs both certificate_file and key_file");
  }
  section.ReadSize("max_request_size", {1 << 10, 32 << 20}, http.max_request_bytes);
  return http;
}

}  // namespace forebay::config
