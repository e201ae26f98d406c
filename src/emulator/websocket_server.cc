// Carries each WebSocket's bytes to the AMQP server, through a socket pair.
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <thread>

#include "emulator/hub_server.h"
#include "net/socket_layer.h"

namespace forebay::emulator {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using ErrorCode = boost::system::error_code;
using Tcp = asio::ip::tcp;
using Local = asio::local::stream_protocol::socket;

class Bridge : public std::enable_shared_from_this<Bridge> {
 public:
  Bridge(Tcp::socket socket, HubListener& hubs)
      : hubs_(hubs), layer_(std::move(socket)), amqp_(layer_.get_executor()) {}

  void Start(asio::ssl::context* tls) {
    layer_.socket.set_option(Tcp::no_delay(true));
    if (tls == nullptr) return ReadRequest();
    layer_.tls.emplace(layer_.socket, *tls)
        .async_handshake(asio::ssl::stream_base::server, Then(&Bridge::ReadRequest));
  }

 private:
  // A completion handler that goes on to `next`, or hangs up on both sides.
  struct Continuation {
    std::shared_ptr<Bridge> self;
    void (Bridge::*next)();

    void operator()(const ErrorCode& error, std::size_t count = 0) const {
      self->transferred_ = count;
      error ? self->HangUp() : ((*self).*next)();
    }
  };
  Continuation Then(void (Bridge::*next)()) { return {shared_from_this(), next}; }

  void HangUp() {
    net::beast_close_socket(layer_);
    if (amqp_.is_open()) ::shutdown(amqp_.native_handle(), SHUT_RDWR);
  }

  void ReadRequest() {
    beast::http::async_read(layer_, head_bytes_, request_, Then(&Bridge::Accept));
  }

  void Accept() {
    const std::string offered(request_["Sec-WebSocket-Protocol"]);
    const std::string protocol = offered.substr(0, offered.find(','));
    if (request_.target() != "/$servicebus/websocket" ||
        (protocol != "AMQPWSB10" && protocol != "amqp")) {
      return HangUp();
    }
    websocket_.binary(true);
    websocket_.set_option(
        beast::websocket::stream_base::decorator([protocol](beast::websocket::response_type& head) {
          head.set("Sec-WebSocket-Protocol", protocol);
        }));
    websocket_.async_accept(request_, Then(&Bridge::Join));
  }

  void Join() {
    Local far(layer_.get_executor());
    asio::local::connect_pair(amqp_, far);
    far.non_blocking(true);
    hubs_.Adopt(Descriptor(far.release()));
    ReadClient();
    ReadServer();
  }

  void ReadClient() {
    websocket_.async_read_some(asio::buffer(inward_), Then(&Bridge::WriteServer));
  }
  void WriteServer() {
    if (!websocket_.got_binary()) return HangUp();
    asio::async_write(amqp_, asio::buffer(inward_, transferred_), Then(&Bridge::ReadClient));
  }
  void ReadServer() { amqp_.async_read_some(asio::buffer(outward_), Then(&Bridge::WriteClient)); }
  void WriteClient() {
    websocket_.async_write(asio::buffer(outward_, transferred_), Then(&Bridge::ReadServer));
  }

  HubListener& hubs_;
  net::SocketLayer layer_;
  beast::websocket::stream<net::SocketLayer&, /*deflateSupported=*/false> websocket_{layer_};
  Local amqp_;
  beast::flat_buffer head_bytes_;
  beast::http::request<beast::http::empty_body> request_;
  std::array<char, 1 << 16> inward_{};
  std::array<char, 1 << 16> outward_{};
  std::size_t transferred_ = 0;
};

class WebSocketServer final : public Listener {
 public:
  // Throws boost::system::system_error.
  WebSocketServer(HubListener& hubs, int port, const Certificate& certificate)
      : hubs_(hubs),
        acceptor_(io_, {asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(port)}),
        port_(acceptor_.local_endpoint().port()) {
    if (!certificate.certificate_file.empty()) {
      tls_.emplace(asio::ssl::context::tls_server)
          .use_certificate_chain_file(certificate.certificate_file);
      tls_->use_private_key_file(certificate.key_file, asio::ssl::context::pem);
    }
    Accept();
    thread_ = std::jthread([this] { io_.run(); });
  }
  ~WebSocketServer() override { io_.stop(); }

  int port() const override { return port_; }

 private:
  void Accept() {
    acceptor_.async_accept([this](const ErrorCode& error, Tcp::socket socket) {
      if (!error)
        std::make_shared<Bridge>(std::move(socket), hubs_)->Start(tls_ ? &*tls_ : nullptr);
      Accept();
    });
  }

  HubListener& hubs_;
  std::optional<asio::ssl::context> tls_;
  asio::io_context io_{1};
  Tcp::acceptor acceptor_;
  const int port_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<Listener>> ServeWebSockets(HubListener& hubs, int port,
                                                  const Certificate& tls) {
  try {
    return std::make_unique<WebSocketServer>(hubs, port, tls);
  } catch (const boost::system::system_error& error) {
    return Fail(Code::kUnavailable, "cannot listen on port {}: {}", port, error.code().message());
  }
}

}  // namespace forebay::emulator
