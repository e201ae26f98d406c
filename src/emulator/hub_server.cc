#include "emulator/hub_server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <proton/connection_driver.h>
#include <proton/sasl.h>
#include <proton/ssl.h>
#include <proton/transport.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <list>
#include <thread>

#include "base/descriptor.h"
#include "base/worker.h"
#include "emulator/hub_protocol.h"

namespace forebay::emulator {
namespace {

// A socket and the Proton engine behind it.
class Peer {
 public:
  Peer(Descriptor socket, pn_ssl_domain_t* tls, HubProtocol& protocol)
      : socket_(std::move(socket)), protocol_(protocol) {
    const int on = 1;
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    FOREBAY_CHECK(pn_connection_driver_init(&driver_, nullptr, nullptr) == 0);
    pn_transport_set_server(driver_.transport);
    pn_transport_set_max_frame(driver_.transport, 65536);
    pn_transport_set_idle_timeout(driver_.transport, 240'000);  // Proton advertises half
    pn_sasl_allowed_mechs(pn_sasl(driver_.transport), "ANONYMOUS");
    if (tls != nullptr) {
      pn_ssl_init(pn_ssl(driver_.transport), tls, nullptr);
      pn_transport_require_encryption(driver_.transport, true);
    }
  }
  Peer(const Peer&) = delete;
  ~Peer() {
    protocol_.Forget(driver_.connection);
    pn_connection_driver_destroy(&driver_);
  }

  bool finished() { return broken_ || pn_connection_driver_finished(&driver_); }
  pollfd Interest() const {
    return {socket_.get(), static_cast<short>(blocked_ ? POLLIN | POLLOUT : POLLIN), 0};
  }

  void Read() {
    pn_transport_tick(driver_.transport, Millis(Now().time_since_epoch()));
    Dispatch();
    for (int round = 0; round < 64; ++round) {
      const pn_rwbytes_t room = pn_connection_driver_read_buffer(&driver_);
      if (room.size == 0) return;
      const ssize_t count = ::recv(socket_.get(), room.start, room.size, 0);
      if (count <= 0) {
        broken_ = count == 0 || errno != EAGAIN;
        return;
      }
      pn_connection_driver_read_done(&driver_, count);
      Dispatch();
    }
  }

  // True if it wrote something.
  bool Write() {
    bool wrote = false;
    for (blocked_ = false; !blocked_ && !broken_;) {
      Dispatch();
      const pn_bytes_t output = pn_connection_driver_write_buffer(&driver_);
      if (output.size == 0) break;
      const ssize_t count = ::send(socket_.get(), output.start, output.size, MSG_NOSIGNAL);
      if (count > 0) pn_connection_driver_write_done(&driver_, count);
      wrote = wrote || count > 0;
      blocked_ = count < 0 && errno == EAGAIN;
      broken_ = count < 0 && !blocked_;
    }
    return wrote;
  }

 private:
  void Dispatch() {
    while (pn_event_t* event = pn_connection_driver_next_event(&driver_)) protocol_.Handle(event);
  }

  const Descriptor socket_;
  HubProtocol& protocol_;
  pn_connection_driver_t driver_{};
  bool blocked_ = false;
  bool broken_ = false;
};

class HubServer final : public HubListener {
 public:
  explicit HubServer(Namespace& space) : space_(space), protocol_(space) {}

  Status Start(int port, const Certificate& tls) {
    if (!tls.certificate_file.empty()) {
      tls_.reset(pn_ssl_domain(PN_SSL_MODE_SERVER));
      if (pn_ssl_domain_set_credentials(tls_.get(), tls.certificate_file.c_str(),
                                        tls.key_file.c_str(), nullptr) != 0) {
        return Fail(Code::kInvalidArgument, "cannot load {}", tls.certificate_file);
      }
    }
    sockaddr_in address{.sin_family = AF_INET,
                        .sin_port = htons(static_cast<std::uint16_t>(port)),
                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const int on = 1;
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (::bind(socket_.get(), generic, size) != 0 || ::listen(socket_.get(), SOMAXCONN) != 0 ||
        ::getsockname(socket_.get(), generic, &size) != 0) {
      return Fail(Code::kUnavailable, "cannot listen on port {}: {}", port, ErrnoText(errno));
    }
    port_ = ntohs(address.sin_port);
    space_.on_change = [this] { ::eventfd_write(wake_.get(), 1); };
    thread_ = std::jthread([this](const std::stop_token& stop) {
      NameThisThread("amqp");
      while (!stop.stop_requested()) Turn();
    });
    return Ok();
  }

  int port() const override { return port_; }

  void Adopt(Descriptor socket) override {
    const MutexLock lock(space_.mutex);
    adopted_.push_back(std::move(socket));
    ++space_.counters["websockets"];
    space_.on_change();
  }

 private:
  void Turn() {
    std::vector<pollfd> waits = {{wake_.get(), POLLIN, 0}};
    bool again = false;
    if (const MutexLock lock(space_.mutex); !space_.faults.silence) {
      for (int fd = 0; (fd = ::accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
        peers_.emplace_back(Descriptor(fd), tls_.get(), protocol_);
        ++space_.counters["connections"];
      }
      for (Descriptor& socket : std::exchange(adopted_, {}))
        peers_.emplace_back(std::move(socket), nullptr, protocol_);
      if (space_.faults.outage) peers_.clear();
      for (Peer& peer : peers_) peer.Read();
      const bool more = protocol_.Serve();
      for (Peer& peer : peers_) again = (peer.Write() && more) || again;
      peers_.remove_if([](Peer& peer) { return peer.finished(); });
      waits.push_back({socket_.get(), POLLIN, 0});
      for (const Peer& peer : peers_) waits.push_back(peer.Interest());
    }
    ::poll(waits.data(), waits.size(), again ? 0 : 50);
    eventfd_t ignored = 0;
    if (waits.front().revents != 0) ::eventfd_read(wake_.get(), &ignored);
  }

  Namespace& space_;
  HubProtocol protocol_;
  std::unique_ptr<pn_ssl_domain_t, decltype(&pn_ssl_domain_free)> tls_{nullptr,
                                                                       &pn_ssl_domain_free};
  const Descriptor socket_{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
  const Descriptor wake_{::eventfd(0, EFD_NONBLOCK)};
  int port_ = 0;
  std::vector<Descriptor> adopted_;  // guarded by the namespace's mutex
  std::list<Peer> peers_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<HubListener>> ServeHubs(Namespace& space, int port, const Certificate& tls) {
  auto server = std::make_unique<HubServer>(space);
  RETURN_IF_ERROR(server->Start(port, tls));
  return server;
}

}  // namespace forebay::emulator
