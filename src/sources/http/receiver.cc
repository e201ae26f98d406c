#include "sources/http/receiver.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "sources/http/body.h"
#include "sources/http/details.h"
#include "sources/http/event.h"

namespace forebay::http {
namespace {

constexpr std::size_t kMaxContentTypeBytes = 160;
// Each event of a request repeats its details, and together they must fit a block.
constexpr std::size_t kMaxRepeatedBytes = 8 << 20;
constexpr std::size_t kStoredDetailBytes = 32;

std::size_t MostRecentRequests(const relay::Port& port) {
  return std::min<std::int64_t>(100'000, port.log_size() / 1024);
}

net::HttpResponse RefusalFor(const Status& cause) {
  if (cause.code() == Code::kInvalidArgument) return net::Refusal(400, Message(cause));
  if (cause.code() == Code::kOutOfRange) return net::Refusal(413, Message(cause));
  return net::Refusal(503, Message(cause), {{"retry-after", "5"}});
}

net::HttpResponse Accepted(std::size_t count) {
  return {200, {{"content-type", "application/json"}}, fmt::format("{{\"accepted\":{}}}\n", count)};
}

std::string TokenOf(const net::HttpRequest& head) {
  const std::string header = net::Header(head.headers, "authorization");
  const std::string scheme = Lower(header.substr(0, header.find(' ')));
  const std::string_view rest = Trim(std::string_view(header).substr(scheme.size()));
  if (scheme == "bearer") return std::string(rest);
  const std::string login = scheme == "basic" ? FromBase64(rest).value_or("") : "";
  const std::size_t colon = login.find(':');
  return colon == std::string::npos ? "" : login.substr(colon + 1);
}

}  // namespace

Receiver::Receiver(const relay::Port& port, const config::Source& source)
    : port_(port),
      options_(source.as<Options>()),
      chosen_details_(ChosenDetails(source)),
      run_id_(RandomUuid()),
      recent_(port.state(), port.clock(), options_.idempotency_window, MostRecentRequests(port)),
      intake_(port.OpenPushIntake()) {}

void Receiver::CountRefusal(int status) {
  port_.Count(kRefusedRequests, 1, std::to_string(status));
}

bool Receiver::Authorizes(const net::HttpRequest& head) const {
  const std::string given = TokenOf(head);
  const std::vector<std::string> tokens = options_.tokens.get();
  return tokens.empty() ||
         std::ranges::any_of(tokens, [&](const auto& token) { return SecretsEqual(token, given); });
}

std::optional<net::HttpResponse> Receiver::Screen(const net::HttpRequest& head) const {
  if (head.method != "POST" && head.method != "PUT")
    return net::Refusal(405, "POST or PUT events", {{"allow", "POST, PUT"}});
  if (!EncodingOf(head))
    return net::Refusal(415, "Content-Encoding may be gzip, deflate or zstd",
                        {{"accept-encoding", "gzip, deflate, zstd"}});
  if (net::Header(head.headers, "content-type").size() > kMaxContentTypeBytes)
    return net::Refusal(400, "the Content-Type is too long");
  if (ParseNumber(net::Header(head.headers, "content-length")) > options_.max_request_bytes)
    return net::Refusal(413, "the request is too large");
  const Status accepting = intake_.Accepting();
  return accepting.ok() ? std::nullopt : std::optional(RefusalFor(accepting));
}

std::vector<std::pair<std::string, std::string>> Receiver::DetailsOf(
    const net::HttpRequest& request) const {
  std::vector<std::pair<std::string, std::string>> details;
  for (const std::string& key : chosen_details_) {
    std::optional<std::string> value = DetailOf(request, key);
    if (!value) continue;
    for (const std::string& token : options_.tokens.get())
      value = ReplaceAll(*value, token, "[removed]");
    details.emplace_back(key, *std::move(value));
  }
  return details;
}

void Receiver::Take(net::HttpRequest& request, const net::Respond& respond) {
  if (const Status status = Store(request, respond); !status.ok()) respond(RefusalFor(status));
}

Status Receiver::Store(net::HttpRequest& request, const net::Respond& respond) {
  ASSIGN_OR_RETURN(const RequestEvents events, EventsOf(request, options_.max_request_bytes));
  const std::vector<std::string_view>& bodies = events.bodies;
  HttpEvent event{run_id_, events.content_type, {}, DetailsOf(request)};
  std::size_t repeated = 0;
  for (const auto& [key, value] : event.details)
    repeated += kStoredDetailBytes + key.size() + value.size();
  if (repeated * bodies.size() > kMaxRepeatedBytes)
    return Fail(Code::kOutOfRange, "too many lines for headers of this size");

  std::optional<std::uint64_t> digest;
  relay::StateChanges memos;
  if (const std::string key = net::Header(request.headers, "idempotency-key");
      !key.empty() && options_.idempotency_window > 0s) {
    digest = Digest(fmt::format("{} {}", Digest(request.body), key));
    const RecentRequests::Seen seen = recent_.Begin(*digest, memos.emplace_back());
    if (seen == RecentRequests::Seen::kBeingStored)
      return Fail(Code::kUnavailable, "the same request is still being stored");
    if (seen == RecentRequests::Seen::kStored) {
      respond(Accepted(bodies.size()));
      return Ok();
    }
  }
  const auto encode = [&](std::size_t index) {
    event.body = bodies[index];
    std::string stored = Encode(event);
    // A body can be 32 MiB, and compressing it needs two more copies.
    if (index + 1 == bodies.size()) std::string().swap(request.body);
    return stored;
  };
  const auto answer = [this, respond, digest, count = bodies.size()](const Status& status) {
    if (digest) recent_.Finish(*digest, status);
    respond(status.ok() ? Accepted(count) : RefusalFor(status));
  };
  intake_.Offer(bodies.size(), encode, answer, std::move(memos));
  return Ok();
}

}  // namespace forebay::http
