#include "net/socket_meter.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <utility>

namespace forebay::net {
namespace {

// IPv4 and TCP, with time stamps.
constexpr std::int64_t kPacketHeaderBytes = 52;

}  // namespace

void SocketMeter::Update(const NetworkHop& hop, int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return;
  const WireBytes now{
      static_cast<std::int64_t>(info.tcpi_bytes_sent) + kPacketHeaderBytes * info.tcpi_segs_out,
      static_cast<std::int64_t>(info.tcpi_bytes_received) + kPacketHeaderBytes * info.tcpi_segs_in};
  // Nobody looks at a socket after its close, so the packets of that are counted in advance.
  if (info.tcpi_bytes_received > 0 && !std::exchange(has_counted_close_, true))
    CountTraffic(hop, {2 * kPacketHeaderBytes, 2 * kPacketHeaderBytes});
  // The kernel's counts of packets wrap at 32 bits.
  CountTraffic(hop, {std::max<std::int64_t>(0, now.sent - counted_.sent),
                     std::max<std::int64_t>(0, now.received - counted_.received)});
  counted_ = now;
}

void SocketMeter::UpdateIfDue(const NetworkHop& hop, int socket) {
  const Instant now = Now();
  if (now < due_) return;
  due_ = now + 500ms;
  Update(hop, socket);
}

}  // namespace forebay::net
