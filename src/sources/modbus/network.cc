#include "sources/modbus/network.h"

#include <fcntl.h>

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <utility>

#include "net/event_loop.h"
#include "sources/modbus/serial_port.h"

namespace forebay::modbus {
namespace {

namespace asio = boost::asio;
using Error = boost::system::error_code;
using Tcp = asio::ip::tcp;
using net::EventLoop;

// A socket or a serial port. It lives until the handlers of its last operations have run.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  explicit Stream(EventLoop& loop) : loop_(loop) {}

  void Open(const Endpoint& endpoint) try {
    endpoint.link == Endpoint::Link::kSerial ? OpenPort(endpoint) : LookUp(endpoint);
  } catch (const boost::system::system_error& error) {  // out of threads, say
    connected_ = Failure(error.code());
  }

  const std::optional<Status>& connected() const { return connected_; }

  // A request is a dozen bytes, so a stream that has no room for it is stuck.
  Status Write(std::string_view bytes) {
    Error error;
    const std::size_t size = port_.is_open() ? port_.write_some(asio::buffer(bytes), error)
                                             : socket_.write_some(asio::buffer(bytes), error);
    if (size == bytes.size()) return Ok();
    return Failure(error ? error : asio::error::no_buffer_space);
  }

  Result<std::string> Read() {
    if (received_ == 0) {
      RETURN_IF_ERROR(failure_);
      return std::string();
    }
    std::string bytes(buffer_.data(), std::exchange(received_, 0));
    StartRead();
    return bytes;
  }

  void Drop() {
    dropped_ = true;
    resolver_.cancel();
    Error ignored;
    std::ignore = socket_.close(ignored);
    std::ignore = port_.close(ignored);
  }

 private:
  static Status Failure(const Error& error) {
    return Fail(Code::kUnavailable, "{}",
                error == asio::error::eof ? "the other end has closed it" : error.message());
  }

  // Each handler calls it first. False if nobody wants the outcome any more.
  bool Resume() {
    loop_.news = true;
    return !dropped_;
  }

  void OpenPort(const Endpoint& endpoint) {
    Result<Descriptor> opened = OpenSerialPort(endpoint);
    connected_ = opened.status();
    if (!opened.ok()) return;
    // Asio wants a descriptor of its own. The copy keeps the lock.
    port_.assign(::fcntl(opened->get(), F_DUPFD_CLOEXEC, 0));
    port_.non_blocking(true);
    StartRead();
  }

  void LookUp(const Endpoint& endpoint) {
    resolver_.async_resolve(
        endpoint.host, std::to_string(endpoint.port),
        [this, self = shared_from_this()](const Error& error, const auto& found) {
          --loop_.look_ups;
          if (!Resume()) return;
          if (!error) return Connect(found);
          connected_ = Fail(Code::kUnavailable, "its name is not found");
        });
    ++loop_.look_ups;
  }

  void Connect(const Tcp::resolver::results_type& found) {
    asio::async_connect(socket_, found,
                        [this, self = shared_from_this()](Error error, const auto& /*to*/) {
                          if (!Resume()) return;
                          if (!error) std::ignore = socket_.set_option(Tcp::no_delay(true), error);
                          if (!error) std::ignore = socket_.non_blocking(true, error);
                          connected_ = error ? Failure(error) : Ok();
                          if (!error) StartRead();
                        });
  }

  void StartRead() {
    auto on_read = [this, self = shared_from_this()](const Error& error, std::size_t size) {
      if (!Resume()) return;
      received_ = size;
      if (error) failure_ = Failure(error);
    };
    port_.is_open() ? port_.async_read_some(asio::buffer(buffer_), std::move(on_read))
                    : socket_.async_read_some(asio::buffer(buffer_), std::move(on_read));
  }

  EventLoop& loop_;
  Tcp::resolver resolver_{loop_.io};
  Tcp::socket socket_{loop_.io};
  asio::posix::stream_descriptor port_{loop_.io};
  std::array<char, 4096> buffer_{};
  std::size_t received_ = 0;
  std::optional<Status> connected_;
  Status failure_;
  bool dropped_ = false;
};

class AsioWire final : public Wire {
 public:
  AsioWire(const Endpoint& endpoint, EventLoop& loop) : stream_(std::make_shared<Stream>(loop)) {
    stream_->Open(endpoint);
  }
  ~AsioWire() override { stream_->Drop(); }

  std::optional<Status> Connected() override { return stream_->connected(); }
  Status Write(std::string_view bytes) override { return stream_->Write(bytes); }
  Result<std::string> Read() override { return stream_->Read(); }

 private:
  const std::shared_ptr<Stream> stream_;
};

class AsioNetwork final : public Network {
 public:
  explicit AsioNetwork(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  std::unique_ptr<Wire> Dial() override { return std::make_unique<AsioWire>(endpoint_, *loop_); }

  void Wait(Instant deadline) override { loop_->Wait(deadline); }
  void Wake() override { loop_->Wake(); }

 private:
  const Endpoint endpoint_;
  const EventLoop::Handle loop_ = EventLoop::Open();
};

}  // namespace

Result<std::unique_ptr<Network>> Network::Open(const Endpoint& endpoint) try {
  return std::make_unique<AsioNetwork>(endpoint);
} catch (const boost::system::system_error& error) {  // out of descriptors, say
  return Fail(Code::kUnavailable, "cannot open a socket: {}", error.code().message());
}

}  // namespace forebay::modbus
