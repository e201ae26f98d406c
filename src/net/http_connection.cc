#include "net/http_connection.h"

#include <boost/asio/post.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/status.hpp>

#include "base/text.h"

namespace forebay::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Error = boost::system::error_code;

// Most connections only ever wait for a small request, and should cost little memory meanwhile.
constexpr std::size_t kHeadReadBytes = 2 << 10;
constexpr std::size_t kBodyReadBytes = 16 << 10;
constexpr std::size_t kSmallBodyBytes = 16 << 10;
constexpr std::size_t kMaxHeaderBytes = 16 << 10;
constexpr Duration kLongestWaitToUpload = 20s;

HttpResponse Busy(std::string_view why) { return Refusal(503, why, {{"retry-after", "5"}}); }

std::string Serialize(const HttpResponse& response, bool keep_alive, bool head) {
  const auto reason = http::obsolete_reason(static_cast<http::status>(response.status));
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", response.status, std::string(reason));
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  if (response.status != 204) text += fmt::format("content-length: {}\r\n", response.body.size());
  text += keep_alive ? "connection: keep-alive\r\n\r\n" : "connection: close\r\n\r\n";
  return head ? text : text + response.body;
}

}  // namespace

void HttpConnection::Drop() {
  const auto keep_until_return = shared_from_this();
  ReleaseBody();
  parser_.reset();
  meter_.Update(shared_.hop, socket_.descriptor());
  socket_.Close();
  shared_.by_id.erase(id_);
}

void HttpConnection::EnforceTimeouts(Instant now) {
  if (now - active_at_ < 2s) meter_.UpdateIfDue(shared_.hop, socket_.descriptor());
  const ServerOptions& options = shared_.options;
  const Duration quiet = now - active_at_;
  if (phase_ == Phase::kQueued) {
    if (quiet > kLongestWaitToUpload) Answer(Busy("too many large requests at once"), false);
  } else if (phase_ == Phase::kLingering) {
    if (quiet > kLinger || now - answered_at_ > options.quiet_timeout) Drop();
  } else if (waits_on_peer()) {
    const bool in_the_way = buffered_ > kSmallBodyBytes && !shared_.queued_uploads.empty();
    const Duration limit = phase_ == Phase::kIdle ? options.idle_timeout : options.quiet_timeout;
    if (quiet > (in_the_way ? kStalledAfter : limit)) Drop();
  }
}

void HttpConnection::NextRequest() {
  phase_ = phase_ == Phase::kWriting && input_.size() == 0 ? Phase::kIdle : Phase::kHead;
  if (input_.capacity() > 2 * kHeadReadBytes) input_.shrink_to_fit();
  active_at_ = Now();
  head_only_ = false;
  parser_.emplace();
  url_.clear();
  parser_->header_limit(kMaxHeaderBytes);
  parser_->body_limit(shared_.options.max_body_bytes);
  Parse();
}

void HttpConnection::ReadOnOrQueue() {
  SetBuffered(parser_->get().body().size());
  const bool over =
      buffered_ > kSmallBodyBytes && shared_.buffered_bytes > shared_.options.max_buffered_bytes;
  if (over && shared_.favoured_upload == 0) shared_.favoured_upload = id_;
  if (over && shared_.favoured_upload != id_) {
    phase_ = Phase::kQueued;
    shared_.queued_uploads.push_back(id_);
    return;
  }
  if (phase_ == Phase::kQueued) {
    phase_ = Phase::kBody;
    active_at_ = Now();
  }
  socket_.ReadSome(input_.prepare(phase_ == Phase::kBody ? kBodyReadBytes : kHeadReadBytes),
                   Then(&HttpConnection::OnRead));
}

void HttpConnection::OnRead() {
  input_.commit(transferred_);
  // A header must come whole within the time-out; a body need only keep coming.
  if (phase_ != Phase::kHead) active_at_ = Now();
  if (phase_ == Phase::kIdle) phase_ = Phase::kHead;
  Parse();
}

