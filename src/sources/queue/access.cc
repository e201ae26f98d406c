#include "sources/queue/access.h"

#include "base/text.h"
#include "config/connection_string.h"
#include "net/url.h"

namespace forebay::queue {
namespace {

// Azurite's well-known account, which is no secret.
const QueueParts kDevelopmentStorage = {
    "http://127.0.0.1:10001/devstoreaccount1", "devstoreaccount1",
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="};

}  // namespace

Result<QueueAccess> MakeQueueAccess(const QueueParts& written, bool allow_plaintext) {
  const Result<net::Url> url = net::ParseUrl(written.endpoint, "https");
  if (!url.ok()) return Within("the endpoint", url.status());
  if (url->scheme != "https" && url->scheme != "http")
    return Invalid("the endpoint must be https://");
  if (!url->query.empty()) return Invalid("the endpoint has a query; give that as sas_token");
  RETURN_IF_ERROR(config::CheckPlaintext(url->host, url->scheme == "https", allow_plaintext));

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
  ASSIGN_OR_RETURN(auto pairs, config::SplitConnectionString(text));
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

}  // namespace forebay::queue
