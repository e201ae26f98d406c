#include "sources/mqtt/broker/network.h"

#include <bit>
#include <list>

#include "base/rotating.h"
#include "net/accepted_socket.h"
#include "net/event_loop.h"
#include "net/socket_meter.h"
#include "sources/mqtt/broker/broker.h"
#include "sources/mqtt/broker/limits.h"

namespace forebay::mqtt::broker {
namespace {

using Error = boost::system::error_code;
using Tcp = boost::asio::ip::tcp;
using Tls = std::shared_ptr<SSL_CTX>;

constexpr std::size_t kLeastReadBytes = 2 << 10;
constexpr std::size_t kMostReadBytes = 64 << 10;
// Closing a socket with unread bytes resets it, and the client may then miss our last packets.
constexpr Duration kLinger = 1s;
constexpr Duration kAcceptAgainAfter = 100ms;

Result<Tls> LoadTls(const Options& options) try {
  Tls tls = net::LoadServerTls(options.certificate_file, options.key_file);
  if (!tls) return tls;
  // A resumed session would skip the check of the client's certificate.
  SSL_CTX_set_session_cache_mode(tls.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(tls.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(tls.get(), 0);
  if (options.client_ca_file.empty()) return tls;
  if (SSL_CTX_load_verify_file(tls.get(), options.client_ca_file.c_str()) != 1)
    return Fail(Code::kFailedPrecondition, "{} holds no certificate in PEM form",
                options.client_ca_file);
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls.get()), X509_V_FLAG_PARTIAL_CHAIN);
  // A client with no certificate may still have a password.
  SSL_CTX_set_verify(tls.get(), SSL_VERIFY_PEER, nullptr);
  return tls;
} catch (const boost::system::system_error& error) {
  return Fail(Code::kFailedPrecondition, "{} and its key cannot be used: {}",
              options.certificate_file, error.code().message());
}

// The kernel then finds a dead client that has asked for no keep-alive.
void ProbeWhenIdle(int socket) {
  constexpr int kOn = 1;
  constexpr int kIdleSeconds = 600;
  ::setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &kOn, sizeof(kOn));
  ::setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &kIdleSeconds, sizeof(kIdleSeconds));
}

struct Link {
  Link(Tcp::socket accepted, SSL_CTX* tls) : socket(std::move(accepted), tls) {}

  net::AcceptedSocket socket;
  ConnectionId id = 0;  // 0 once the broker is done with it
  std::vector<char> received = std::vector<char>(kLeastReadBytes);
  std::string sending;  // not empty while a write is under way
  bool reading = false;
  bool is_new = true;
  bool cannot_write = false;
  Instant close_at = kNever;
  net::SocketMeter meter;
};
using SharedLink = std::shared_ptr<Link>;

class AsioNetwork final : public Network {
 public:
  // Throws boost::system::system_error.
  AsioNetwork(const Options& options, Tls tls)
      : hop_{"listener", options.address(), /*is_local=*/true},
        tls_(std::move(tls)),
        acceptor_(loop_->io, net::AddressToListenOn(options.listen.host, options.listen.port)) {}

  // NOLINTNEXTLINE(bugprone-exception-escape): only for want of memory.
  ~AsioNetwork() override {
    Error ignored;
    std::ignore = acceptor_.close(ignored);
    for (const auto& [id, link] : links_) Close(*link);
    for (const SharedLink& link : lingering_) Close(*link);
    loop_->io.poll();
  }

  void Serve(Broker& broker, Instant deadline) override {
    broker_ = &broker;
    for (const ConnectionId id : broker.TakeChanged()) Tend(SharedLink(links_.at(id)));
    std::erase_if(lingering_, [](const SharedLink& link) { return !link->socket.is_open(); });
    for (; !lingering_.empty() &&
           (lingering_.front()->close_at < Now() || lingering_.size() > kMostStrangers);
         lingering_.pop_front())
      Close(*lingering_.front());
    Accept();
    loop_->Wait(deadline);
  }

  bool has_connections() const override { return !links_.empty(); }
  void Wake() override { loop_->Wake(); }

  Status ReloadCertificates(const Options& options) override {
    ASSIGN_OR_RETURN(Tls tls, LoadTls(options));
    tls_.Rotate(std::move(tls));
    return Ok();
  }

