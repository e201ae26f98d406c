// Reads the keys that several kinds of section share: addresses, proxy and trust, and Entra ID.
#include "base/text.h"
#include "config/connection_string.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

constexpr const char* kVmIdentityEndpoint = "http://169.254.169.254/metadata/identity/oauth2/token";
constexpr const char* kArcIdentityEndpoint =
    "http://127.0.0.1:40342/metadata/identity/oauth2/token";
constexpr const char* kArcTokensFolder = "/var/opt/azcmagent/tokens";

// A key's value, or else that of the variable that Azure's own tools read.
std::string KeyOrVariable(Section& section, const std::string& key, const std::string& variable) {
  if (const std::string value = section.Variable(variable); !section.Has(key) && !value.empty()) {
    return value;
  }
  return section.Require(key).value_or("");
}

// Such an address is answered by the machine's own host, and no router passes it on.
bool IsLinkLocal(const std::string& host) { return net::IsInNetwork(host, "169.254.0.0/16"); }

void ReadManagedIdentity(Section& section, bool allow_plaintext, Entra& entra) {
  std::string client_id;
  section.Read("client_id", client_id);
  entra.client_id = client_id;
  entra.url = section.Variable("IDENTITY_ENDPOINT");
  entra.identity_header = entra.url.empty() ? "" : section.Variable("IDENTITY_HEADER");
  const bool arc = entra.identity_header.empty() && !entra.url.empty() &&
                   !section.Variable("IMDS_ENDPOINT").empty();
  if (entra.identity_header.empty() && !arc) entra.url = kVmIdentityEndpoint;
  if (arc || section.Has("arc_tokens_folder")) {
    entra.arc_tokens_folder = kArcTokensFolder;
    section.Read("arc_tokens_folder", entra.arc_tokens_folder);
    entra.arc_tokens_folder = section.Resolve(entra.arc_tokens_folder);
    if (!arc) entra.url = kArcIdentityEndpoint;
    if (!client_id.empty())
      section.Mistake("client_id", "Azure Arc has only a system-assigned identity; remove this");
  }
  if (section.Has("identity_endpoint"))
    entra.url = section.Require("identity_endpoint").value_or("");
  const Result<net::Url> url = net::ParseUrl(entra.url, "http");
  if (!url.ok()) return section.Mistake("identity_endpoint", Message(url.status()));
  entra.url = url->Base();
  // The address in IDENTITY_ENDPOINT is Azure's own choice, and on the machine that hosts the app.
  if (!section.Has("identity_endpoint") || IsLinkLocal(url->host)) return;
  const Status safe = CheckPlaintext(url->host, url->scheme == "https", allow_plaintext);
  if (!safe.ok()) section.Mistake("identity_endpoint", Message(safe));
}

void ReadApplication(Section& section, bool allow_plaintext, Entra& entra) {
  const bool workload = entra.way == Entra::Way::kWorkloadIdentity;
  const auto need = [&](const char* key, const char* variable) {
    return workload ? KeyOrVariable(section, key, variable) : section.Require(key).value_or("");
  };
  const std::string tenant = need("tenant_id", "AZURE_TENANT_ID");
  if (!tenant.empty() && !IsWord(tenant, ".-"))
    section.Mistake("tenant_id", "is not an id or a domain");
  entra.client_id = need("client_id", "AZURE_CLIENT_ID");
  if (workload) {
    entra.token_file = section.Resolve(need("token_file", "AZURE_FEDERATED_TOKEN_FILE"));
  } else if (entra.way == Entra::Way::kClientCertificate) {
    if (section.Require("client_certificate_file"))
      section.ReadFileName("client_certificate_file", entra.certificate_file);
  } else {
    entra.client_secret = section.Require("client_secret").value_or("");
  }
  std::string authority = section.Variable("AZURE_AUTHORITY_HOST");
  if (section.Has("authority_host")) authority = section.Require("authority_host").value_or("");
  const auto url =
      CheckUrl(section, "authority_host",
               authority.empty() ? "login.microsoftonline.com" : authority, allow_plaintext);
  if (url) entra.url = fmt::format("{}/{}/oauth2/v2.0/token", url->Base(), tenant);
}

}  // namespace

