#include "emulator/queue.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <openssl/hmac.h>

#include <array>

#include "emulator/encoding.h"

namespace forebay::emulator {
namespace {

constexpr const char* kDateFormat = "%a, %d %b %Y %H:%M:%S GMT";
constexpr std::int64_t kWeekSeconds = 604'800;
const std::string kQueuePath = "/" + kQueueAccount + "/jobs";
const std::string kXmlStart = "\xEF\xBB\xBF<?xml version=\"1.0\" encoding=\"utf-8\"?>";

net::HttpResponse Error(int status, const std::string& code) {
  return {status,
          {{"x-ms-error-code", code}, {"content-type", "application/xml"}},
          fmt::format("{}<Error><Code>{}</Code><Message>{}</Message></Error>", kXmlStart, code,
                      kQueueKey)};
}

std::int64_t Number(const std::string& text, std::int64_t if_absent) {
  std::int64_t number = -1;
  if (text.empty()) return if_absent;
  return absl::SimpleAtoi(text, &number) ? number : -1;
}

std::string Signature(const net::HttpRequest& request, const std::string& path,
                      const std::map<std::string, std::string>& query) {
  std::string text = request.method + "\n";
  for (const std::string name :
       {"content-encoding", "content-language", "content-length", "content-md5", "content-type",
        "date", "if-modified-since", "if-match", "if-none-match", "if-unmodified-since", "range"}) {
    const std::string value = net::Header(request.headers, name);
    text += (name == "content-length" && value == "0" ? "" : value) + "\n";
  }
  for (const auto& [name, value] : request.headers) {
    if (name.starts_with("x-ms-")) text.append(name).append(":").append(value).append("\n");
  }
  text += "/" + kQueueAccount + path;
  for (const auto& [name, value] : query) text.append("\n").append(name).append(":").append(value);
  const std::string key = *DecodeBase64(kQueueKey);
  std::array<unsigned char, 32> digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr);
  return EncodeBase64({digest.begin(), digest.end()});
}

net::HttpResponse MessageList(const std::string& list) {
  return {200,
          {{"content-type", "application/xml"}},
          kXmlStart + (list.empty() ? "<QueueMessagesList />"
                                    : "<QueueMessagesList>" + list + "</QueueMessagesList>")};
}

}  // namespace

std::string HttpDate(std::int64_t unix_ms) {
  return absl::FormatTime(kDateFormat, absl::FromUnixMillis(unix_ms), absl::UTCTimeZone());
}

std::int64_t Queue::NowMillis() const {
  return SystemClock().WallMicros() / 1000 + faults.clock_ahead_s * 1000;
}

void Queue::Serve(const net::HttpRequest& request, const net::Respond& respond) {
  const MutexLock lock(mutex);
  net::HttpResponse response = Answer(request);
  response.headers["date"] = HttpDate(NowMillis());
  delayed_.push_back(
      {Now() + std::chrono::milliseconds(faults.delay_ms), respond, std::move(response)});
  std::int64_t& most = counters_["most_calls_at_once"];
  most = std::max(most, std::ssize(delayed_));
  wake.Notify();
}

Instant Queue::AnswerDelayed() {
  const MutexLock lock(mutex);
  for (; !delayed_.empty(); delayed_.pop_front()) {
    if (delayed_.front().due > Now()) return delayed_.front().due;
    delayed_.front().respond(std::move(delayed_.front().response));
  }
  return kNever;
}

net::HttpResponse Queue::Answer(const net::HttpRequest& request) {
  if (faults.status != 0) return Error(faults.status, faults.error_code);
  const std::string path = request.url.substr(0, request.url.find('?'));
  Query query = Pairs(request.url.substr(std::min(path.size() + 1, request.url.size())));
  for (auto& [name, value] : query) value = UrlDecode(value);
  absl::Time date;
  if (const std::string given = net::Header(request.headers, "authorization");
      given.starts_with("Bearer ")) {
    if (!entra_.Verify(given.substr(7), "https://storage.azure.com"))
      return Error(401, "InvalidAuthenticationInfo");
  } else if (!absl::ParseTime(kDateFormat, net::Header(request.headers, "x-ms-date"), &date,
                              nullptr) ||
             std::abs(absl::ToUnixMillis(date) - NowMillis()) > 15 * 60'000 ||
             net::Header(request.headers, "authorization") !=
                 fmt::format("SharedKey {}:{}", kQueueAccount, Signature(request, path, query))) {
    return Error(403, "AuthenticationFailed");
  }
  if (!request.headers.contains("x-ms-version")) return Error(400, "MissingRequiredHeader");
  const std::string messages = kQueuePath + "/messages";
  if (!path.starts_with(messages)) return Error(404, "QueueNotFound");
  if (path.size() > messages.size() + 1) {
    return Change(request.method, path.substr(messages.size() + 1), query);
  }
  if (request.method == "POST") return Post(request.body);
  if (request.method != "GET") return Error(405, "UnsupportedHttpVerb");
  return query["peekonly"] == "true" ? Peek(query) : Get(query);
}

