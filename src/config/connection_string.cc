#include "config/connection_string.h"

#include "base/text.h"
#include "net/url.h"

namespace forebay::config {
namespace {

// Azurite's well-known account, which is no secret.
const QueueParts kDevelopmentStorage = {
    "http://127.0.0.1:10001/devstoreaccount1", "devstoreaccount1",
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="};

}  // namespace

Status CheckPlaintext(const std::string& host, bool tls, bool allow_plaintext) {
  if (tls || allow_plaintext || net::IsLoopback(host)) return Ok();
  return Invalid(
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
    return Invalid(
        pairs.contains("hostname")
            ? "this is an IoT Hub service or device string; use the Event Hub-compatible "
              "one, under the IoT hub's Built-in endpoints"
            : "it has no Endpoint=sb://...");
  }
  const Result<net::Url> endpoint = net::ParseUrl(pairs["endpoint"], "sb");
  if (!endpoint.ok()) return Within("Endpoint", endpoint.status());
  const std::string emulator = Lower(pairs["usedevelopmentemulator"]);
  if (!emulator.empty() && emulator != "true" && emulator != "false") {
    return Invalid("UseDevelopmentEmulator must be true or false");
  }

  const HubKey key{pairs["sharedaccesskeyname"], pairs["sharedaccesskey"],
                   pairs["sharedaccesssignature"]};
  HubAccess access{endpoint->host, endpoint->port, emulator != "true",
                   pairs["entitypath"].empty() ? hub : pairs["entitypath"], key};
  RETURN_IF_ERROR(CheckPlaintext(access.host, access.tls, allow_plaintext));
  if (!key.signature.empty() && !(key.name + key.key).empty()) {
    return Invalid("give SharedAccessSignature or a key, not both");
  }
  if (key.signature.empty() && (key.name.empty() || key.key.empty())) {
    return Invalid("it needs SharedAccessKeyName and SharedAccessKey, or SharedAccessSignature");
  }
  if (access.hub.empty()) return Invalid("it has no EntityPath, so event_hub_name is needed");
  if (!hub.empty() && !EqualIgnoringCase(hub, access.hub)) {
    return Invalid("its EntityPath contradicts event_hub_name; remove one of them");
  }
  if (!IsWord(access.hub, "._-")) {
    return Fail(Code::kInvalidArgument,
                "{} may have only letters, digits, dots, hyphens and underscores",
                hub.empty() ? "its EntityPath" : "event_hub_name");
  }
  return access;
}

Result<QueueAccess> MakeQueueAccess(const QueueParts& written, bool allow_plaintext) {
  const Result<net::Url> url = net::ParseUrl(written.endpoint, "https");
  if (!url.ok()) return Within("the endpoint", url.status());
  if (url->scheme != "https" && url->scheme != "http")
    return Invalid("the endpoint must be https://");
  if (!url->query.empty()) return Invalid("the endpoint has a query; give that as sas_token");
  RETURN_IF_ERROR(CheckPlaintext(url->host, url->scheme == "https", allow_plaintext));

  QueueAccess access{.endpoint = url->Base(), .account = Lower(written.account)};
  if (access.account.empty()) {
    const bool in_path = !url->path.empty() && url->host.find(".queue.") == std::string::npos;
    access.account = in_path ? Split(url->path, '/')[1] : Split(url->host, '.')[0];
  }
  if (!IsWord(access.account, "-:"))
    return Invalid("an account's name has only letters and digits");
  if (!written.needs_key) return access;
  if (written.key.empty() == written.sas_query.empty()) {
    return Invalid("it needs either an AccountKey or a SharedAccessSignature");
  }
  const QueueKey key{FromBase64(written.key).value_or(""),
                     written.sas_query.substr(written.sas_query.starts_with('?') ? 1 : 0)};
  if (!written.key.empty() && key.key.empty()) return Invalid("the account key is not base64");
  if (written.key.empty() && (("&" + key.sas_query).find("&sig=") == std::string::npos ||
                              !IsWord(key.sas_query, "&=%-._~:+/,"))) {
    return Invalid("the SAS token must be the query alone, as in sv=...&sig=...");
  }
  access.key = key;
  return access;
}

Result<QueueAccess> ParseQueueAccess(std::string_view text, bool allow_plaintext) {
  ASSIGN_OR_RETURN(auto pairs, SplitConnectionString(text));
  QueueParts written{pairs["queueendpoint"], pairs["accountname"], pairs["accountkey"],
                     pairs["sharedaccesssignature"]};
  if (Lower(pairs["usedevelopmentstorage"]) == "true") {
    const std::string endpoint = written.endpoint;
    written = kDevelopmentStorage;
    if (!endpoint.empty()) written.endpoint = endpoint;
  }
  if (written.account.empty() && (written.endpoint.empty() || !written.key.empty())) {
    return Invalid("it has no AccountName; use the storage account's connection string");
  }
  if (written.endpoint.empty()) {
    pairs.insert({{"defaultendpointsprotocol", "https"}, {"endpointsuffix", "core.windows.net"}});
    written.endpoint = fmt::format("{}://{}.queue.{}", pairs["defaultendpointsprotocol"],
                                   written.account, pairs["endpointsuffix"]);
  }
  return MakeQueueAccess(written, allow_plaintext);
}

}  // namespace forebay::config
