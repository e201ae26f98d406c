#include "net/http_server.h"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>

#include "base/json_text.h"
#include "base/watched_thread.h"
#include "net/http_connection.h"
#include "net/serving.h"
#include "net/url.h"

namespace forebay::net {
namespace {

namespace asio = boost::asio;
using Error = boost::system::error_code;
using Tcp = asio::ip::tcp;

// A TLS handshake holds about 45 KB, several times what its connection needs afterwards. So a crowd
// is let in this many at a time. A slow handshake stops counting, or it could keep others out.
constexpr std::ptrdiff_t kHandshakesAtOnce = 256;
constexpr Duration kSlowHandshake = 1s;

class Server final : public HttpServer {
 public:
  // Throws boost::system::system_error.
  Server(const ServerOptions& options, Handlers handlers) : shared_{options, std::move(handlers)} {
    tls_ = LoadServerTls(options.certificate_file, options.key_file);
    acceptor_ = Tcp::acceptor(shared_.io, AddressToListenOn(options.host, options.port));
    port_ = acceptor_.local_endpoint().port();
    if (options.count_traffic)
      shared_.hop = {"listener", HostAndPort(options.host, port_), /*is_local=*/true};
    Accept();
    Sweep();
    thread_ = std::jthread([this] {
      BlockSigpipeOnThisThread();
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

  Status ReloadCertificate(const std::string& certificate_file,
                           const std::string& key_file) override try {
    asio::post(shared_.io, [this, tls = LoadServerTls(certificate_file, key_file)] { tls_ = tls; });
    return Ok();
  } catch (const boost::system::system_error& error) {
    return Fail(Code::kFailedPrecondition, "{} and its key cannot be used: {}", certificate_file,
                error.code().message());
  }

 private:
  void Accept() {
    accepting_ = true;
    acceptor_.async_accept([this](const Error& error, Tcp::socket socket) {
      accepting_ = false;
      if (error) return;  // Sweep tries again
      const auto client = std::make_shared<HttpConnection>(
          shared_, ++last_id_, AcceptedSocket(std::move(socket), tls_.get()));
      shared_.by_id[last_id_] = client;
      client->Start();
      AcceptIfThereIsRoom();
      if (!accepting_) SweepAfter(5ms);
    });
  }

  void AcceptIfThereIsRoom() {
    if (shared_.crowded()) DropQuietest();
    if (!shared_.crowded() && RecentHandshakes() < kHandshakesAtOnce) Accept();
  }

  std::ptrdiff_t RecentHandshakes() const {
    if (!tls_) return 0;
    return std::ranges::count_if(
        shared_.by_id, [since = Now() - kSlowHandshake](const auto& entry) {
          return entry.second->active_at() > since && entry.second->handshaking();
        });
  }

  // Drops the client that has been quiet longest, if it has stalled.
  void DropQuietest() {
    HttpConnection* quietest = nullptr;
    for (const auto& [id, client] : shared_.by_id) {
      if (!client->waits_on_peer()) continue;
      if (quietest == nullptr || client->active_at() < quietest->active_at())
        quietest = client.get();
    }
    if (quietest != nullptr && Now() - quietest->active_at() > kStalledAfter) quietest->Drop();
  }

  void Sweep() {
    const Instant now = Now();
    const bool stopping = stop_by_ != kNever;
    for (auto next = shared_.by_id.begin(); next != shared_.by_id.end();) {
      HttpConnection& client = *(next++)->second;
      (stopping && !client.answering()) || now > stop_by_ ? client.Drop()
                                                          : client.EnforceTimeouts(now);
    }
    if (stopping && shared_.by_id.empty()) shared_.io.stop();
    if (!stopping && !accepting_) AcceptIfThereIsRoom();
    SweepAfter(stopping || !accepting_ ? 5ms : 500ms);
  }

  void SweepAfter(Duration wait) {
    timer_.expires_after(wait);
    timer_.async_wait([this](const Error& cancelled) {
      if (!cancelled) Sweep();
    });
  }

  HttpConnections shared_;
  std::shared_ptr<SSL_CTX> tls_;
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
