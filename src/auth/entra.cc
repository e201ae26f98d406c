#include "auth/entra.h"

#include "auth/client_assertion.h"
#include "base/files.h"
#include "base/text.h"

namespace forebay::auth {
namespace {

using Way = config::Entra::Way;

// The source's own thread waits for this.
constexpr Duration kTimeout = 15s;
constexpr std::size_t kMaxAssertionBytes = 64 << 10;
constexpr std::size_t kMaxArcKeyBytes = 4096;

// " (AADSTS7000215)", if the reply has such a number.
std::string ErrorNumber(const std::string& body) {
  const std::string description = JsonMember(body, "error_description");
  const std::string first = description.substr(0, std::min<std::size_t>(16, description.find(':')));
  return first.starts_with("AADSTS") && ParseNumber(first.substr(6)) ? " (" + first + ")" : "";
}

// Arc's agent names a file that only privileged users can read, and wants its content back.
// Anything on this machine could pose as the agent, so no other file may be read for it.
Result<std::string> ReadArcKey(const std::string& challenge, const std::filesystem::path& folder) {
  const std::filesystem::path file =
      Trim(std::string_view(challenge).substr(challenge.find('=') + 1));
  if (file.extension() != ".key" || file != (folder / file.filename()).lexically_normal()) {
    return Fail(Code::kFailedPrecondition,
                "the identity endpoint asked for a file that is not a key in {}", folder.string());
  }
  const Result<std::string> key = ReadFile(file, kMaxArcKeyBytes);
  if (key.ok()) return std::string(Trim(*key));
  return Fail(
      Code::kPermissionDenied,
      "cannot read Azure Arc's key in {}; add the relay's user to the group himds, and restart it",
      folder.string());
}

const char* AdviceFor(Way way) {
  switch (way) {
    case Way::kClientSecret:
      return "check tenant_id, client_id and client_secret";
    case Way::kWorkloadIdentity:
      return "check tenant_id, client_id and the federated credential";
    case Way::kClientCertificate:
      return "check tenant_id, client_id, the clock, and that the application has this certificate";
    case Way::kManagedIdentity:
      break;
  }
  return "assign this machine an identity, and check client_id";
}

}  // namespace

// The machine's own identity endpoint is never behind a proxy.
Entra::Entra(config::Entra options, std::string resource, const net::Route& route,
             std::stop_token stop)
    : options_(std::move(options)),
      resource_(std::move(resource)),
      stop_(std::move(stop)),
      http_({options_.way == Way::kManagedIdentity ? route.WithoutProxy() : route, kTimeout}) {}

Result<Token> Entra::Get() {
  return cache_.Get([this] { return Fetch(); });
}

net::HttpRequest Entra::MachineRequest() const {
  const bool app_service = !options_.identity_header.empty();
  const char* version = options_.arc_tokens_folder.empty() ? "2018-02-01" : "2019-11-01";
  const std::string client_id = options_.client_id.get();
  return {"GET",
          fmt::format("{}?api-version={}&resource={}{}", options_.url,
                      app_service ? "2019-08-01" : version, PercentEncode(resource_),
                      client_id.empty() ? "" : "&client_id=" + PercentEncode(client_id)),
          {app_service ? net::Headers::value_type("x-identity-header", options_.identity_header)
                       : net::Headers::value_type("metadata", "true")}};
}

// Both files are read each time, since they are replaced before they expire.
Result<std::string> Entra::Assertion() const {
  if (options_.way == Way::kWorkloadIdentity)
    return ReadTextFile(options_.token_file, kMaxAssertionBytes);
  ASSIGN_OR_RETURN(const std::string pem,
                   ReadTextFile(options_.certificate_file, kMaxAssertionBytes));
  Result<std::string> assertion = SignClientAssertion(pem, options_.client_id.get(), options_.url);
  return assertion.ok() ? assertion : Within("client_certificate_file", assertion.status());
}

Result<net::HttpRequest> Entra::ApplicationRequest() const {
  std::string form =
      "grant_type=client_credentials&scope=" + PercentEncode(resource_ + "/.default") +
      "&client_id=" + PercentEncode(options_.client_id.get());
  if (options_.way == Way::kClientSecret) {
    form += "&client_secret=" + PercentEncode(options_.client_secret.get());
  } else {
    ASSIGN_OR_RETURN(const std::string assertion, Assertion());
    form += "&client_assertion_type=" +
            PercentEncode("urn:ietf:params:oauth:client-assertion-type:jwt-bearer") +
            "&client_assertion=" + PercentEncode(Trim(assertion));
  }
  return net::HttpRequest{
      "POST", options_.url, {{"content-type", "application/x-www-form-urlencoded"}}, form};
}

Result<net::HttpResponse> Entra::Ask() {
  ASSIGN_OR_RETURN(net::HttpRequest request,
                   options_.way == Way::kManagedIdentity ? MachineRequest() : ApplicationRequest());
  ASSIGN_OR_RETURN(net::HttpResponse response, http_.Send(request, stop_));
  if (options_.arc_tokens_folder.empty() || response.status != 401) return response;
  ASSIGN_OR_RETURN(
      const std::string key,
      ReadArcKey(net::Header(response.headers, "www-authenticate"), options_.arc_tokens_folder));
  request.headers["authorization"] = "Basic " + key;
  return http_.Send(request, stop_);
}

Result<TokenCache::Reply> Entra::Fetch() {
  ASSIGN_OR_RETURN(net::HttpResponse response, Ask());
  if (response.status == 200) return TokenCache::Reply{std::move(response.body)};
  const bool managed = options_.way == Way::kManagedIdentity;
  const std::string said = fmt::format("{} answered HTTP {}{} when asked for a token",
                                       managed ? "the identity endpoint" : "Entra ID",
                                       response.status, ErrorNumber(response.body));
  // A machine's endpoint answers 404 and 410 while it is being updated.
  if (WorthRetrying(response.status) ||
      (managed && (response.status == 404 || response.status == 410))) {
    return Fail(Code::kUnavailable, "{}", said);
  }
  return Fail(Code::kUnauthenticated, "{}; {}", said, AdviceFor(options_.way));
}

}  // namespace forebay::auth
