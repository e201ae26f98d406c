#include "sources/mqtt/client/network.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/write.hpp>

#include "net/event_loop.h"
#include "net/roots.h"
#include "net/socket_layer.h"
#include "net/socket_meter.h"

namespace forebay::mqtt {
namespace {

namespace asio = boost::asio;
using Error = boost::system::error_code;
using Tcp = asio::ip::tcp;
using net::EventLoop;

constexpr std::size_t kReadBytes = 128 << 10;
// A broker that reads nothing is not read from either, so what waits to be sent stays bounded.
constexpr std::size_t kMostQueuedBytes = 1 << 20;

// It lives until the handlers of its last operations have run.
class Wire : public std::enable_shared_from_this<Wire> {
 public:
  Wire(Options options, EventLoop& loop) : options_(std::move(options)), loop_(loop) {}

  void Connect() try {
    if (const Status loaded = options_.tls ? LoadCertificates() : Ok(); !loaded.ok()) {
      connected_ = loaded;
      return;
    }
    resolver_.async_resolve(options_.host, std::to_string(options_.port),
                            [self = shared_from_this()](const Error& error, const auto& found) {
                              --self->loop_.look_ups;
                              if (self->Resume()) self->OnResolved(error, found);
                            });
    ++loop_.look_ups;
  } catch (const boost::system::system_error& error) {  // out of threads, say
    CannotConnect(error.code().message());
  }

  std::optional<Status> Connected() {
    loop_.io.poll();
    return connected_;
  }

  void Write(std::string_view bytes) {
    queued_.append(bytes);
    StartWrite();
  }

  Result<std::string_view> Read() {
    do {
      StartRead();
    } while (loop_.io.poll() > 0 && received_ == 0 && failure_.ok());
    meter_.UpdateIfDue(options_.route.hop, layer_.socket.native_handle());
    if (received_ == 0) RETURN_IF_ERROR(failure_);
    return std::string_view(read_buffer_.data(), std::exchange(received_, 0));
  }

  void Finish() {
    finishing_ = true;
    StartWrite();
  }

  void Drop() {
    dropped_ = true;
    meter_.Update(options_.route.hop, layer_.socket.native_handle());
    resolver_.cancel();
    Error ignored;
    std::ignore = layer_.socket.close(ignored);
  }

 private:
  // Each handler calls it first. False if nobody wants the outcome any more.
  bool Resume() {
    loop_.news = true;
    return !dropped_;
  }

  void OnResolved(const Error& error, const Tcp::resolver::results_type& found) {
    if (error) return CannotConnect("its name is not found");
    asio::async_connect(layer_.socket, found,
                        [self = shared_from_this()](const Error& refused, const auto& /*to*/) {
                          if (!self->Resume()) return;
                          refused ? self->CannotConnect(refused.message()) : self->OnConnected();
                        });
  }

  Status LoadCertificates() {
    asio::ssl::context& context = tls_context_.emplace(asio::ssl::context::tls_client);
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
    context.set_verify_mode(asio::ssl::verify_peer);
    // OpenSSL would otherwise ask the terminal for an encrypted key's password.
    context.set_password_callback([](std::size_t, auto /*purpose*/) { return std::string(); });
    RETURN_IF_ERROR(net::LoadRoots(options_.route, context.native_handle()));
    if (options_.client_certificate_file.empty()) return Ok();
    try {
      context.use_certificate_chain_file(options_.client_certificate_file);
      context.use_private_key_file(options_.client_key_file, asio::ssl::context::pem);
      return Ok();
    } catch (const boost::system::system_error&) {
      return Fail(Code::kFailedPrecondition, "the client's certificate or key cannot be read");
    }
  }

  void CannotConnect(const std::string& why) {
    connected_ =
        Fail(Code::kUnavailable, "cannot connect to the broker at {}: {}", options_.address(), why);
  }

