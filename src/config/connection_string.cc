#include "config/connection_string.h"

#include "base/text.h"
#include "net/url.h"

namespace forebay::config {
namespace {

Status Wrong(std::string_view why) { return Fail(Code::kInvalidArgument, "{}", why); }

}  // namespace

Status CheckPlaintext(const std::string& host, bool tls, bool allow_plaintext) {
  if (tls || allow_plaintext || net::IsLoopback(host)) return Ok();
  return Wrong(
      "this would cross the network without TLS; set allow_plaintext = true if you mean it");
}

Result<std::map<std::string, std::string>> SplitConnectionString(std::string_view text) {
  text = Trim(text);
  // Quotes that were pasted along with it.
  if (text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0]) {
    text = text.substr(1, text.size() - 2);
  }
  std::map<std::string, std::string> pairs;
  int position = 0;
  for (const std::string_view part : Split(text, ';')) {
    ++position;
    if (Trim(part).empty()) continue;
    const std::size_t equals = part.find('=');
    if (equals == std::string_view::npos) {
      return Fail(Code::kInvalidArgument, "part {} is not Name=value", position);
    }
    const std::string value(Trim(part.substr(equals + 1)));
    if (pairs.try_emplace(Lower(Trim(part.substr(0, equals))), value).first->second != value) {
      return Fail(Code::kInvalidArgument, "part {} contradicts an earlier one", position);
    }
  }
  return pairs;
}

Result<HubAccess> ParseHubAccess(std::string_view text, const std::string& hub,
                                 bool allow_plaintext) {
  ASSIGN_OR_RETURN(auto pairs, SplitConnectionString(text));
  if (pairs["endpoint"].empty()) {
    return Wrong(pairs.contains("hostname")
                     ? "this is an IoT Hub service or device string; use the Event Hub-compatible "
                       "one, under the IoT hub's Built-in endpoints"
                     : "it has no Endpoint=sb://...");
  }
  const Result<net::Url> endpoint = net::ParseUrl(pairs["endpoint"], "sb");
  if (!endpoint.ok()) return Within("Endpoint", endpoint.status());
  const std::string emulator = Lower(pairs["usedevelopmentemulator"]);
  if (!emulator.empty() && emulator != "true" && emulator != "false") {
    return Wrong("UseDevelopmentEmulator must be true or false");
  }

  HubAccess access{.host = endpoint->host,
                   .tls = emulator != "true",
                   .hub = pairs["entitypath"].empty() ? hub : pairs["entitypath"],
                   .key_name = pairs["sharedaccesskeyname"],
                   .key = pairs["sharedaccesskey"],
                   .signature = pairs["sharedaccesssignature"]};
  access.port = endpoint->port != 0 ? endpoint->port : (access.tls ? 5671 : 5672);
  RETURN_IF_ERROR(CheckPlaintext(access.host, access.tls, allow_plaintext));
  if (!access.signature.empty() && !(access.key_name + access.key).empty()) {
    return Wrong("give SharedAccessSignature or a key, not both");
  }
  if (access.signature.empty() && (access.key_name.empty() || access.key.empty())) {
    return Wrong("it needs SharedAccessKeyName and SharedAccessKey, or SharedAccessSignature");
  }
  if (access.hub.empty()) return Wrong("it has no EntityPath, so event_hub_name is needed");
  if (!hub.empty() && !EqualIgnoringCase(hub, access.hub)) {
    return Wrong("its EntityPath contradicts event_hub_name; remove one of them");
  }
  if (!IsWord(access.hub, "._-")) {
    return Wrong("a hub's name has only letters, digits, dots, hyphens and underscores");
  }
  return access;
}

}  // namespace forebay::config