void HttpConnection::Parse() {
  Error error;
  while (input_.size() > 0 && !error && !parser_->is_done()) {
    input_.consume(parser_->put(input_.data(), error));
    if (!error && phase_ == Phase::kHead && parser_->is_header_done() && !OnHead()) return;
  }
  if (error == http::error::body_limit) {
    url_ = std::string(parser_->get().target());
    Answer(Refusal(413, "the request is too large"), false);
  } else if ((error && error != http::error::need_more) || input_.size() > 4 * kMaxHeaderBytes) {
    Answer(Refusal(400, "not a valid HTTP request"), false);
  } else if (parser_->is_done()) {
    Dispatch();
  } else {
    ReadOnOrQueue();
  }
}

bool HttpConnection::OnHead() {
  phase_ = Phase::kBody;
  const auto& head = parser_->get();
  request_ = {std::string(head.method_string()), std::string(head.target())};
  head_only_ = request_.method == "HEAD";
  url_ = request_.url;
  request_.sender = socket_.PeerAddress();
  for (const auto& field : head) {
    request_.headers[Lower(std::string(field.name_string()))] = std::string(field.value());
  }
  if (const auto refusal = shared_.handlers.screen(request_)) {
    Answer(*refusal, parser_->is_done() && parser_->keep_alive());
    return false;
  }
  if (!EqualIgnoringCase(Header(request_.headers, "expect"), "100-continue")) return true;
  Write("HTTP/1.1 100 Continue\r\n\r\n", &HttpConnection::Parse);
  return false;
}

void HttpConnection::Dispatch() {
  phase_ = Phase::kHandling;
  request_.body = std::move(parser_->get().body());
  ReleaseBody();
  // Other threads hold the id, never the connection, so that it is destroyed on this one.
  const Respond respond = [&shared = shared_, id = id_,
                           keep_alive = parser_->keep_alive()](HttpResponse response) {
    asio::post(shared.io, [&shared, id, keep_alive, response = std::move(response)] {
      const auto found = shared.by_id.find(id);
      if (found != shared.by_id.end()) found->second->Answer(response, keep_alive);
    });
  };
  shared_.handlers.on_request(std::move(request_), respond);
}

void HttpConnection::Answer(const HttpResponse& response, bool keep_alive) {
  ReleaseBody();
  phase_ = Phase::kWriting;
  answered_at_ = active_at_ = Now();
  parser_.reset();
  shared_.handlers.on_response(url_, response.status);
  keep_alive = keep_alive && !shared_.crowded();
  Write(Serialize(response, keep_alive, head_only_),
        keep_alive ? &HttpConnection::NextRequest : &HttpConnection::Linger);
}

// Closing with unread input would reset the connection and could take the answer with it.
void HttpConnection::Linger() {
  if (std::exchange(phase_, Phase::kLingering) != Phase::kLingering) socket_.EndWriting();
  active_at_ = Now();
  socket_.ReadSome(input_.prepare(kBodyReadBytes), Then(&HttpConnection::Linger));
}

AcceptedSocket::Done HttpConnection::Then(Step next) {
  return [self = shared_from_this(), next](std::size_t count) {
    if (!self->socket_.is_open()) return;
    self->transferred_ = count;
    count == 0 ? self->Drop() : ((*self).*next)();
  };
}

void HttpConnection::Write(std::string bytes, Step next) {
  output_ = std::move(bytes);
  socket_.WriteAll(asio::buffer(output_), Then(next));
}

void HttpConnection::SetBuffered(std::size_t bytes) {
  shared_.buffered_bytes += bytes - buffered_;
  buffered_ = bytes;
}

void HttpConnection::ReleaseBody() {
  if (phase_ == Phase::kQueued) std::erase(shared_.queued_uploads, id_);
  if (shared_.favoured_upload == id_) shared_.favoured_upload = 0;
  if (buffered_ > kSmallBodyBytes) {
    asio::post(shared_.io, [&shared = shared_] {
      for (const std::uint64_t id : std::exchange(shared.queued_uploads, {}))
        shared.by_id.at(id)->ReadOnOrQueue();
    });
  }
  SetBuffered(0);
}

}  // namespace forebay::net