  void OnConnected() {
    Error ignored;
    std::ignore = layer_.socket.set_option(Tcp::no_delay(true), ignored);
    if (!options_.tls) {
      connected_ = Ok();
      return;
    }
    SSL* ssl = layer_.tls.emplace(layer_.socket, *tls_context_).native_handle();
    const char* name = options_.host.c_str();
    if (options_.is_this_relay) {
      X509_VERIFY_PARAM_set_flags(SSL_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    } else if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) != 1) {
      FOREBAY_CHECK(X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl), name, 0) == 1);
      SSL_set_tlsext_host_name(ssl, name);
    }
    layer_.tls->async_handshake(
        asio::ssl::stream_base::client, [this, self = shared_from_this(), ssl](const Error& error) {
          if (!Resume()) return;
          const long verdict = SSL_get_verify_result(ssl);
          if (!error) {
            connected_ = Ok();
          } else if (error.category() != asio::error::get_ssl_category()) {
            CannotConnect("it hung up during the TLS handshake; check that this port takes TLS");
          } else {
            connected_ = Fail(
                Code::kFailedPrecondition,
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
    layer_.async_read_some(asio::buffer(read_buffer_), [this, self = shared_from_this()](
                                                           const Error& error, std::size_t size) {
      if (!Resume()) return;
      reading_ = false;
      received_ = size;
      if (!error) return;
      const bool closed = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
      failure_ = Fail(Code::kUnavailable, "{}", closed ? "it was closed" : error.message());
    });
  }

  // A failed write is left for the reads to find, since messages may have arrived before it.
  void StartWrite() {
    if (!writing_.empty()) return;
    if (queued_.empty()) {
      if (finishing_) ::shutdown(layer_.socket.native_handle(), SHUT_WR);
      return;
    }
    writing_.swap(queued_);
    asio::async_write(layer_, asio::buffer(writing_),
                      [this, self = shared_from_this()](const Error& error, std::size_t) {
                        if (!Resume()) return;
                        writing_.clear();
                        if (error) queued_.clear();
                        StartWrite();
                      });
  }

  const Options options_;
  EventLoop& loop_;
  std::vector<char> read_buffer_ = std::vector<char>(kReadBytes);
  std::string queued_;
  std::string writing_;

  Tcp::resolver resolver_{loop_.io};
  std::optional<asio::ssl::context> tls_context_;
  net::SocketLayer layer_{Tcp::socket(loop_.io)};

  net::SocketMeter meter_;
  std::optional<Status> connected_;
  bool reading_ = false;
  bool finishing_ = false;
  bool dropped_ = false;
  std::size_t received_ = 0;
  Status failure_;
};

class AsioSocket final : public Socket {
 public:
  AsioSocket(const Options& options, EventLoop& loop)
      : wire_(std::make_shared<Wire>(options, loop)) {
    wire_->Connect();
  }
  ~AsioSocket() override { wire_->Drop(); }

  std::optional<Status> Connected() override { return wire_->Connected(); }
  void Write(std::string_view bytes) override { wire_->Write(bytes); }
  Result<std::string_view> Read() override { return wire_->Read(); }
  void Finish() override { wire_->Finish(); }

 private:
  const std::shared_ptr<Wire> wire_;
};

class AsioNetwork final : public Network {
 public:
  explicit AsioNetwork(Options options) : options_(std::move(options)) {}

  std::unique_ptr<Socket> Dial() override { return std::make_unique<AsioSocket>(options_, *loop_); }

  void Wait(Instant deadline) override { loop_->Wait(deadline); }
  void Wake() override { loop_->Wake(); }

 private:
  const Options options_;
  const EventLoop::Handle loop_ = EventLoop::Open();
};

}  // namespace

Result<std::unique_ptr<Network>> Network::Open(const Options& options) try {
  return std::make_unique<AsioNetwork>(options);
} catch (const boost::system::system_error& error) {  // out of descriptors, say
  return Fail(Code::kUnavailable, "cannot open a socket: {}", error.code().message());
}

}  // namespace forebay::mqtt
