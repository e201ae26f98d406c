#include "sources/opcua/channel.h"

#include <open62541/client_config_default.h>

#include <cstring>

namespace forebay::opcua {
namespace {

constexpr UA_UInt32 kLargestMessageBytes = 16 << 20;
// The library ends the channel over an answer to a request that it has given up on.
constexpr UA_UInt32 kLongerThanAnyWaitMs = 3'600'000;

}  // namespace

Channel::Channel(const Options& options, const std::atomic<Instant>& cancel_at)
    : options_(options), cancel_at_(cancel_at) {
  UA_ClientConfig settings{};
  settings.logging = &silent_;
  FOREBAY_CHECK(UA_ClientConfig_setDefault(&settings) == UA_STATUSCODE_GOOD);
  settings.timeout = Millis(options.operation_timeout) + 2000;
  settings.secureChannelLifeTime = 3'600'000;
  settings.localConnectionConfig.localMaxMessageSize = kLargestMessageBytes;
  settings.endpointUrl = UA_STRING_ALLOC(options.endpoint.c_str());
  // The library asks each new channel for the servers behind it, and connects anew if one of them
  // has another name for this address. It looks only at servers of this URI, so it finds none.
  settings.applicationUri = UA_STRING_ALLOC("urn:forebay:no-server");
  // Reconnecting, sessions and the Publish loop are ours.
  settings.noReconnect = true;
  settings.noSession = true;
  settings.noNewSession = true;
  settings.outStandingPublishRequests = 0;
  client_ = UA_Client_newWithConfig(&settings);
  FOREBAY_CHECK(client_ != nullptr);
}

Channel::~Channel() {
  awaited_ = nullptr;
  UA_Client_disconnectSecureChannel(client_);
  UA_Client_delete(client_);
}

Status Channel::Open() {
  __UA_Client_connect(client_, /*async=*/true);
  return Await("cannot connect", [this] {
    UA_SecureChannelState state{};
    UA_Client_getState(client_, &state, nullptr, nullptr);
    return state == UA_SECURECHANNELSTATE_OPEN;
  });
}

Status Channel::ActivateSession(const UA_NodeId& token, const UA_ByteString& nonce) {
  const StatusCode sent = UA_Client_activateSessionAsync(client_, token, nonce);
  if (sent != UA_STATUSCODE_GOOD) return Refusal("cannot log in", sent);
  return Await("cannot log in", [this] {
    UA_SessionState state{};
    UA_Client_getState(client_, nullptr, &state, nullptr);
    return state == UA_SESSIONSTATE_ACTIVATED;
  });
}

Status Channel::GetSession(Owned<UA_NodeId>& token, std::string& nonce) {
  UA_ByteString bytes{};
  const StatusCode got = UA_Client_getSessionAuthenticationToken(client_, token.get(), &bytes);
  nonce = View(bytes);
  UA_ByteString_clear(&bytes);
  return got == UA_STATUSCODE_GOOD ? Ok() : Refusal("cannot log in", got);
}

Status Channel::Ended(std::string_view what) const {
  UA_SecureChannelState state{};
  StatusCode status = 0;
  UA_Client_getState(client_, &state, nullptr, &status);
  // When a server answers a handshake with a refusal that it has not encrypted, the library reports
  // what OpenSSL made of that, which is no status code.
  if (status != UA_STATUSCODE_GOOD && !IsBad(status))
    status = UA_STATUSCODE_BADSECURITYCHECKSFAILED;
  if (status == UA_STATUSCODE_GOOD && state == UA_SECURECHANNELSTATE_CLOSED)
    status = UA_STATUSCODE_BADCONNECTIONCLOSED;
  return status == UA_STATUSCODE_GOOD ? Ok() : Refusal(what, status);
}

Status Channel::Await(std::string_view what, const std::function<bool()>& done) {
  const Instant deadline = Now() + options_.operation_timeout;
  while (!done()) {
    RETURN_IF_ERROR(Ended(what));
    if (Now() >= std::min(deadline, cancel_at_.load()))
      return Fail(Code::kUnavailable, "{}: no answer from {} in {} ms", what, options_.endpoint,
                  Millis(options_.operation_timeout));
    Turn(100ms);
  }
  return Ok();
}

void Channel::Listen(Duration span) {
  if (answers_.empty()) Turn(span);
}

void Channel::Turn(Duration span) {
  UA_Client_run_iterate(client_, static_cast<UA_UInt32>(std::max<std::int64_t>(Millis(span), 0)));
}

Status Channel::Call(std::string_view what, void* request, const UA_DataType* request_type,
                     void* response, const UA_DataType* response_type) {
  // Whatever has ended the channel, it is not the answer to this request.
  const auto as_link_failure = [](const Status& ended) {
    return Fail(Code::kUnavailable, "{}", Message(ended));
  };
  if (const Status ended = Ended(what); !ended.ok()) return as_link_failure(ended);
  const StatusCode sent = __UA_Client_AsyncService(client_, request, request_type, &OnResponse,
                                                   response_type, this, &awaited_id_);
  if (sent != UA_STATUSCODE_GOOD) return as_link_failure(Refusal(what, sent));
  awaited_ = response;
  awaited_type_ = response_type;
  const Status waited = Await(what, [this] { return awaited_ == nullptr; });
  awaited_ = nullptr;
  if (!waited.ok()) return as_link_failure(waited);
  const StatusCode result = static_cast<UA_ResponseHeader*>(response)->serviceResult;
  return IsBad(result) ? Refusal(what, result) : Ok();
}

void Channel::OnResponse(UA_Client* /*client*/, void* self, UA_UInt32 request_id, void* response) {
  Channel& channel = *static_cast<Channel*>(self);
  if (channel.awaited_ == nullptr || request_id != channel.awaited_id_) return;
  std::memcpy(std::exchange(channel.awaited_, nullptr), response, channel.awaited_type_->memSize);
  UA_init(response, channel.awaited_type_);
}

Status Channel::Publish(UA_PublishRequest request) {
  request.requestHeader.timeoutHint = kLongerThanAnyWaitMs;
  const StatusCode sent =
      __UA_Client_AsyncService(client_, &request, LibraryType<UA_PublishRequest>(), &OnPublished,
                               LibraryType<UA_PublishResponse>(), this, nullptr);
  if (sent == UA_STATUSCODE_GOOD) return Ok();
  return Fail(Code::kUnavailable, "the connection has ended: {}", StatusName(sent));
}

void Channel::OnPublished(UA_Client* /*client*/, void* self, UA_UInt32 /*request_id*/,
                          void* response) {
  auto& answers = static_cast<Channel*>(self)->answers_;
  const auto& published = *static_cast<const UA_PublishResponse*>(response);
  if (IsBad(published.responseHeader.serviceResult)) {
    answers.emplace_back(Refusal("no values come", published.responseHeader.serviceResult));
    return;
  }
  Notification message = FromLibrary(published.notificationMessage);
  message.subscription = published.subscriptionId;
  // Some servers leave the time of a keep-alive out.
  if (message.published_us == 0)
    message.published_us = TimeOfTicks(published.responseHeader.timestamp).value_or(0);
  message.more = published.moreNotifications;
  const std::span kept(published.availableSequenceNumbers, published.availableSequenceNumbersSize);
  message.unacknowledged.assign(kept.begin(), kept.end());
  answers.emplace_back(std::move(message));
}

std::vector<Result<Notification>> Channel::TakeAnswers() {
  Listen(0s);
  if (const Status ended = Ended("the connection has ended"); !ended.ok())
    answers_.emplace_back(Fail(Code::kUnavailable, "{}", Message(ended)));
  return std::exchange(answers_, {});
}

}  // namespace forebay::opcua
