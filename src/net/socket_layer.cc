#include "net/socket_layer.h"

namespace forebay::net {

void SocketLayer::ReadSome(const std::vector<boost::asio::mutable_buffer>& room, Done done) {
  tls ? tls->async_read_some(room, std::move(done)) : socket.async_read_some(room, std::move(done));
}

void SocketLayer::WriteSome(const std::vector<boost::asio::const_buffer>& bytes, Done done) {
  tls ? tls->async_write_some(bytes, std::move(done))
      : socket.async_write_some(bytes, std::move(done));
}

}  // namespace forebay::net
