#include "sources/http/options.h"

#include "config/readers.h"
#include "net/url.h"

namespace forebay::http {
namespace {

void ReadTokens(config::Section& section, std::vector<std::string>& tokens) {
  const config::Node* node = section.Find("token");
  if (node == nullptr) return;
  const bool list = node->kind == config::Node::Kind::kArray;
  if (list && node->children.empty()) section.Mistake(*node, "the list is empty");
  for (const config::Node& item : list ? node->children : std::vector{*node}) {
    const auto token = section.Text(item);
    if (token == "") section.Mistake(item, "is empty");
    if (token) tokens.push_back(*token);
  }
}

}  // namespace

void ReadOptions(config::Section& section, const net::Route& /*route*/, config::Source& source) {
  Options http{.listen = config::ReadListen(section)};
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
  source.scope = {"", source.name};
  source.listen = http.listen;
  source.options = std::move(http);
}

bool RotateCredentials(const config::Source& running, const config::Source& next) {
  if (running.listen != next.listen) return false;
  running.as<Options>().tokens.Rotate(next.as<Options>().tokens.get());
  return true;
}

}  // namespace forebay::http
