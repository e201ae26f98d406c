#include "auth/workspace.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "auth/entra.h"
#include "base/redact.h"
#include "base/text.h"

namespace forebay::auth {
namespace {

using Json = nlohmann::json;

std::string Privileges(const std::string& table) {
  const auto on = [](const char* type, const std::string& path, const Json& privileges) {
    return Json{{"type", "unity_catalog_privileges"},
                {"object_type", type},
                {"object_full_path", path},
                {"privileges", privileges}};
  };
  Json write = on("TABLE", table, Json::array({"SELECT", "MODIFY"}));
  write["operations"] = Json::array({"zerobuswrite"});
  return Json::array({on("CATALOG", table.substr(0, table.find('.')), Json::array({"USE CATALOG"})),
                      on("SCHEMA", table.substr(0, table.rfind('.')), Json::array({"USE SCHEMA"})),
                      write})
      .dump();
}

}  // namespace

Workspace::Workspace(config::Target target, std::string table)
    : target_(std::move(target)), table_(std::move(table)) {}

net::HttpClient& Workspace::http() {
  if (!http_) http_.emplace(net::HttpOptions{.route = target_.route, .tells_time = true});
  return *http_;
}

Result<std::string> Workspace::Token(const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const auth::Token token, cache_.Get([&] { return Fetch(stop); }));
  return token.value;
}

Result<TokenCache::Reply> Workspace::Fetch(const std::stop_token& stop) {
  net::Headers headers = {{"content-type", "application/x-www-form-urlencoded"}};
  std::string form = "scope=all-apis";
  std::string secret = target_.client_secret.get();
  Instant dies_by = kNever;
  if (target_.entra) {
    ASSIGN_OR_RETURN(const auth::Token subject,
                     Entra(*target_.entra, target_.token_audience, target_.route, stop).Get());
    secret = subject.value;
    dies_by = subject.expires_at;  // an exchanged token dies with the one that it was given for
    form += fmt::format("&grant_type={}&subject_token_type={}&subject_token={}&client_id={}",
                        PercentEncode("urn:ietf:params:oauth:grant-type:token-exchange"),
                        PercentEncode("urn:ietf:params:oauth:token-type:jwt"),
                        PercentEncode(secret), PercentEncode(target_.client_id.get()));
  } else {
    form += "&grant_type=client_credentials";
    headers["authorization"] = "Basic " + Base64(target_.client_id.get() + ":" + secret);
  }
  if (!table_.empty()) {
    const std::string workspace_id = target_.zerobus_host.substr(0, target_.zerobus_host.find('.'));
    form +=
        "&resource=" + PercentEncode(fmt::format(
                           "api://databricks/workspaces/{}/zerobusDirectWriteApi", workspace_id));
    form += "&authorization_details=" + PercentEncode(Privileges(table_));
  }
  ASSIGN_OR_RETURN(
      const net::HttpResponse response,
      http().Send({"POST", target_.workspace_url + "/oidc/v1/token", headers, form}, stop));
  if (response.status != 200) return ExplainRefusal(response, secret);
  return TokenCache::Reply{response.body, dies_by};
}

Status Workspace::ExplainRefusal(const net::HttpResponse& response,
                                 const std::string& secret) const {
  const std::string error = JsonMember(response.body, "error");
  std::string description = JsonMember(response.body, "error_description");
  if (description.empty()) description = JsonMember(response.body, "message");
  const std::string words =
      description.empty()
          ? ""
          : ". It said: " +
                Redacted(description, {secret, Base64(target_.client_id.get() + ":" + secret)});
  const std::string& url = target_.workspace_url;
  if (WorthRetrying(response.status))
    return Fail(Code::kUnavailable, "{} answered HTTP {} when asked for a token{}", url,
                response.status, words);
  if (error == "invalid_authorization_details") {
    return Fail(Code::kPermissionDenied,
                "table {} does not exist, or the service principal lacks USE CATALOG, USE SCHEMA, "
                "SELECT or MODIFY on it. Run `forebay sql --apply`, or what `forebay sql` prints{}",
                table_, words);
  }
  if (description.find("all-apis") != std::string::npos) {
    return Fail(Code::kUnauthenticated,
                "{} refused the scope; generate a secret that has the all-apis scope{}", url,
                words);
  }
  if (target_.entra && response.status != 403) {
    return Fail(Code::kUnauthenticated,
                "{} would not exchange the Entra ID token; check service_principal, its federation "
                "policy and token_audience{}",
                url, words);
  }
  if (error == "invalid_client" || response.status == 401) {
    return Fail(Code::kUnauthenticated,
                "{} refused the service principal; check client_id and client_secret{}", url,
                words);
  }
  return Fail(Code::kFailedPrecondition,
              "{} answered HTTP {} when asked for a token; check that workspace_url and "
              "zerobus_endpoint belong to one workspace, its IP access list, and the service "
              "principal's Workspace access entitlement{}",
              url, response.status, words);
}

Result<net::HttpResponse> Workspace::Send(net::HttpRequest request, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const std::string token, Token(stop));
  request.url.insert(0, target_.workspace_url);
  request.headers["authorization"] = "Bearer " + token;
  ASSIGN_OR_RETURN(net::HttpResponse response, http().Send(request, stop));
  // An expired token has been answered with 400, 401 and 403 alike.
  if (response.status != 200 && response.status != 404 && !WorthRetrying(response.status)) Forget();
  return response;
}

Result<std::string> Workspace::Call(const std::string& path, const std::string& json_body,
                                    const std::stop_token& stop) {
  net::HttpRequest request{json_body.empty() ? "GET" : "POST", path, {}, json_body};
  if (!json_body.empty()) request.headers["content-type"] = "application/json";
  ASSIGN_OR_RETURN(net::HttpResponse response, Send(std::move(request), stop));
  if (response.status == 200) return std::move(response.body);
  Code code = response.status == 404 ? Code::kNotFound : Code::kPermissionDenied;
  if (WorthRetrying(response.status)) code = Code::kUnavailable;
  return Fail(code, "{} answered HTTP {} to {}", target_.workspace_url, response.status, path);
}

}  // namespace forebay::auth
