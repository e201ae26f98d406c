#include "sources/eventhubs/errors.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::eventhubs {
namespace {

constexpr std::size_t kMaxWordBytes = 100;

// The letters, digits, hyphens and underscores that follow `label`, which is in lower case.
std::string WordAfter(const std::string& text, std::string_view label) {
  const std::size_t at = Lower(text).find(label);
  if (at == std::string::npos) return "";
  const std::string_view rest =
      Trim(std::string_view(text).substr(at + label.size(), kMaxWordBytes));
  std::size_t length = 0;
  while (IsWord(rest.substr(length, 1), "_-")) ++length;
  return std::string(rest.substr(0, length));
}

// The service gives the same conditions for all of these, and only its description differs.
Status ExplainRefusedAccess(const amqp::Error& error, Right right, bool uses_entra) {
  const auto says = [lower = Lower(error.description)](std::string_view phrase) {
    return lower.find(phrase) != std::string::npos;
  };
  if (says("ip has been prevented")) {
    return Fail(Code::kPermissionDenied,
                "the namespace's IP firewall keeps this machine out; add its public address under "
                "Networking, or use a private endpoint");
  }
  if (says("localauthdisabled")) {
    return Fail(Code::kPermissionDenied,
                "the namespace has turned SAS keys off; use an authentication_type of Entra ID, or "
                "enable Local Authentication");
  }
  if ((error.condition == "com.microsoft:auth-failed" && !says("claim(s)")) ||
      says("invalidsignature")) {
    return Fail(Code::kUnauthenticated, "the token was refused; check {}, and this machine's clock",
                uses_entra ? "the identity's tenant" : "the key in connection_string");
  }
  if (uses_entra) {
    return Fail(Code::kPermissionDenied,
                "access denied; give the identity the role Azure Event Hubs Data {}",
                right == Right::kSend ? "Sender" : "Receiver");
  }
  return Fail(Code::kPermissionDenied, "access denied; the key's policy needs the {} right",
              right == Right::kSend ? "Send" : "Listen");
}

Status ExplainCondition(const amqp::Error& error, Right right, bool uses_entra) {
  const std::string& condition = error.condition;
  if (condition == "amqp:unauthorized-access" || condition == "com.microsoft:auth-failed")
    return ExplainRefusedAccess(error, right, uses_entra);
  if (condition == "amqp:link:stolen") {
    return Fail(Code::kAlreadyExists,
                "another reader holds this partition with an epoch; give this relay a consumer "
                "group of its own");
  }
  if (condition == "amqp:resource-limit-exceeded") {
    return Fail(Code::kFailedPrecondition,
                "a quota is used up, most likely the five readers that a consumer group allows; "
                "give this relay a consumer group of its own");
  }
  if (condition == "amqp:not-found" || condition == "com.microsoft:argument-out-of-range") {
    return Fail(
        Code::kNotFound,
        "no such hub, consumer group or partition; check event_hub_name and consumer_group");
  }
  if (condition == "com.microsoft:entity-disabled")
    return Fail(Code::kFailedPrecondition, "the hub is disabled; enable it in Azure");
  if (condition == "amqp:link:message-size-exceeded")
    return Fail(Code::kOutOfRange, "an event is larger than the hub takes");
  if (const auto wait = WaitAskedFor(error))
    return Fail(Code::kResourceExhausted, "the service is throttling, and asks for a wait of {} s",
                *wait / 1s);
  return Fail(Code::kUnavailable, "the service ended the link or refused a request ({})",
              condition.empty() ? "no reason given" : condition);
}

}  // namespace

Status Explain(const amqp::Error& error, Right right, bool uses_entra) {
  Status status = ExplainCondition(error, right, uses_entra);
  const std::string id = WordAfter(error.description, "trackingid:");
  return id.empty() ? status : Fail(status.code(), "{} (TrackingId {})", Message(status), id);
}

std::optional<Duration> WaitAskedFor(const amqp::Error& error) {
  if (error.condition != "com.microsoft:server-busy") return std::nullopt;
  return 1s *
         std::clamp(ParseNumber<int>(WordAfter(error.description, "wait ")).value_or(10), 1, 60);
}

}  // namespace forebay::eventhubs