std::optional<net::Url> CheckUrl(Section& section, const std::string& key, const std::string& text,
                                 bool allow_plaintext) {
  Result<net::Url> url = net::ParseUrl(text, "https");
  Status status = url.status();
  if (url.ok() && url->scheme != "https" && url->scheme != "http") {
    status = Fail(Code::kInvalidArgument, "must begin with https://");
  } else if (url.ok()) {
    status = CheckPlaintext(url->host, url->scheme == "https", allow_plaintext);
  }
  if (!status.ok()) {
    section.Mistake(key, Message(status));
    return std::nullopt;
  }
  url->path.clear();  // an address copied from the browser has one
  return *url;
}

net::Route ReadNetwork(Section& root) {
  const auto either_case = [&](const std::string& name) {
    const std::string lower = root.Variable(Lower(name));
    return lower.empty() ? root.Variable(name) : lower;
  };
  net::Route route{.no_proxy = either_case("NO_PROXY")};
  std::string proxy = either_case("HTTPS_PROXY");
  std::optional<Section> section = root.Table("network");
  const bool from_config = section && section->Has("proxy");
  bool allow_plaintext = false;
  if (section) {
    section->Read("allow_plaintext", allow_plaintext);
    if (from_config) proxy = section->Require("proxy").value_or("");
    if (section->Has("no_proxy")) route.no_proxy = section->Require("no_proxy").value_or("");
    section->ReadFileName("ca_file", route.ca_file);
    route.system_roots_too = true;
    section->RefuseOtherKeys();
  }
  if (proxy.empty() || EqualIgnoringCase(proxy, "none")) return route;
  Result<net::Proxy> parsed = net::ParseProxy(proxy);
  if (parsed.ok() && !parsed->credentials.empty() && !allow_plaintext &&
      !net::IsLoopback(parsed->host)) {
    parsed = Invalid(
        "the proxy's password would cross the network without TLS; set allow_plaintext = true "
        "under [network] if you mean it");
  }
  if (parsed.ok()) {
    route.proxy = *parsed;
  } else if (from_config) {
    section->Mistake("proxy", Message(parsed.status()));
  } else {
    root.Mistake(Node{.key = "HTTPS_PROXY", .line = 1}, Message(parsed.status()));
  }
  return route;
}

void ReadRoots(Section& section, net::Route& route) {
  section.ReadFileName("ca_file", route.ca_file);
  if (section.Has("ca_file")) route.system_roots_too = false;
}

std::optional<Entra> ReadEntra(Section& section, const std::string& type, bool allow_plaintext,
                               const std::set<std::string>& own_keys) {
  const auto chosen = std::ranges::find(kEntraTypes, type);
  std::optional<Entra> entra;
  if (chosen != kEntraTypes.end()) entra = {static_cast<Entra::Way>(chosen - kEntraTypes.begin())};
  const std::map<std::string, std::vector<std::string>> types_by_key = {
      {"tenant_id", {"client_secret", "workload_identity", "client_certificate"}},
      {"authority_host", {"client_secret", "workload_identity", "client_certificate"}},
      {"client_id", kEntraTypes},
      {"client_secret", {"client_secret"}},
      {"token_file", {"workload_identity"}},
      {"client_certificate_file", {"client_certificate"}},
      {"arc_tokens_folder", {"managed_identity"}},
      {"identity_endpoint", {"managed_identity"}}};
  for (const auto& [key, types] : types_by_key) {
    if (!section.Has(key) || std::ranges::count(types, type) > 0 ||
        (!entra && own_keys.contains(key)))
      continue;
    section.Mistake(key,
                    fmt::format("needs authentication_type = \"{}\"", Join(types, "\" or \"")));
  }
  if (entra && entra->way == Entra::Way::kManagedIdentity) {
    ReadManagedIdentity(section, allow_plaintext, *entra);
  } else if (entra) {
    ReadApplication(section, allow_plaintext, *entra);
  }
  return entra;
}

}  // namespace forebay::config
