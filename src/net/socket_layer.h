// A socket, with or without TLS, as one type of Asio stream, for an io_context that one thread
// runs. Only source files include this.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/role.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace forebay::net {

struct SocketLayer {
  using Socket = boost::asio::ip::tcp::socket;
  using executor_type = Socket::executor_type;

  explicit SocketLayer(Socket from) : socket(std::move(from)) {}
  SocketLayer(const SocketLayer&) = delete;

  executor_type get_executor() { return socket.get_executor(); }

  // These erase the types of their arguments. Otherwise each of Beast's many operations would
  // compile Asio's TLS and socket code again.
  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    ReadSome(
        {boost::asio::buffer_sequence_begin(buffers), boost::asio::buffer_sequence_end(buffers)},
        Erased(std::forward<Handler>(handler)));
  }
  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    WriteSome(
        {boost::asio::buffer_sequence_begin(buffers), boost::asio::buffer_sequence_end(buffers)},
        Erased(std::forward<Handler>(handler)));
  }

  Socket socket;
  std::optional<boost::asio::ssl::stream<Socket&>> tls;

 private:
  using Done = std::function<void(const boost::system::error_code&, std::size_t)>;

  // A handler may not be copyable, which std::function needs.
  template <typename Handler>
  static Done Erased(Handler handler) {
    return
        [held = std::make_shared<Handler>(std::move(handler))](
            const boost::system::error_code& error, std::size_t count) { (*held)(error, count); };
  }
  void ReadSome(const std::vector<boost::asio::mutable_buffer>& room, Done done);
  void WriteSome(const std::vector<boost::asio::const_buffer>& bytes, Done done);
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
