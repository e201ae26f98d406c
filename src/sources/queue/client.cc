#include "sources/queue/client.h"

#include "auth/shared_key.h"
#include "base/crypto.h"
#include "base/text.h"
#include "base/time_text.h"
#include "net/url.h"
#include "sources/queue/event.h"
#include "sources/queue/xml.h"

namespace forebay::queue {
namespace {

constexpr const char* kApiVersion = "2021-12-02";
// The service refuses a signature whose date is 15 minutes off.
constexpr std::int64_t kTolerableClockErrorUs = 300 * kMicrosPerSecond;

Status Gone() {
  return Fail(Code::kNotFound, "the message is gone, or was lent to another reader");
}

std::string WholeSeconds(Duration duration) { return std::to_string(duration / 1s); }

}  // namespace

Client::Client(Options options, const std::stop_token& stop)
    : options_(std::move(options)),
      queue_path_(net::ParseUrl(options_.access.endpoint, "https")->path + "/" + options_.name),
      pool_({options_.route, options_.operation_timeout}) {
  if (options_.entra) entra_.emplace(*options_.entra, auth::kStorageResource, options_.route, stop);
}

// Many calls may begin at once, so they share one failure to get a token instead of each trying.
Result<std::string> Client::Bearer() {
  if (Now() < ask_for_token_at_) return no_token_;
  const Result<auth::Token> token = entra_->Get();
  if (token.ok()) return "Bearer " + token->value;
  ask_for_token_at_ = Now() + 1s;
  return no_token_ = token.status();
}

void Client::Start(Call call, net::HttpPool::Done done) {
  const QueueAccess& access = options_.access;
  net::HttpRequest request{
      call.method,
      access.endpoint + "/" + options_.name + call.path,
      {{"x-ms-version", kApiVersion},
       {"x-ms-date", FormatHttpDate(SystemClock().WallMicros() + clock_error_us_)}},
      std::move(call.body)};
  if (!request.body.empty()) request.headers["content-type"] = "application/xml";
  std::vector<std::string> query;
  query.reserve(call.query.size() + 1);
  for (const auto& [name, value] : call.query) query.push_back(name + "=" + PercentEncode(value));
  const QueueKey key = access.key.get();
  if (entra_) {
    const Result<std::string> bearer = Bearer();
    if (!bearer.ok()) return pool_.Refuse(bearer.status(), std::move(done));
    request.headers["authorization"] = *bearer;
  } else if (key.key.empty()) {
    query.push_back(key.sas_query);
  } else {
    request.headers["authorization"] = auth::SharedKeyAuthorization(
        access.account, key.key, request, queue_path_ + call.path, call.query);
  }
  if (!query.empty()) request.url += "?" + Join(query, "&");
  pool_.Start(std::move(request), [this, success = call.success, purpose = call.purpose,
                                   done = std::move(done)](Result<net::HttpResponse> response) {
    if (response.ok() && response->status != success) response = Explain(*response, purpose);
    done(std::move(response));
  });
}

Status Client::Explain(const net::HttpResponse& response, std::string_view purpose) {
  const int status = response.status;
  const std::string code = net::Header(response.headers, "x-ms-error-code");
  if (code == "MessageNotFound" || code == "PopReceiptMismatch") return Gone();
  if (code == "QueueNotFound" || code == "QueueBeingDeleted") {
    return Fail(Code::kNotFound, "account {} has no queue {}; create it, or check queue_name",
                options_.access.account, options_.name);
  }
  const std::string said =
      fmt::format("queue {} answered HTTP {}{} when asked {}", options_.name, status,
                  IsWord(code) && code.size() <= 64 ? " (" + code + ")" : "", purpose);
  if (status == 429 || status == 503) return Fail(Code::kResourceExhausted, "{}", said);
  if (status == 408 || status >= 500) return Fail(Code::kUnavailable, "{}", said);
  if (status == 413) return Fail(Code::kOutOfRange, "{}: a message is at most 64 KiB", said);
  if (status != 401 && status != 403) {
    return Fail(Code::kFailedPrecondition, "{}; check the endpoint", said);
  }
  if (code == "AuthorizationFailure" || code == "AuthorizationSourceIPMismatch") {
    return Fail(Code::kPermissionDenied, "{}; {} must allow this machine's public address", said,
                code == "AuthorizationFailure" ? "the storage account's firewall" : "the SAS");
  }
  if (code == "KeyBasedAuthenticationNotPermitted") {
    return Fail(Code::kPermissionDenied,
                "{}; the account has turned keys and their SAS off, so use an authentication_type "
                "of Entra ID",
                said);
  }
  if (entra_ && status == 401) {
    // Calls that were out together are refused together, and one new token serves them all.
    if (Now() >= forget_token_at_) {
      entra_->Forget();
      forget_token_at_ = Now() + 1s;
    }
    // A token that could not be renewed is used until it runs out, so that may be the cause.
    RETURN_IF_ERROR(Bearer().status());
    return Fail(Code::kUnauthenticated, "{}; the token was refused, so check the identity's tenant",
                said);
  }
  if (entra_) {
    return Fail(Code::kPermissionDenied,
                "{}; the identity needs the role Storage Queue Data Contributor", said);
  }
  if (options_.access.key.get().key.empty()) {
    return Fail(
        Code::kPermissionDenied,
        "{}; the SAS must be valid now, and permit p and u to relay, a to send, or r to peek",
        said);
  }
  if (const auto theirs = ParseInstant(net::Header(response.headers, "date"))) {
    const std::int64_t error = *theirs - SystemClock().WallMicros();
    if (std::abs(error - clock_error_us_) > kTolerableClockErrorUs) {
      clock_error_us_ = error;
      return Fail(Code::kUnavailable, "{}; this box's clock is wrong, so the service's is now used",
                  said);
    }
  }
  return Fail(Code::kPermissionDenied, "{}; check the account's name and key", said);
}

void Client::Receive(std::int64_t most, Duration hide_for,
                     std::function<void(Result<std::vector<relay::QueueMessage>>)> done) {
  Start({"GET",
         "/messages",
         {{"numofmessages", std::to_string(most)}, {"visibilitytimeout", WholeSeconds(hide_for)}},
         "",
         200,
         "for messages"},
        [done = std::move(done)](const Result<net::HttpResponse>& response) {
          done(response.ok() ? ReadMessages(response->body) : response.status());
        });
}

Result<relay::QueueMessage> Client::Identify(std::string_view event) {
  Buffer scratch;
  ASSIGN_OR_RETURN(const QueueEvent message, Decode(event, scratch));
  return relay::QueueMessage{.id = std::string(message.id),
                             .digest = relay::DigestOfText(message.text)};
}

void Client::Delete(const std::string& id, const std::string& receipt,
                    std::function<void(Status)> done) {
  FOREBAY_CHECK(IsWord(id, "-_"));
  Start({"DELETE", "/messages/" + id, {{"popreceipt", receipt}}, "", 204, "to delete a message"},
        [done = std::move(done)](const auto& response) { done(response.status()); });
}

void Client::Hide(const std::string& id, const std::string& receipt, Duration hide_for,
                  std::function<void(Result<std::string>)> done) {
  Start({"PUT",
         "/messages/" + id,
         {{"popreceipt", receipt}, {"visibilitytimeout", WholeSeconds(hide_for)}},
         "",
         204,
         "to update a message"},
        [done = std::move(done)](const Result<net::HttpResponse>& response) {
          if (!response.ok()) return done(response.status());
          const std::string next = net::Header(response->headers, "x-ms-popreceipt");
          if (next.empty()) return done(Fail(Code::kNotFound, "the answer has no receipt"));
          done(next);
        });
}

Status Client::TryRights() {
  Status outcome;
  const auto judge = [&](const Status& status) {
    // The service may reject the made-up receipt, but only after it has authorised the call.
    const bool let_in = status == Gone() || Message(status).find("HTTP 400") != std::string::npos;
    if (!let_in) outcome.Update(status);
  };
  const std::string receipt = "AgAAAAMAAAAAAAAAAAAAAAAAAAA=";
  // The first attempt learns the service's clock, and the second signs with it.
  for (int round = 0; round == 0 || (round == 1 && clock_error_us_ != 0); ++round) {
    outcome = Ok();
    Hide(RandomUuid(), receipt, 1s, [&](const auto& answer) { judge(answer.status()); });
    Delete(RandomUuid(), receipt, judge);
    while (pool_.active() > 0) pool_.Run(kNever);
  }
  return outcome;
}

Result<std::vector<relay::QueueMessage>> Client::Peek() {
  Result<std::vector<relay::QueueMessage>> messages;
  Start({"GET",
         "/messages",
         {{"numofmessages", "32"}, {"peekonly", "true"}},
         "",
         200,
         "to show messages"},
        [&messages](const Result<net::HttpResponse>& response) {
          messages =
              response.ok() ? ReadMessages(response->body, /*peeked=*/true) : response.status();
        });
  while (pool_.active() > 0) pool_.Run(kNever);
  return messages;
}

void Client::Put(std::string xml, std::function<void(Status)> done) {
  Start({"POST", "/messages", {}, std::move(xml), 201, "to take a message"},
        [done = std::move(done)](const auto& response) { done(response.status()); });
}

}  // namespace forebay::queue
