#include "auth/entra.h"

#include "base/files.h"
#include "base/text.h"

namespace forebay::auth {
namespace {

using Way = config::Entra::Way;

// The source's own thread waits for this.
constexpr Duration kTimeout = 15s;
constexpr std::size_t kMaxAssertionBytes = 64 << 10;

// " (AADSTS7000215)", if the reply has such a number.
std::string ErrorNumber(const std::string& body) {
  const std::string description = JsonMember(body, "error_description");
  const std::string first = description.substr(0, std::min<std::size_t>(16, description.find(':')));
  return first.starts_with("AADSTS") && ParseNumber(first.substr(6)) ? " (" + first + ")" : "";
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

Result<net::HttpRequest> Entra::Request() const {
  const std::string client_id = options_.client_id.get();
  const std::string client = client_id.empty() ? "" : "&client_id=" + PercentEncode(client_id);
  if (options_.way == Way::kManagedIdentity) {
    const bool app_service = !options_.identity_header.empty();
    return net::HttpRequest{
        "GET",
        fmt::format("{}?api-version={}&resource={}{}", options_.url,
                    app_service ? "2019-08-01" : "2018-02-01", PercentEncode(resource_), client),
        {app_service ? net::Headers::value_type("x-identity-header", options_.identity_header)
                     : net::Headers::value_type("metadata", "true")}};
  }
  std::string form =
      "grant_type=client_credentials&scope=" + PercentEncode(resource_ + "/.default") + client;
  if (options_.way == Way::kClientSecret) {
    form += "&client_secret=" + PercentEncode(options_.client_secret.get());
  } else {
    // The cluster replaces this file before what it holds expires.
    ASSIGN_OR_RETURN(const std::string assertion,
                     ReadTextFile(options_.token_file, kMaxAssertionBytes));
    form += "&client_assertion_type=" +
            PercentEncode("urn:ietf:params:oauth:client-assertion-type:jwt-bearer") +
            "&client_assertion=" + PercentEncode(Trim(assertion));
  }
  return net::HttpRequest{
      "POST", options_.url, {{"content-type", "application/x-www-form-urlencoded"}}, form};
}

Result<std::string> Entra::Fetch() {
  ASSIGN_OR_RETURN(const net::HttpRequest request, Request());
  ASSIGN_OR_RETURN(net::HttpResponse response, http_.Send(request, stop_));
  if (response.status == 200) return std::move(response.body);
  const bool managed = options_.way == Way::kManagedIdentity;
  const std::string said = fmt::format("{} answered HTTP {}{} when asked for a token",
                                       managed ? "the identity endpoint" : "Entra ID",
                                       response.status, ErrorNumber(response.body));
  // A machine's endpoint answers 404 and 410 while it is being updated.
  if (WorthRetrying(response.status) ||
      (managed && (response.status == 404 || response.status == 410))) {
    return Fail(Code::kUnavailable, "{}", said);
  }
  const char* advice = options_.way == Way::kClientSecret
                           ? "check tenant_id, client_id and client_secret"
                           : "check tenant_id, client_id and the federated credential";
  return Fail(Code::kUnauthenticated, "{}; {}", said,
              managed ? "assign this machine an identity, and check client_id" : advice);
}

}  // namespace forebay::auth
