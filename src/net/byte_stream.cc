#include "net/byte_stream.h"

#include <netinet/tcp.h>

#include <atomic>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <deque>

#include "net/roots.h"
#include "net/socket_layer.h"
#include "net/socket_meter.h"
#include "net/url.h"

namespace forebay::net {
namespace {

namespace asio = boost::asio;
namespace websocket = boost::beast::websocket;
using Error = boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr std::size_t kReadBytes = 128 << 10;
constexpr std::size_t kMaxProxyAnswerBytes = 16 << 10;

// Connects one layer at a time: TCP, a proxy's tunnel, TLS, a WebSocket.
class SocketStream final : public ByteStream {
 public:
  explicit SocketStream(Endpoint endpoint)
      : endpoint_(std::move(endpoint)),
        address_(HostAndPort(endpoint_.host, endpoint_.port)),
        proxy_(endpoint_.route.ProxyFor(endpoint_.host, endpoint_.port)) {}

  ~SocketStream() override { meter_.Update(endpoint_.route.hop, layer_.socket.native_handle()); }

  Status Begin() {
    if (endpoint_.tls) RETURN_IF_ERROR(PrepareTls());
    const std::string host = proxy_ ? proxy_->host : endpoint_.host;
    const int port = proxy_ ? proxy_->port : endpoint_.port;
    const std::string first = (proxy_ ? "the proxy " : "") + HostAndPort(host, port);
    resolver_.async_resolve(
        host, std::to_string(port), [this, first](const Error& error, const auto& addresses) {
          if (Failed(error, "cannot look up", first)) return;
          stage_ = Stage::kConnecting;
          asio::async_connect(layer_.socket, addresses, [this, first](Error refused, const auto&) {
            if (!Failed(refused, "cannot connect to", first)) OnConnected();
          });
        });
    return Ok();
  }

  Stage stage() const override { return stage_; }

  void Write(std::string_view bytes) override {
    if (queued_.empty() || !endpoint_.websocket_path.empty()) queued_.emplace_back();
    queued_.back().append(bytes);
  }

  Result<std::string_view> Exchange(Instant deadline) override {
    if (stage_ == Stage::kReady && failure_.ok()) {
      StartWrite();
      StartRead();
    }
    if (failure_.ok() && io_.poll() == 0) io_.run_one_until(std::min(deadline, Now() + 1min));
    // A read gives one TLS record or WebSocket frame. The caller may pause once it has been given
    // little, so it must be given all that has come.
    while (failure_.ok() && !reading_ && given_ < received_ && received_ < kReadBytes) {
      StartRead();
      io_.poll();
    }
    meter_.UpdateIfDue(endpoint_.route.hop, layer_.socket.native_handle());
    if (given_ == received_) RETURN_IF_ERROR(failure_);
    return std::string_view(read_buffer_.data(), received_)
        .substr(std::exchange(given_, received_));
  }

  void Wake() override {
    if (!woken_.exchange(true)) asio::post(io_, [this] { woken_ = false; });
  }

 private:
  Status PrepareTls() {
    asio::ssl::context& context = tls_context_.emplace(asio::ssl::context::tls_client);
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
    context.set_verify_mode(asio::ssl::verify_peer);
    return LoadRoots(endpoint_.route, context.native_handle());
  }

  void OnConnected() {
    const int on = 1;
    ::setsockopt(layer_.socket.native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (!proxy_) return StartTls();
    writing_ = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", address_,
                           proxy_->credentials.empty()
                               ? ""
                               : "Proxy-Authorization: " + proxy_->Authorization() + "\r\n");
    asio::async_write(layer_.socket, asio::buffer(writing_), [this](Error error, std::size_t) {
      writing_.clear();
      if (Failed(error, "the proxy gave no tunnel to", address_)) return;
      // The client speaks first in every protocol here, so nothing follows the proxy's answer.
      proxy_answer_.skip(true);  // only its head is read
      proxy_answer_.header_limit(kMaxProxyAnswerBytes);
      boost::beast::http::async_read_header(
          layer_.socket, proxy_input_, proxy_answer_,
          [this](Error unread, std::size_t) { OnTunnel(unread); });
    });
  }

  void OnTunnel(const Error& error) {
    if (Failed(error, "the proxy gave no tunnel to", address_)) return;
    const auto status = static_cast<int>(proxy_answer_.get().result_int());
    if (status / 100 == 2) return StartTls();
    failure_ = ExplainProxyRefusal(status, address_);
  }

  // What TLS and HTTP call the server.
  const std::string& HostName() const {
    return IsIpAddress(endpoint_.host) && !endpoint_.service_name.empty() ? endpoint_.service_name
                                                                          : endpoint_.host;
  }

