#include "net/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <deque>
#include <map>
#include <thread>

#include "base/json_text.h"
#include "base/text.h"
#include "base/watched_thread.h"
#include "net/socket_meter.h"
#include "net/url.h"

namespace forebay::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Error = boost::system::error_code;
using Tcp = asio::ip::tcp;

// Most connections only ever wait for a small request, and should cost little memory meanwhile.
constexpr std::size_t kHeadReadBytes = 2 << 10;
constexpr std::size_t kBodyReadBytes = 16 << 10;
constexpr std::size_t kSmallBodyBytes = 16 << 10;
constexpr std::size_t kMaxHeaderBytes = 16 << 10;
constexpr Duration kLinger = 2s;
// A client that has sent nothing for this long gives way, if another needs its place or its memory.
constexpr Duration kStalledAfter = 5s;
constexpr Duration kLongestWaitToUpload = 20s;

// Unlike Beast's string body, this takes memory only as the bytes come.
struct GrowingBody {
  using value_type = std::string;

  class reader {  // NOLINT(readability-identifier-naming): Beast looks for these names.
   public:
    template <typename Head>
    reader(Head& /*head*/, std::string& body) : body_(body) {}

    void init(const boost::optional<std::uint64_t>& length, Error& error) {
      length_ = length.value_or(0);
      error = {};
    }
    std::size_t put(const asio::const_buffer& bytes, Error& error) {
      // By now the length is believable, and one allocation spares the last and largest copies.
      if (body_.size() >= length_ / 8 && body_.capacity() < length_) body_.reserve(length_);
      body_.append(static_cast<const char*>(bytes.data()), bytes.size());
      error = {};
      return bytes.size();
    }
    static void finish(Error& error) { error = {}; }

   private:
    std::string& body_;
    std::size_t length_ = 0;
  };
};

HttpResponse Busy(std::string_view why) { return Refusal(503, why, {{"retry-after", "5"}}); }

std::string Serialize(const HttpResponse& response, bool keep_alive, bool head) {
  const auto reason = http::obsolete_reason(static_cast<http::status>(response.status));
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", response.status, std::string(reason));
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  if (response.status != 204) text += fmt::format("content-length: {}\r\n", response.body.size());
  text += keep_alive ? "connection: keep-alive\r\n\r\n" : "connection: close\r\n\r\n";
  return head ? text : text + response.body;
}

class Client;

// What the clients of one server share.
struct Shared {
  ServerOptions options;
  Handlers handlers;
  std::shared_ptr<asio::ssl::context> tls;
  NetworkHop hop;
  asio::io_context io{1};
  std::map<std::uint64_t, std::shared_ptr<Client>> clients;
  std::size_t buffered_bytes = 0;

  std::deque<std::uint64_t> queued_uploads;
  std::uint64_t favoured_upload = 0;  // the one that may go past the limit, so that one always ends

  bool crowded() const { return clients.size() > options.max_connections; }
  // Drops the client that has been quiet longest, if it has stalled.
  void DropQuietest();
  void ResumeUploads();
};

class Client : public std::enable_shared_from_this<Client> {
 public:
  Client(Shared& shared, std::uint64_t id, Tcp::socket socket)
      : shared_(shared), id_(id), socket_(std::move(socket)) {}

  void Start() {
    const int on = 1;
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (!shared_.tls) {
      NextRequest();
      return;
    }
    tls_.emplace(socket_, *shared_.tls)
        .async_handshake(asio::ssl::stream_base::server, Then(&Client::NextRequest));
  }

  void Drop() {
    const auto keep_until_return = shared_from_this();
    ReleaseBody();
    parser_.reset();
    meter_.Update(shared_.hop, socket_.native_handle());
    Error ignored;
    std::ignore = socket_.close(ignored);
    shared_.clients.erase(id_);
  }

  bool answering() const { return phase_ == Phase::kHandling || phase_ == Phase::kWriting; }
  bool waits_on_peer() const { return phase_ != Phase::kHandling && phase_ != Phase::kQueued; }
  Instant active_at() const { return active_at_; }

