// A socket, with or without TLS, as one type of Asio stream. Only source files include this.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/role.hpp>
#include <optional>

namespace forebay::net {

struct SocketLayer {
  using Socket = boost::asio::ip::tcp::socket;
  using executor_type = Socket::executor_type;

  explicit SocketLayer(Socket from) : socket(std::move(from)) {}
  SocketLayer(const SocketLayer&) = delete;

  executor_type get_executor() { return socket.get_executor(); }

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    tls ? tls->async_read_some(buffers, std::forward<Handler>(handler))
        : socket.async_read_some(buffers, std::forward<Handler>(handler));
  }
  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    tls ? tls->async_write_some(buffers, std::forward<Handler>(handler))
        : socket.async_write_some(buffers, std::forward<Handler>(handler));
  }

  Socket socket;
  std::optional<boost::asio::ssl::stream<Socket&>> tls;
};

// How Beast ends a WebSocket on this layer.
inline void beast_close_socket(SocketLayer& layer) {
  ::shutdown(layer.socket.native_handle(), SHUT_RDWR);
}
template <typename Handler>
void async_teardown(boost::beast::role_type /*role*/, SocketLayer& layer, Handler&& handler) {
  beast_close_socket(layer);
  boost::asio::post(layer.get_executor(), [done = std::forward<Handler>(handler)]() mutable {
    done(boost::system::error_code());
  });
}

}  // namespace forebay::net