 private:
  void Accept() {
    if (accepting_ || !broker_->wants_connections() || Now() < accept_at_) return;
    accepting_ = true;
    acceptor_.async_accept([this](const Error& error, Tcp::socket socket) {
      accepting_ = false;
      loop_->news = true;
      if (error || !acceptor_.is_open()) return void(accept_at_ = Now() + kAcceptAgainAfter);
      const auto link = std::make_shared<Link>(std::move(socket), tls_.get().get());
      ProbeWhenIdle(link->socket.descriptor());
      link->id = broker_->Open(link->socket.PeerAddress());
      links_[link->id] = link;
      Accept();
    });
  }

  void Tend(const SharedLink& link) {
    Write(link);
    if (broker_->WantsBytes(link->id)) Read(link);
    if (!broker_->IsOver(link->id)) return;
    Release(*link);
    link->close_at = Now() + kLinger;
    lingering_.push_back(link);
    Write(link);
  }

  // Only Serve begins a client's next read, so each gets one for each turn of the broker.
  void Read(const SharedLink& link) {
    if (std::exchange(link->reading, true)) return;
    link->socket.ReadSome(boost::asio::buffer(link->received), [this, link](std::size_t count) {
      link->reading = false;
      loop_->news = true;
      if (count == 0 || !link->socket.is_open()) return End(link);
      if (link->id == 0) return Now() < link->close_at ? Read(link) : Close(*link);
      if (std::exchange(link->is_new, false))
        broker_->Certify(link->id, link->socket.CertifiedName());
      link->meter.UpdateIfDue(hop_, link->socket.descriptor());
      broker_->OnBytes(link->id, {link->received.data(), count});
      const std::size_t size =
          std::clamp(std::bit_ceil(2 * count), kLeastReadBytes, kMostReadBytes);
      if (size != link->received.size()) link->received = std::vector<char>(size);
    });
  }

  void Write(const SharedLink& link) {
    if (!link->sending.empty() || !link->socket.is_open()) return;
    if (link->id == 0) return void(::shutdown(link->socket.descriptor(), SHUT_WR));
    link->sending = broker_->TakeOutput(link->id);
    if (link->cannot_write) link->sending.clear();
    if (link->sending.empty()) return;
    link->socket.WriteAll(boost::asio::buffer(link->sending), [this, link](std::size_t count) {
      std::string().swap(link->sending);
      link->cannot_write = count == 0;
      loop_->news = true;
      if (!link->socket.is_open()) return;
      link->meter.UpdateIfDue(hop_, link->socket.descriptor());
      if (link->id == 0) return Write(link);
      count == 0 ? broker_->OnWriteFailed(link->id) : broker_->OnWritten(link->id);
    });
  }

  void Release(Link& link) {
    if (link.id == 0) return;
    broker_->OnEnded(link.id, link.socket.handshake_failure());
    links_.erase(std::exchange(link.id, 0));
    loop_->news = true;
  }

  void End(const SharedLink& link) {
    if (!link->socket.is_open()) return;
    Release(*link);
    Close(*link);
  }

  void Close(Link& link) {
    if (!link.socket.is_open()) return;
    link.meter.Update(hop_, link.socket.descriptor());
    link.socket.Close();
  }

  const net::EventLoop::Handle loop_ = net::EventLoop::Open();
  const NetworkHop hop_;
  const Rotating<Tls> tls_;
  Tcp::acceptor acceptor_;
  Broker* broker_ = nullptr;
  std::unordered_map<ConnectionId, SharedLink> links_;
  std::list<SharedLink> lingering_;  // oldest first
  bool accepting_ = false;
  Instant accept_at_;
};

}  // namespace

Result<std::unique_ptr<Network>> Network::Open(const Options& options) try {
  ASSIGN_OR_RETURN(Tls tls, LoadTls(options));
  return std::make_unique<AsioNetwork>(options, std::move(tls));
} catch (const boost::system::system_error& error) {
  return Fail(Code::kUnavailable, "cannot listen on {}: {}", options.address(),
              error.code().message());
}

}  // namespace forebay::mqtt::broker
