#include "emulator/entra.h"

#include <absl/strings/escaping.h>
#include <openssl/pem.h>

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "emulator/encoding.h"
#include "emulator/hubs.h"
#include "emulator/json_reply.h"

namespace forebay::emulator {
namespace {

using Json = nlohmann::json;

net::HttpResponse Refuse(int status, const std::string& description) {
  return JsonReply(status, {{"error", "invalid_request"}, {"error_description", description}});
}

std::map<std::string, std::string> Decoded(const std::string& form) {
  auto pairs = Pairs(form);
  for (auto& [name, value] : pairs) value = UrlDecode(value);
  return pairs;
}

std::string FromBase64Url(const std::string& text) {
  std::string bytes;
  return absl::WebSafeBase64Unescape(text, &bytes) ? bytes : "";
}

bool SignedByCertificate(const std::string& assertion, const std::string& pem,
                         const std::string& path) {
  const std::vector<std::string> parts = Parts(assertion, '.');
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), &BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), &X509_free);
  if (parts.size() != 3 || !certificate) return false;
  const Json header = Json::parse(FromBase64Url(parts[0]), nullptr, false);
  const Json claims = Json::parse(FromBase64Url(parts[1]), nullptr, false);
  std::array<unsigned char, SHA_DIGEST_LENGTH> thumbprint{};
  X509_digest(certificate.get(), EVP_sha1(), thumbprint.data(), nullptr);
  const std::int64_t now_s = WallMillis() / 1000;
  const std::string signed_text = parts[0] + "." + parts[1];
  const std::string signature = FromBase64Url(parts[2]);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> verifier(EVP_MD_CTX_new(),
                                                                         &EVP_MD_CTX_free);
  return header.is_object() && claims.is_object() && header.value("alg", "") == "RS256" &&
         FromBase64Url(header.value("x5t", "")) ==
             std::string(thumbprint.begin(), thumbprint.end()) &&
         claims.value("aud", "").ends_with(path) && claims.value("iss", "") == "emulator-app" &&
         claims.value("sub", "") == "emulator-app" && claims.contains("jti") &&
         claims.value("nbf", now_s + 1) <= now_s && now_s < claims.value("exp", now_s) &&
         EVP_DigestVerifyInit(verifier.get(), nullptr, EVP_sha256(), nullptr,
                              X509_get0_pubkey(certificate.get())) == 1 &&
         EVP_DigestVerify(verifier.get(), reinterpret_cast<const unsigned char*>(signature.data()),
                          signature.size(),
                          reinterpret_cast<const unsigned char*>(signed_text.data()),
                          signed_text.size()) == 1;
}

}  // namespace

std::optional<net::HttpResponse> Entra::Answer(const net::HttpRequest& request) {
  const std::string call = request.method + " " + request.url.substr(0, request.url.find('?'));
  const bool application = call == "POST /emulator-tenant/oauth2/v2.0/token";
  const bool app_service = call == "GET /msi/token";
  const bool arc = call == "GET /arc/metadata/identity/oauth2/token";
  if (!application && !app_service && !arc && call != "GET /metadata/identity/oauth2/token")
    return std::nullopt;
  const MutexLock lock(mutex_);
  if (settings_.status != 0) return Refuse(settings_.status, "Injected.");
  if (arc) return AnswerArc(request);
  return application ? AnswerApplication(request) : AnswerMachine(request, app_service);
}

net::HttpResponse Entra::AnswerApplication(const net::HttpRequest& request) {
  auto form = Decoded(request.body);
  const std::string scope = form["scope"];
  if (net::Header(request.headers, "content-type") != "application/x-www-form-urlencoded" ||
      form["grant_type"] != "client_credentials" || !scope.ends_with("/.default") ||
      form["client_id"] != "emulator-app") {
    return Refuse(400, "AADSTS900144: The request is not valid.");
  }
  const bool workload =
      form["client_assertion_type"] == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
  const std::string given = form[workload ? "client_assertion" : "client_secret"];
  const std::string resource = scope.substr(0, scope.rfind('/'));
  if (workload && SignedByCertificate(given, settings_.certificate, request.url))
    return Issue("client_certificate", resource);
  if (given != (workload ? settings_.assertion : settings_.client_secret)) {
    // It echoes the credential, as a careless server might, so that tests can look for a leak.
    return Refuse(401, "AADSTS7000215: Invalid credential " + given);
  }
  return Issue(workload ? "workload_identity" : "client_secret", resource);
}

net::HttpResponse Entra::AnswerMachine(const net::HttpRequest& request, bool app_service) {
  auto query = Decoded(request.url.substr(request.url.find('?') + 1));
  const bool sound = app_service ? query["api-version"] == "2019-08-01" &&
                                       net::Header(request.headers, "x-identity-header") ==
                                           "emulator-SECRET-header"
                                 : query["api-version"] == "2018-02-01" &&
                                       net::Header(request.headers, "metadata") == "true";
  if (!sound || (query.contains("client_id") && query["client_id"] != "emulator-app")) {
    return Refuse(400, "Identity not found.");
  }
  return Issue(app_service ? "app_service" : "vm", query["resource"]);
}

net::HttpResponse Entra::AnswerArc(const net::HttpRequest& request) {
  auto query = Decoded(request.url.substr(request.url.find('?') + 1));
  if (query["api-version"] != "2019-11-01" || query.contains("client_id") ||
      net::Header(request.headers, "metadata") != "true")
    return Refuse(400, "Bad request.");
  if (net::Header(request.headers, "authorization") == "Basic " + settings_.assertion)
    return Issue("arc", query["resource"]);
  if (request.headers.contains("authorization")) ++counters_["wrong_arc_keys"];
  return {401, {{"www-authenticate", "Basic realm=" + settings_.arc_key_file}}};
}

net::HttpResponse Entra::Issue(const std::string& way, const std::string& resource) {
  std::erase_if(tokens_, [](const auto& entry) { return entry.second.expires_ms < WallMillis(); });
  const std::string token = "jwt.SECRET." + RandomUuid();
  const std::int64_t lifetime_s = settings_.token_lifetime_s;
  const std::int64_t expires_ms = WallMillis() + 1000 * lifetime_s;
  tokens_[token] = {resource, expires_ms};
  ++counters_[way];
  // Each endpoint says the time in its own way.
  Json body = {{"access_token", token}, {"token_type", "Bearer"}};
  if (way == "vm" || way == "app_service") body["expires_on"] = std::to_string(expires_ms / 1000);
  if (way != "app_service")
    body["expires_in"] = way == "vm" ? Json(std::to_string(lifetime_s)) : Json(lifetime_s);
  return JsonReply(200, body);
}

std::optional<std::int64_t> Entra::Verify(const std::string& token,
                                          const std::string& resource) const {
  const MutexLock lock(mutex_);
  const auto found = tokens_.find(token);
  if (found == tokens_.end() || found->second.resource != resource ||
      found->second.expires_ms <= WallMillis()) {
    return std::nullopt;
  }
  return found->second.expires_ms;
}

Entra::Settings Entra::settings() const {
  const MutexLock lock(mutex_);
  return settings_;
}

void Entra::Set(Settings settings) {
  const MutexLock lock(mutex_);
  settings_ = std::move(settings);
}

std::map<std::string, std::int64_t> Entra::counters() const {
  const MutexLock lock(mutex_);
  return counters_;
}

}  // namespace forebay::emulator
