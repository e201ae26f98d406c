#include "sources/http/options.h"

#include "base/text.h"
#include "config/readers.h"
#include "net/url.h"
#include "sources/http/details.h"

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
  bool allow_plaintext = false;
  section.Read("allow_plaintext", allow_plaintext);
  if (http.listen.port != 0 && !net::IsLoopback(http.listen.host) && !tokens.empty() &&
      http.certificate_file.empty() && !allow_plaintext) {
    section.Mistake("listen",
                    "the token would cross the network without TLS; set certificate_file and "
                    "key_file, or allow_plaintext = true if you mean it");
  }
  section.ReadSize("max_request_size", {1 << 10, 32 << 20}, http.max_request_bytes);
  section.Read("path", http.path);
  if (http.path != kAnyPath && (!http.path.starts_with('/') || !IsWord(http.path, "/-._~%:@+=,")))
    section.Mistake("path", R"(expected a path such as "/telegraf", or "*" for any)");
  http.path = PathOf(http.path);
  section.ReadSpan("idempotency_window", http.idempotency_window);
  source.scope = {"", source.name};
  source.listen = http.listen;
  source.options = std::move(http);
}

bool RotateCredentials(const config::Source& running, const config::Source& next) {
  if (running.listen != next.listen) return false;
  running.as<Options>().tokens.Rotate(next.as<Options>().tokens.get());
  return true;
}

void CheckBeside(config::Section& section, const config::Source& source,
                 const config::Source& earlier) {
  const auto& mine = source.as<Options>();
  const auto& theirs = earlier.as<Options>();
  if (mine.listen.port == 0 || mine.listen != theirs.listen) return;
  if (mine.path == theirs.path)
    section.Mistake("listen", fmt::format("source {} listens there too; give each its own `path`",
                                          earlier.name));
  if (mine.certificate_file != theirs.certificate_file || mine.key_file != theirs.key_file)
    section.Mistake(
        "certificate_file",
        fmt::format(
            "source {} listens there too, so both need the same certificate_file and key_file",
            earlier.name));
}

}  // namespace forebay::http