  void EnforceTimeouts(Instant now) {
    if (now - active_at_ < 2s) meter_.UpdateIfDue(shared_.hop, socket_.native_handle());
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

  void ReadOnOrQueue() {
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
    Read(&Client::OnRead);
  }

 private:
  enum class Phase { kIdle, kHead, kBody, kQueued, kHandling, kWriting, kLingering };

  // A completion handler that goes on to `next`, or drops the client.
  struct Continuation {
    std::shared_ptr<Client> self;
    void (Client::*next)();
    void operator()(const Error& error, std::size_t count = 0) const {
      if (!self->socket_.is_open()) return;
      if (error) {
        self->Drop();
        return;
      }
      self->transferred_ = count;
      ((*self).*next)();
    }
  };
  Continuation Then(void (Client::*next)()) { return {shared_from_this(), next}; }

  void Read(void (Client::*next)()) {
    const auto room = input_.prepare(phase_ == Phase::kBody ? kBodyReadBytes : kHeadReadBytes);
    if (tls_) {
      tls_->async_read_some(room, Then(next));
    } else {
      socket_.async_read_some(room, Then(next));
    }
  }

  void Write(std::string bytes, void (Client::*next)()) {
    output_ = std::move(bytes);
    if (tls_) {
      asio::async_write(*tls_, asio::buffer(output_), Then(next));
    } else {
      asio::async_write(socket_, asio::buffer(output_), Then(next));
    }
  }

  void SetBuffered(std::size_t bytes) {
    shared_.buffered_bytes += bytes - buffered_;
    buffered_ = bytes;
  }

  void ReleaseBody() {
    if (phase_ == Phase::kQueued) std::erase(shared_.queued_uploads, id_);
    if (shared_.favoured_upload == id_) shared_.favoured_upload = 0;
    if (buffered_ > kSmallBodyBytes)
      asio::post(shared_.io, [&shared = shared_] { shared.ResumeUploads(); });
    SetBuffered(0);
  }

  void NextRequest() {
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

  void OnRead() {
    input_.commit(transferred_);
    // A header must come whole within the time-out; a body need only keep coming.
    if (phase_ != Phase::kHead) active_at_ = Now();
    if (phase_ == Phase::kIdle) phase_ = Phase::kHead;
    Parse();
  }

  void Parse() {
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

  // False if parsing should not go on now.
  bool OnHead() {
    phase_ = Phase::kBody;
    const auto& head = parser_->get();
    request_ = {std::string(head.method_string()), std::string(head.target())};
    head_only_ = request_.method == "HEAD";
    url_ = request_.url;
    Error gone;
    request_.sender = socket_.remote_endpoint(gone).address().to_string();
    for (const auto& field : head) {
      request_.headers[Lower(std::string(field.name_string()))] = std::string(field.value());
    }
    if (const auto refusal = shared_.handlers.screen(request_)) {
      Answer(*refusal, parser_->is_done() && parser_->keep_alive());
      return false;
    }
    if (!EqualIgnoringCase(Header(request_.headers, "expect"), "100-continue")) return true;
    Write("HTTP/1.1 100 Continue\r\n\r\n", &Client::Parse);
    return false;
  }

  void Dispatch() {
    phase_ = Phase::kHandling;
    request_.body = std::move(parser_->get().body());
    ReleaseBody();
    // Other threads hold the id, never the client, so that it is destroyed on this one.
    const Respond respond = [&shared = shared_, id = id_,
                             keep_alive = parser_->keep_alive()](HttpResponse response) {
      asio::post(shared.io, [&shared, id, keep_alive, response = std::move(response)] {
        const auto found = shared.clients.find(id);
        if (found != shared.clients.end()) found->second->Answer(response, keep_alive);
      });
    };
    shared_.handlers.on_request(std::move(request_), respond);
  }

  void Answer(const HttpResponse& response, bool keep_alive) {
    ReleaseBody();
    phase_ = Phase::kWriting;
    answered_at_ = active_at_ = Now();
    parser_.reset();
    shared_.handlers.on_response(url_, response.status);
    keep_alive = keep_alive && !shared_.crowded();
    Write(Serialize(response, keep_alive, head_only_),
          keep_alive ? &Client::NextRequest : &Client::Linger);
  }

  // Closing with unread input would reset the connection and could take the answer with it.
  void Linger() {
    if (std::exchange(phase_, Phase::kLingering) != Phase::kLingering) {
      ::shutdown(socket_.native_handle(), SHUT_WR);
    }
    active_at_ = Now();
    socket_.async_read_some(input_.prepare(kBodyReadBytes), Then(&Client::Linger));
  }

  Shared& shared_;
  const std::uint64_t id_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  boost::beast::flat_buffer input_;
  std::string output_;
  std::size_t transferred_ = 0;
  std::optional<http::request_parser<GrowingBody>> parser_;
  HttpRequest request_;
  std::string url_;
  bool head_only_ = false;
  Phase phase_ = Phase::kHead;
  Instant active_at_ = Now();
  Instant answered_at_;
  SocketMeter meter_;
  std::size_t buffered_ = 0;
};

void Shared::DropQuietest() {
  Client* quietest = nullptr;
  for (const auto& [id, client] : clients) {
    if (!client->waits_on_peer()) continue;
    if (quietest == nullptr || client->active_at() < quietest->active_at()) quietest = client.get();
  }
  if (quietest != nullptr && Now() - quietest->active_at() > kStalledAfter) quietest->Drop();
}

void Shared::ResumeUploads() {
  for (const std::uint64_t id : std::exchange(queued_uploads, {})) clients.at(id)->ReadOnOrQueue();
}

// Null without a certificate. Throws boost::system::system_error.
std::shared_ptr<asio::ssl::context> LoadTls(const ServerOptions& options) {
  if (options.certificate_file.empty()) return nullptr;
  auto tls = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
  tls->use_certificate_chain_file(options.certificate_file);
  tls->use_private_key_file(options.key_file, asio::ssl::context::pem);
  return tls;
}

class Server final : public HttpServer {
 public:
  // Throws boost::system::system_error.
  Server(const ServerOptions& options, Handlers handlers) : shared_{options, std::move(handlers)} {
    shared_.tls = LoadTls(options);
    const Tcp::endpoint address(
        asio::ip::make_address(options.host == "localhost" ? "127.0.0.1" : options.host),
        static_cast<std::uint16_t>(options.port));
    acceptor_ = Tcp::acceptor(shared_.io, address);
    port_ = acceptor_.local_endpoint().port();
    if (options.count_traffic) shared_.hop = {"listener", HostAndPort(options.host, port_)};
    Accept();
    Sweep();
    thread_ = std::jthread([this] {
      // The timer of Sweep ends each wait, so this loop checks in regularly.
      for (WatchedThread watched("http"); shared_.io.run_one() > 0;) watched.CheckIn();
    });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): posting fails only for want of memory.
  ~Server() override {
    asio::post(shared_.io, [this] {
      stop_by_ = Now() + kLinger;
      ::shutdown(acceptor_.native_handle(), SHUT_RDWR);
      Sweep();
    });
  }

  int port() const override { return port_; }

  void SetMaxBodyBytes(std::size_t bytes) override {
    asio::post(shared_.io, [this, bytes] { shared_.options.max_body_bytes = bytes; });
  }

  Status ReloadCertificate() override try {
    asio::post(shared_.io, [this, tls = LoadTls(shared_.options)] { shared_.tls = tls; });
    return Ok();
  } catch (const boost::system::system_error& error) {
    return Fail(Code::kFailedPrecondition, "{} and its key cannot be used: {}",
                shared_.options.certificate_file, error.code().message());
  }

 private:
  void Accept() {
    accepting_ = true;
    acceptor_.async_accept([this](const Error& error, Tcp::socket socket) {
      accepting_ = false;
      if (error) return;  // Sweep tries again
      const auto client = std::make_shared<Client>(shared_, ++last_id_, std::move(socket));
      shared_.clients[last_id_] = client;
      client->Start();
      AcceptIfThereIsRoom();
    });
  }

  void AcceptIfThereIsRoom() {
    if (shared_.crowded()) shared_.DropQuietest();
    if (!shared_.crowded()) Accept();
  }

  void Sweep() {
    const Instant now = Now();
    const bool stopping = stop_by_ != kNever;
    for (auto next = shared_.clients.begin(); next != shared_.clients.end();) {
      Client& client = *(next++)->second;
      (stopping && !client.answering()) || now > stop_by_ ? client.Drop()
                                                          : client.EnforceTimeouts(now);
    }
    if (stopping && shared_.clients.empty()) shared_.io.stop();
    if (!stopping && !accepting_) AcceptIfThereIsRoom();
    timer_.expires_after(stopping || shared_.crowded() ? 5ms : 500ms);
    timer_.async_wait([this](const Error& cancelled) {
      if (!cancelled) Sweep();
    });
  }

  Shared shared_;
  Tcp::acceptor acceptor_{shared_.io};
  asio::steady_timer timer_{shared_.io};
  int port_ = 0;
  std::uint64_t last_id_ = 0;
  bool accepting_ = false;
  Instant stop_by_ = kNever;
  std::jthread thread_;
};

}  // namespace

HttpResponse Refusal(int status, std::string_view why, Headers headers) {
  Buffer quoted;
  AppendJsonString(why, quoted);
  headers["content-type"] = "application/json";
  return {status, std::move(headers), fmt::format("{{\"error\":{}}}\n", quoted.view())};
}

Result<std::unique_ptr<HttpServer>> HttpServer::Start(const ServerOptions& options,
                                                      Handlers handlers) {
  try {
    return std::make_unique<Server>(options, std::move(handlers));
  } catch (const boost::system::system_error& error) {
    const bool tls = error.code().category() == asio::error::get_ssl_category();
    return Fail(tls ? Code::kFailedPrecondition : Code::kUnavailable, "cannot listen on {}: {}{}",
                HostAndPort(options.host, options.port), tls ? "bad certificate or key: " : "",
                error.code().message());
  }
}

}  // namespace forebay::net
