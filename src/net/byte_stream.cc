#include "net/byte_stream.h"

#include <atomic>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <optional>
#include <vector>

#include "net/url.h"

namespace forebay::net {
namespace {

namespace asio = boost::asio;
using Error = boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr std::size_t kReadBytes = 128 << 10;

class SocketStream final : public ByteStream {
 public:
  explicit SocketStream(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  Status Begin() {
    if (endpoint_.tls) RETURN_IF_ERROR(PrepareTls());
    resolver_.async_resolve(
        endpoint_.host, std::to_string(endpoint_.port),
        [this](const Error& error, const Tcp::resolver::results_type& addresses) {
          if (Failed(error, "cannot look up")) return;
          stage_ = Stage::kConnecting;
          asio::async_connect(socket_, addresses, [this](const Error& refused, const auto&) {
            if (!Failed(refused, "cannot connect to")) OnConnected();
          });
        });
    return Ok();
  }

  Stage stage() const override { return stage_; }
  void Write(std::string_view bytes) override { queued_.append(bytes); }
  std::size_t unwritten() const override { return queued_.size() + writing_.size(); }

  Result<std::string_view> Exchange(Instant deadline) override {
    if (stage_ == Stage::kReady && failure_.ok()) {
      StartWrite();
      StartRead();
    }
    if (failure_.ok() && io_.poll() == 0) io_.run_one_until(std::min(deadline, Now() + 1min));
    if (received_ == 0) RETURN_IF_ERROR(failure_);
    return std::string_view(read_buffer_.data(), std::exchange(received_, 0));
  }

  void Wake() override {
    if (!woken_.exchange(true)) asio::post(io_, [this] { woken_ = false; });
  }

 private:
  Status PrepareTls() {
    asio::ssl::context context(asio::ssl::context::tls_client);
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
    context.set_verify_mode(asio::ssl::verify_peer);
    try {
      if (endpoint_.ca_file.empty()) {
        context.set_default_verify_paths();
      } else {
        context.load_verify_file(endpoint_.ca_file);
      }
    } catch (const boost::system::system_error&) {
      return Fail(Code::kFailedPrecondition, "cannot load certificates from {}", endpoint_.ca_file);
    }
    SSL* ssl = tls_.emplace(socket_, context).native_handle();
    X509_VERIFY_PARAM* expected = SSL_get0_param(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(expected, endpoint_.host.c_str()) != 1) {
      FOREBAY_CHECK(X509_VERIFY_PARAM_set1_host(expected, endpoint_.host.c_str(), 0) == 1);
      SSL_set_tlsext_host_name(ssl, endpoint_.host.c_str());
    }
    return Ok();
  }

  void OnConnected() {
    const int on = 1;
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    stage_ = tls_ ? Stage::kHandshaking : Stage::kReady;
    if (!tls_) return;
    tls_->async_handshake(asio::ssl::stream_base::client, [this](const Error& error) {
      const long verdict = SSL_get_verify_result(tls_->native_handle());
      if (verdict != X509_V_OK) {
        failure_ = Fail(Code::kUnauthenticated,
                        "the certificate of {} is not trusted ({}); check ca_file, the host name "
                        "and the clock",
                        endpoint_.host, X509_verify_cert_error_string(verdict));
      }
      if (!Failed(error, "no TLS handshake with")) stage_ = Stage::kReady;
    });
  }

  template <typename Operation>
  void OnTopLayer(Operation operation) {
    if (tls_) {
      operation(*tls_);
    } else {
      operation(socket_);
    }
  }

  void StartRead() {
    if (std::exchange(reading_, true)) return;
    OnTopLayer([this](auto& layer) {
      layer.async_read_some(asio::buffer(read_buffer_), [this](const Error& error, std::size_t n) {
        reading_ = false;
        received_ = n;
        Failed(error, "lost the connection to");
      });
    });
  }

  void StartWrite() {
    if (!writing_.empty() || queued_.empty()) return;
    writing_.swap(queued_);
    OnTopLayer([this](auto& layer) {
      asio::async_write(layer, asio::buffer(writing_), [this](const Error& error, std::size_t) {
        writing_.clear();
        Failed(error, "lost the connection to");
      });
    });
  }

  bool Failed(const Error& error, std::string_view what) {
    if (error && failure_.ok()) {
      failure_ = Fail(Code::kUnavailable, "{} {}: {}", what,
                      HostAndPort(endpoint_.host, endpoint_.port), error.message());
    }
    return !failure_.ok();
  }

  const Endpoint endpoint_;
  std::vector<char> read_buffer_ = std::vector<char>(kReadBytes);
  std::string queued_;
  std::string writing_;
  asio::io_context io_{1};
  Tcp::resolver resolver_{io_};
  Tcp::socket socket_{io_};
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  asio::executor_work_guard<asio::io_context::executor_type> never_idle_{io_.get_executor()};

  Status failure_;
  Stage stage_ = Stage::kLookingUp;
  bool reading_ = false;
  std::size_t received_ = 0;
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

Endpoint EndpointOf(const std::string& url, const std::string& ca_file) {
  const Url parsed = *ParseUrl(url, "https");
  const bool tls = parsed.scheme == "https";
  return {parsed.host, parsed.port != 0 ? parsed.port : (tls ? 443 : 80), tls, ca_file};
}

}  // namespace forebay::net
