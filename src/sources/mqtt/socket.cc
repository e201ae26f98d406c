#include "sources/mqtt/socket.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <thread>

#include "net/socket_layer.h"
#include "net/socket_meter.h"

namespace forebay::mqtt {
namespace {

namespace asio = boost::asio;
using Error = boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr std::size_t kReadBytes = 128 << 10;
// A broker that reads nothing is not read from either, so what waits to be sent stays bounded.
constexpr std::size_t kMostQueuedBytes = 1 << 20;

class AsioSocket final : public Socket {
 public:
  explicit AsioSocket(const Options& options) : options_(options) {}
  ~AsioSocket() override { meter_.Update(options_.route.hop, layer_.socket.native_handle()); }

  Status Connect(Instant deadline, const std::stop_token& stop) {
    if (options_.tls) RETURN_IF_ERROR(LoadCertificates());
    looking_up_ = true;
    resolver_.async_resolve(options_.host, std::to_string(options_.port),
                            [this](const Error& error, const auto& found) {
                              looking_up_ = false;
                              if (error) return CannotConnect("its name is not found");
                              asio::async_connect(
                                  layer_.socket, found, [this](const Error& refused, const auto&) {
                                    refused ? CannotConnect(refused.message()) : OnConnected();
                                  });
                            });
    while (!connected_ && Now() < deadline && !stop.stop_requested())
      io_.run_one_for(kLookForStopEvery);
    if (connected_) return *connected_;
    return Fail(Code::kDeadlineExceeded, "the broker at {} does not answer", options_.address());
  }

  bool looking_up() const { return looking_up_; }

  void Write(std::string_view bytes) override {
    queued_.append(bytes);
    StartWrite();
  }

  Result<std::string_view> Read(Instant deadline) override {
    do {
      StartRead();
      if (io_.poll() == 0 && received_ == 0 && failure_.ok()) io_.run_one_until(deadline);
    } while (received_ == 0 && failure_.ok() && Now() < deadline);
    meter_.UpdateIfDue(options_.route.hop, layer_.socket.native_handle());
    if (received_ == 0) RETURN_IF_ERROR(failure_);
    return std::string_view(read_buffer_.data(), std::exchange(received_, 0));
  }

  void Finish(Instant deadline) override {
    while (!writing_.empty() && Now() < deadline) io_.run_one_until(deadline);
    ::shutdown(layer_.socket.native_handle(), SHUT_WR);
    while (Now() < deadline && Read(deadline).ok()) {
    }
  }

 private:
  Status LoadCertificates() {
    const net::Route& route = options_.route;
    asio::ssl::context& context = tls_context_.emplace(asio::ssl::context::tls_client);
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
    context.set_verify_mode(asio::ssl::verify_peer);
    // OpenSSL would otherwise ask the terminal for an encrypted key's password.
    context.set_password_callback([](std::size_t, auto /*purpose*/) { return std::string(); });
    try {
      if (route.ca_file.empty() || route.system_roots_too) context.set_default_verify_paths();
      if (!route.ca_file.empty()) context.load_verify_file(route.ca_file);
      if (options_.client_certificate_file.empty()) return Ok();
      context.use_certificate_chain_file(options_.client_certificate_file);
      context.use_private_key_file(options_.client_key_file, asio::ssl::context::pem);
      return Ok();
    } catch (const boost::system::system_error&) {
      return Fail(Code::kFailedPrecondition,
                  "ca_file, or the client's certificate or key, cannot be read");
    }
  }

  void CannotConnect(const std::string& why) {
    connected_ =
        Fail(Code::kUnavailable, "cannot connect to the broker at {}: {}", options_.address(), why);
  }

  void OnConnected() {
    layer_.socket.set_option(Tcp::no_delay(true));
    if (!options_.tls) {
      connected_ = Ok();
      return;
    }
    SSL* ssl = layer_.tls.emplace(layer_.socket, *tls_context_).native_handle();
    const char* name = options_.host.c_str();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) != 1) {
      FOREBAY_CHECK(X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl), name, 0) == 1);
      SSL_set_tlsext_host_name(ssl, name);
    }
    layer_.tls->async_handshake(asio::ssl::stream_base::client, [this, ssl](const Error& error) {
      const long verdict = SSL_get_verify_result(ssl);
      if (!error) {
        connected_ = Ok();
      } else if (error.category() != asio::error::get_ssl_category()) {
        CannotConnect("it hung up during the TLS handshake; check that this port takes TLS");
      } else {
        connected_ =
            Fail(Code::kFailedPrecondition,
                 "TLS with the broker at {} failed ({}); check ca_file, the broker's name and the "
                 "client's certificate",
                 options_.address(),
                 verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : error.message());
      }
    });
  }

  void StartRead() {
    if (reading_ || received_ > 0 || !failure_.ok() || queued_.size() > kMostQueuedBytes) return;
    reading_ = true;
    layer_.async_read_some(asio::buffer(read_buffer_), [this](const Error& error,
                                                              std::size_t size) {
      reading_ = false;
      received_ = size;
      if (!error) return;
      const bool closed = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
      failure_ = Fail(Code::kUnavailable, "{}", closed ? "it was closed" : error.message());
    });
  }

  // A failed write is left for the reads to find, since messages may have arrived before it.
  void StartWrite() {
    if (!writing_.empty() || queued_.empty()) return;
    writing_.swap(queued_);
    asio::async_write(layer_, asio::buffer(writing_), [this](const Error& error, std::size_t) {
      writing_.clear();
      if (error) queued_.clear();
      StartWrite();
    });
  }

  const Options options_;
  std::vector<char> read_buffer_ = std::vector<char>(kReadBytes);
  std::string queued_;
  std::string writing_;

  asio::io_context io_{1};
  Tcp::resolver resolver_{io_};
  std::optional<asio::ssl::context> tls_context_;
  net::SocketLayer layer_{Tcp::socket(io_)};
  asio::executor_work_guard<asio::io_context::executor_type> never_idle_{io_.get_executor()};

  net::SocketMeter meter_;
  bool looking_up_ = false;
  std::optional<Status> connected_;
  bool reading_ = false;
  std::size_t received_ = 0;
  Status failure_;
};

}  // namespace

Result<std::unique_ptr<Socket>> Socket::Open(const Options& options, Instant deadline,
                                             const std::stop_token& stop) try {
  auto socket = std::make_unique<AsioSocket>(options);
  Status connected = socket->Connect(deadline, stop);
  if (connected.ok()) return socket;
  // A look-up cannot be cancelled, and the destructor waits for it. A stop must not.
  if (socket->looking_up() && stop.stop_requested())
    std::thread([abandoned = std::move(socket)] {}).detach();
  return connected;
} catch (const boost::system::system_error& error) {  // out of descriptors, say
  return Fail(Code::kUnavailable, "cannot open a socket: {}", error.code().message());
}

}  // namespace forebay::mqtt