net::HttpResponse Queue::Post(const std::string& xml) {
  if (faults.busy_puts > 0) return --faults.busy_puts, Error(503, "ServerBusy");
  const std::string open = "<MessageText>";
  const std::size_t begin = xml.find(open);
  const std::size_t end = xml.rfind("</MessageText>");
  if (begin == std::string::npos || end == std::string::npos)
    return Error(400, "InvalidXmlDocument");
  Put(absl::StrReplaceAll(xml.substr(begin + open.size(), end - begin - open.size()),
                          {{"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}}));
  return {201};
}

void Queue::Put(std::string text) {
  messages_[++last_number_] = {.text = std::move(text), .inserted_ms = NowMillis()};
  by_visibility_.emplace(Instant(), last_number_);
}

void Queue::RevealAll() {
  by_visibility_.clear();
  for (auto& [number, message] : messages_) {
    by_visibility_.emplace(message.visible_at = Instant(), number);
  }
}

void Queue::Hide(std::int64_t number, std::int64_t seconds) {
  Stored& message = messages_.at(number);
  by_visibility_.erase({message.visible_at, number});
  by_visibility_.emplace(message.visible_at = Now() + std::chrono::seconds(seconds), number);
  message.receipt = fmt::format("Ag+{}/A==", ++last_receipt_);
}

net::HttpResponse Queue::Get(Query& query) {
  const std::int64_t most = Number(query["numofmessages"], 1);
  const std::int64_t seconds = Number(query["visibilitytimeout"], 30);
  if (most < 1 || most > 32 || seconds < 1 || seconds > kWeekSeconds) {
    return Error(400, "OutOfRangeQueryParameterValue");
  }
  ++counters_["receives"];
  counters_["most_asked_for"] = std::max(counters_["most_asked_for"], most);
  std::string list;
  for (std::int64_t i = 0; i < most && !by_visibility_.empty(); ++i) {
    const auto [visible_at, number] = *by_visibility_.begin();
    if (visible_at > Now()) break;
    Hide(number, seconds);
    Stored& message = messages_.at(number);
    ++counters_["lent"];
    ++message.dequeues;
    list += Describe(number,
                     fmt::format("<PopReceipt>{}</PopReceipt><TimeNextVisible>{}</TimeNextVisible>",
                                 message.receipt, HttpDate(NowMillis() + seconds * 1000)));
  }
  return MessageList(list);
}

net::HttpResponse Queue::Peek(Query& query) {
  std::int64_t most = Number(query["numofmessages"], 1);
  if (most < 1 || most > 32) return Error(400, "OutOfRangeQueryParameterValue");
  std::string list;
  for (const auto& [visible_at, number] : by_visibility_) {
    if (visible_at > Now() || most-- == 0) break;
    list += Describe(number, "");
  }
  return MessageList(list);
}

std::string Queue::Describe(std::int64_t number, const std::string& loan) const {
  const Stored& message = messages_.at(number);
  const std::string text =
      absl::StrReplaceAll(message.text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
  return fmt::format(
      "<QueueMessage><MessageId>m-{}</MessageId><InsertionTime>{}</InsertionTime><ExpirationTime>"
      "{}</ExpirationTime>{}<DequeueCount>{}</DequeueCount>{}</QueueMessage>",
      number, HttpDate(message.inserted_ms), HttpDate(message.inserted_ms + kWeekSeconds * 1000),
      loan, message.dequeues,
      text.empty() ? "<MessageText />" : "<MessageText>" + text + "</MessageText>");
}

net::HttpResponse Queue::Change(const std::string& method, const std::string& id, Query& query) {
  if (method == "DELETE" && faults.delete_status != 0) {
    return Error(faults.delete_status, "ServerBusy");
  }
  if (query["popreceipt"].find(' ') != std::string::npos) {
    return Error(400, "InvalidQueryParameterValue");
  }
  const auto found = messages_.find(id.starts_with("m-") ? Number(id.substr(2), -1) : -1);
  if (found == messages_.end() || found->second.receipt != query["popreceipt"]) {
    ++counters_["stale_receipts"];
    return Error(404, "MessageNotFound");
  }
  if (method == "DELETE") {
    by_visibility_.erase({found->second.visible_at, found->first});
    messages_.erase(found);
    return {204};
  }
  const std::int64_t seconds = Number(query["visibilitytimeout"], -1);
  if (method != "PUT" || seconds < 0 || seconds > kWeekSeconds) {
    return Error(400, "OutOfRangeQueryParameterValue");
  }
  ++counters_[seconds == 0 ? "given_back" : "renewals"];
  Hide(found->first, seconds);
  return {204,
          {{"x-ms-popreceipt", found->second.receipt},
           {"x-ms-time-next-visible", HttpDate(NowMillis() + seconds * 1000)}}};
}

std::map<std::string, std::int64_t> Queue::Counters() const {
  std::map<std::string, std::int64_t> counters = counters_;
  counters["messages"] = std::ssize(messages_);
  return counters;
}

}  // namespace forebay::emulator