  void StartTls() {
    if (!endpoint_.tls) return Upgrade();
    stage_ = Stage::kHandshaking;
    SSL* ssl = layer_.tls.emplace(layer_.socket, *tls_context_).native_handle();
    X509_VERIFY_PARAM* expected = SSL_get0_param(ssl);
    const std::string& name = HostName();
    if (X509_VERIFY_PARAM_set1_ip_asc(expected, name.c_str()) != 1) {
      FOREBAY_CHECK(X509_VERIFY_PARAM_set1_host(expected, name.c_str(), 0) == 1);
      if (!endpoint_.service_name.empty())
        FOREBAY_CHECK(X509_VERIFY_PARAM_add1_host(expected, endpoint_.service_name.c_str(), 0) ==
                      1);
      SSL_set_tlsext_host_name(ssl, name.c_str());
    }
    layer_.tls->async_handshake(asio::ssl::stream_base::client, [this, ssl](const Error& error) {
      if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
        failure_ = Fail(Code::kUnauthenticated,
                        "the certificate of {} is not trusted ({}); check ca_file, the host name "
                        "and the clock",
                        endpoint_.host, X509_verify_cert_error_string(verdict));
      }
      if (!Failed(error, "no TLS handshake with", address_)) Upgrade();
    });
  }

  void Upgrade() {
    stage_ = endpoint_.websocket_path.empty() ? Stage::kReady : Stage::kUpgrading;
    if (stage_ == Stage::kReady) return;
    websocket_.emplace(layer_).binary(true);
    websocket_->auto_fragment(false);
    websocket_->read_message_max(0);  // it is read piece by piece
    websocket_->set_option(websocket::stream_base::decorator([this](websocket::request_type& head) {
      head.set("Sec-WebSocket-Protocol", endpoint_.websocket_protocol);
      head.set("User-Agent", "forebay");
    }));
    websocket_->async_handshake(
        endpoint_.port == 443 ? HostName() : HostAndPort(HostName(), endpoint_.port),
        endpoint_.websocket_path, [this](const Error& error) {
          if (!Failed(error, "no WebSocket to", address_)) stage_ = Stage::kReady;
        });
  }

  void StartRead() {
    if (std::exchange(reading_, true)) return;
    if (given_ == received_) given_ = received_ = 0;
    const auto done = [this](const Error& error, std::size_t count) {
      reading_ = false;
      received_ += count;
      Failed(error, "lost the connection to", address_);
    };
    const asio::mutable_buffer room = asio::buffer(read_buffer_) + received_;
    websocket_ ? websocket_->async_read_some(room, done) : layer_.async_read_some(room, done);
  }

  void StartWrite() {
    if (!writing_.empty() || queued_.empty()) return;
    writing_.swap(queued_.front());
    queued_.pop_front();
    const auto done = [this](const Error& error, std::size_t /*count*/) {
      writing_.clear();
      Failed(error, "lost the connection to", address_);
    };
    websocket_ ? websocket_->async_write(asio::buffer(writing_), done)
               : asio::async_write(layer_, asio::buffer(writing_), done);
  }

  bool Failed(const Error& error, std::string_view what, const std::string& whom) {
    if (error) failure_.Update(Fail(Code::kUnavailable, "{} {}: {}", what, whom, error.message()));
    return !failure_.ok();
  }

  const Endpoint endpoint_;
  const std::string address_;
  const std::optional<Proxy> proxy_;
  std::vector<char> read_buffer_ = std::vector<char>(kReadBytes);
  std::deque<std::string> queued_;
  std::string writing_;
  boost::beast::flat_buffer proxy_input_;
  boost::beast::http::response_parser<boost::beast::http::empty_body> proxy_answer_;

  asio::io_context io_{1};
  Tcp::resolver resolver_{io_};
  std::optional<asio::ssl::context> tls_context_;
  SocketLayer layer_{Tcp::socket(io_)};
  std::optional<websocket::stream<SocketLayer&, /*deflateSupported=*/false>> websocket_;
  asio::executor_work_guard<asio::io_context::executor_type> never_idle_{io_.get_executor()};

  SocketMeter meter_;
  Status failure_;
  Stage stage_ = Stage::kLookingUp;
  bool reading_ = false;
  // In the buffer: the end of what has been read, and of what the caller has had of it.
  std::size_t received_ = 0;
  std::size_t given_ = 0;
  std::atomic<bool> woken_ = false;
};

}  // namespace

Result<std::unique_ptr<ByteStream>> Dial(const Endpoint& endpoint) {
  try {
    auto stream = std::make_unique<SocketStream>(endpoint);
    RETURN_IF_ERROR(stream->Begin());
    return stream;
  } catch (const boost::system::system_error& error) {  // out of descriptors, say
    return Fail(Code::kUnavailable, "cannot open a socket: {}", error.code().message());
  }
}

std::pair<ByteStream::Stage, Status> Probe(const Endpoint& endpoint, Duration timeout) {
  using Stage = ByteStream::Stage;
  const auto stream = Dial(endpoint);
  if (!stream.ok())
    return {endpoint.tls ? Stage::kHandshaking : Stage::kConnecting, stream.status()};
  const Instant deadline = Now() + timeout;
  Status status;
  while (status.ok() && (*stream)->stage() != Stage::kReady) {
    status = Now() < deadline ? (*stream)->Exchange(deadline).status()
                              : Fail(Code::kDeadlineExceeded, "no answer in {} s", timeout / 1s);
  }
  return {(*stream)->stage(), status};
}

Endpoint EndpointOf(const std::string& url, const Route& route) {
  const Url parsed = *ParseUrl(url, "https");
  return {parsed.host, parsed.PortOrUsual(), parsed.scheme == "https", route};
}

}  // namespace forebay::net
