#include "sources/opcua/login.h"

#include <open62541/client_config_default.h>
#include <open62541/plugin/pki_default.h>
#include <open62541/plugin/securitypolicy_default.h>
#include <openssl/rand.h>

#include <algorithm>

#include "base/text.h"

namespace forebay::opcua {
namespace {

// The best comes last. The older policies rest on SHA-1, and the specification has withdrawn them.
constexpr std::array<std::string_view, 3> kSoundPolicies = {
    "Aes128_Sha256_RsaOaep", "Basic256Sha256", "Aes256_Sha256_RsaPss"};
constexpr std::array kModes = {UA_MESSAGESECURITYMODE_SIGNANDENCRYPT, UA_MESSAGESECURITYMODE_SIGN,
                               UA_MESSAGESECURITYMODE_NONE};
constexpr std::array kModeNames = {"sign_and_encrypt", "sign", "none"};

std::string_view PolicyName(const UA_String& uri) {
  return View(uri).substr(View(uri).find('#') + 1);
}

// 0 for one that is not sound.
std::ptrdiff_t RankOf(std::string_view policy) {
  const auto* found = std::ranges::find(kSoundPolicies, policy);
  return found == kSoundPolicies.end() ? 0 : 1 + (found - kSoundPolicies.begin());
}

std::string DescribeOffers(std::span<const UA_EndpointDescription> offers) {
  std::set<std::string> texts;
  for (const UA_EndpointDescription& offer :
       offers.first(std::min<std::size_t>(offers.size(), 20))) {
    const auto* mode = std::ranges::find(kModes, offer.securityMode);
    if (mode == kModes.end()) continue;
    texts.insert(fmt::format("{} with {}", kModeNames.at(mode - kModes.begin()),
                             Printable(PolicyName(offer.securityPolicyUri).substr(0, 40))));
  }
  return texts.empty() ? "nothing" : Join({texts.begin(), texts.end()}, ", ");
}

UA_UserTokenType TokenTypeOf(const Options& options) {
  if (!options.user.certificate.empty()) return UA_USERTOKENTYPE_CERTIFICATE;
  return options.username.empty() ? UA_USERTOKENTYPE_ANONYMOUS : UA_USERTOKENTYPE_USERNAME;
}

bool IsSafeWayToLogIn(const Options& options, std::string_view policy) {
  if (RankOf(policy) > 0 || TokenTypeOf(options) == UA_USERTOKENTYPE_ANONYMOUS) return true;
  // Many servers wrap a password in an old policy, or in none, inside a channel that hides it.
  const bool is_known = policy == "None" || policy == "Basic128Rsa15" || policy == "Basic256";
  return is_known && TokenTypeOf(options) == UA_USERTOKENTYPE_USERNAME &&
         (options.security == Security::kSignAndEncrypt || options.allows_plaintext);
}

StatusCode AddOldPolicy(std::string_view name, const Identity& identity, const UA_Logger* logger,
                        UA_SecurityPolicy*& policies, std::size_t& count) {
  void* longer = UA_realloc(policies, (count + 1) * sizeof(UA_SecurityPolicy));
  FOREBAY_CHECK(longer != nullptr);
  policies = static_cast<UA_SecurityPolicy*>(longer);
  const StatusCode added =
      (name == "Basic256" ? UA_SecurityPolicy_Basic256 : UA_SecurityPolicy_Basic128Rsa15)(
          policies + count, Borrow(identity.certificate), Borrow(identity.key), logger);
  if (added == UA_STATUSCODE_GOOD) ++count;
  return added;
}

// The token, which is a node id, and then the server's last nonce.
Result<std::string> TicketOf(Channel& channel) {
  Owned<UA_NodeId> token;
  std::string nonce;
  RETURN_IF_ERROR(channel.GetSession(token, nonce));
  std::string ticket;
  PutNode(FromLibrary(*token), ticket);
  return ticket + nonce;
}

}  // namespace

Result<std::string> Login::Discover() {
  Channel channel(options_, cancel_at_);
  // With an endpoint of ours, the library does not go on to choose one for itself.
  UA_EndpointDescription& plain = channel.config().endpoint;
  plain.endpointUrl = UA_STRING_ALLOC(options_.endpoint.c_str());
  plain.securityMode = UA_MESSAGESECURITYMODE_NONE;
  RETURN_IF_ERROR(Explain(channel.Open()));
  UA_GetEndpointsRequest request{};
  request.endpointUrl = Borrow(options_.endpoint);
  ASSIGN_OR_RETURN(offers_,
                   channel.Call<UA_GetEndpointsResponse>("cannot list the endpoints", request));
  RETURN_IF_ERROR(Choose(*offers_));
  server_certificate_ = FirstCertificate(View(endpoint_->serverCertificate)).value_or("");
  return server_certificate_;
}

std::string Login::policy() const { return Printable(PolicyName(endpoint_->securityPolicyUri)); }

Status Login::Choose(const UA_GetEndpointsResponse& offers) {
  const auto mode = static_cast<std::size_t>(options_.security);
  const std::span endpoints(offers.endpoints, offers.endpointsSize);
  endpoint_ = nullptr;
  std::ptrdiff_t best = -1;
  bool has_mode = false;
  bool has_way = false;
  for (const UA_EndpointDescription& endpoint : endpoints) {
    const std::string_view policy = PolicyName(endpoint.securityPolicyUri);
    if (endpoint.securityMode != kModes.at(mode) ||
        !View(endpoint.endpointUrl).starts_with("opc.tcp") ||
        (options_.security == Security::kNone ? policy != "None" : RankOf(policy) == 0))
      continue;
    has_mode = true;
    for (const auto& way :
         std::span(endpoint.userIdentityTokens, endpoint.userIdentityTokensSize)) {
      if (way.tokenType != TokenTypeOf(options_)) continue;
      has_way = true;
      const std::string_view wrapping =
          way.securityPolicyUri.length == 0 ? policy : PolicyName(way.securityPolicyUri);
      const std::ptrdiff_t rank = 4 * RankOf(policy) + RankOf(wrapping);
      if (rank <= best || !IsSafeWayToLogIn(options_, wrapping)) continue;
      best = rank;
      endpoint_ = &endpoint;
      token_policy_ = &way;
    }
  }
  if (endpoint_ != nullptr) return Ok();
  if (!has_mode)
    return Fail(
        Code::kFailedPrecondition,
        R"(the server has no sound endpoint for security = "{}"; turn one on there, or set )"
        "`security` to match. It offers {}",
        kModeNames.at(mode), DescribeOffers(endpoints));
  if (has_way)
    return Fail(Code::kFailedPrecondition,
                "the server would take the login unprotected; use sign_and_encrypt, or for a "
                "password, set allow_plaintext = true");
  constexpr std::array kAdvice = {"anonymous login; set username and password",
                                  "login by password; turn that on there",
                                  "login by certificate; turn that on there"};
  return Fail(Code::kFailedPrecondition, "the server takes no {}",
              kAdvice.at(TokenTypeOf(options_)));
}

Status Login::CheckTrust() const {
  const std::string& pinned = options_.server_fingerprint;
  if (pinned.empty() && options_.security == Security::kNone) return Ok();
  if (server_certificate_.empty())
    return Fail(Code::kFailedPrecondition, "the server shows no certificate; give it one");
  const Fingerprints shown(server_certificate_);
  if (pinned == shown.sha256 || pinned == shown.sha1) return Ok();
  return Fail(Code::kFailedPrecondition,
              R"({}; compare it with the server's own display ({}), and if it is right, set )"
              R"(server_fingerprint = "{}")",
              pinned.empty() ? "the relay does not trust the server's certificate yet"
                             : "the server's certificate is not the one that the config pins",
              "SHA-1 " + FormatFingerprint(shown.sha1), FormatFingerprint(shown.sha256));
}

Status Login::Secure(UA_ClientConfig& config) {
  StatusCode status = UA_ClientConfig_setDefaultEncryption(
      &config, Borrow(identity_.certificate), Borrow(identity_.key), nullptr, 0, nullptr, 0);
  // The library takes no certificate but the endpoint's, which CheckTrust has judged.
  UA_CertificateVerification_AcceptAll(&config.certificateVerification);
  config.outStandingPublishRequests = 0;
  const std::string_view wrapping = PolicyName(token_policy_->securityPolicyUri);
  if (TokenTypeOf(options_) == UA_USERTOKENTYPE_USERNAME && wrapping.starts_with("Basic") &&
      RankOf(wrapping) == 0) {
    status |= AddOldPolicy(wrapping, identity_, config.logging, config.securityPolicies,
                           config.securityPoliciesSize);
    status |= AddOldPolicy(wrapping, identity_, config.logging, config.authSecurityPolicies,
                           config.authSecurityPoliciesSize);
  }
  if (!options_.username.empty())
    status |= UA_ClientConfig_setAuthenticationUsername(&config, options_.username.c_str(),
                                                        options_.password.get().c_str());
  if (!options_.user.certificate.empty()) {
    ASSIGN_OR_RETURN(const Identity user, LoadIdentity(options_.user));
    status |=
        UA_ClientConfig_setAuthenticationCert(&config, Borrow(user.certificate), Borrow(user.key));
  }
  return status == UA_STATUSCODE_GOOD ? Ok() : Refusal("cannot use the certificate", status);
}

Result<std::unique_ptr<Channel>> Login::OpenChannel() {
  auto channel = std::make_unique<Channel>(options_, cancel_at_);
  UA_UserTokenPolicy way = *token_policy_;
  if (way.tokenType == UA_USERTOKENTYPE_ANONYMOUS) way.securityPolicyUri = {};
  UA_EndpointDescription endpoint = *endpoint_;
  // The name that a server gives itself may not resolve here.
  endpoint.endpointUrl = Borrow(options_.endpoint);
  endpoint.serverCertificate = Borrow(server_certificate_);
  endpoint.userIdentityTokens = &way;
  endpoint.userIdentityTokensSize = 1;
  FOREBAY_CHECK(UA_EndpointDescription_copy(&endpoint, &channel->config().endpoint) ==
                UA_STATUSCODE_GOOD);
  if (!identity_.key.empty()) RETURN_IF_ERROR(Secure(channel->config()));
  RETURN_IF_ERROR(Explain(channel->Open()));
  return channel;
}

// The library's own way refuses a server that sends its certificate with the chain of its issuers.
Result<std::unique_ptr<Channel>> Login::OpenSession(Duration patience) {
  ASSIGN_OR_RETURN(std::unique_ptr<Channel> channel, OpenChannel());
  std::string nonce(32, '\0');
  FOREBAY_CHECK(RAND_bytes(Borrow(nonce).data, static_cast<int>(nonce.size())) == 1);
  const bool secure = options_.security != Security::kNone;
  UA_CreateSessionRequest request{};
  request.clientDescription.applicationUri =
      Borrow(identity_.uri.empty() ? std::string_view("urn:forebay") : identity_.uri);
  request.clientDescription.productUri = Borrow("urn:forebay");
  request.clientDescription.applicationName.text = request.sessionName = Borrow("Forebay");
  request.clientDescription.applicationType = UA_APPLICATIONTYPE_CLIENT;
  request.endpointUrl = Borrow(options_.endpoint);
  request.clientNonce = Borrow(nonce);
  if (secure) request.clientCertificate = Borrow(identity_.certificate);
  request.requestedSessionTimeout = static_cast<double>(Millis(patience));
  const auto created = channel->Call<UA_CreateSessionResponse>("cannot open a session", request);
  RETURN_IF_ERROR(Explain(created.status()));
  refused_ = true;
  session_timeout_ = SpanOfMillis((*created)->revisedSessionTimeout);
  if (secure &&
      !IsSignedBy(server_certificate_, policy().ends_with("Pss"), identity_.certificate + nonce,
                  View((*created)->serverSignature.signature)))
    return Fail(Code::kFailedPrecondition, "the server's signature does not fit its certificate");
  const Status active =
      channel->ActivateSession((*created)->authenticationToken, (*created)->serverNonce);
  refused_ = !active.ok();
  RETURN_IF_ERROR(Explain(active));
  return channel;
}

Result<std::unique_ptr<Channel>> Login::Connect(std::string& ticket, Duration patience) {
  RETURN_IF_ERROR(Discover().status());
  RETURN_IF_ERROR(CheckTrust());
  if (options_.security != Security::kNone || TokenTypeOf(options_) != UA_USERTOKENTYPE_ANONYMOUS) {
    ASSIGN_OR_RETURN(identity_, ClientIdentity(options_, log_folder_));
  }
  std::unique_ptr<Channel> channel;
  if (!ticket.empty()) {
    ASSIGN_OR_RETURN(channel, OpenChannel());
    ByteReader in(ticket);
    const NodeId token = TakeNode(in);
    Status active = channel->ActivateSession(Borrow(token), Borrow(in.rest()));
    const StatusCode answer = StatusOf(active);
    const bool is_gone = answer == UA_STATUSCODE_BADSESSIONIDINVALID ||
                         answer == UA_STATUSCODE_BADSESSIONCLOSED ||
                         answer == UA_STATUSCODE_BADSESSIONNOTACTIVATED ||
                         answer == UA_STATUSCODE_BADSECURECHANNELIDINVALID;
    // The session may still be there after a cut link. But some servers always hang up on this.
    if (IsLinkFailure(active) && !is_gone && ++unanswered_ < 3) return active;
    unanswered_ = 0;
    if (!active.ok()) channel.reset();
  }
  if (!channel && refused_) {
    // A session whose login is refused cannot be closed, so the server must drop it soon.
    ASSIGN_OR_RETURN(const std::unique_ptr<Channel> trial, OpenSession(kBriefSession));
    CloseSession(*trial);
  }
  if (!channel) {
    ASSIGN_OR_RETURN(channel, OpenSession(patience));
  }
  ASSIGN_OR_RETURN(ticket, TicketOf(*channel));
  return channel;
}

Status Login::Explain(const Status& failure) const {
  switch (StatusOf(failure)) {
    case UA_STATUSCODE_BADCONNECTIONREJECTED:
      return Fail(Code::kUnavailable, "cannot connect to {}", options_.endpoint);
    case UA_STATUSCODE_BADSECURITYCHECKSFAILED:
    case UA_STATUSCODE_BADCERTIFICATEUNTRUSTED:
    case UA_STATUSCODE_BADCERTIFICATEINVALID:
    case UA_STATUSCODE_BADCERTIFICATEUSENOTALLOWED:
      if (identity_.key.empty()) return failure;
      return Fail(Code::kFailedPrecondition,
                  "the server does not trust the relay's certificate ({}); on the server, trust {} "
                  "(SHA-1 {}). Most servers now list it as rejected",
                  StatusName(StatusOf(failure)), identity_.file,
                  FormatFingerprint(Fingerprints(identity_.certificate).sha1));
    case UA_STATUSCODE_BADUSERACCESSDENIED:
    case UA_STATUSCODE_BADIDENTITYTOKENINVALID:
    case UA_STATUSCODE_BADIDENTITYTOKENREJECTED:
    case UA_STATUSCODE_BADUSERSIGNATUREINVALID:
      return Fail(Code::kFailedPrecondition, "the server refuses the login ({}); {}",
                  StatusName(StatusOf(failure)),
                  TokenTypeOf(options_) == UA_USERTOKENTYPE_ANONYMOUS ? "set username and password"
                  : options_.user.certificate.empty()
                      ? "check username and password"
                      : "have the server trust user_certificate_file");
    default:
      return failure;
  }
}

void CloseSession(Channel& channel) {
  UA_CloseSessionRequest request{};
  request.deleteSubscriptions = true;
  channel.Call<UA_CloseSessionResponse>("cannot close the session", request).IgnoreError();
}

}  // namespace forebay::opcua
