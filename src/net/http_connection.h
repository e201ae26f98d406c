// One client of an HttpServer: reads its requests and writes the answers. Everything here runs on
// the server's thread. Only source files include this.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <deque>
#include <map>

#include "net/accepted_socket.h"
#include "net/http_server.h"
#include "net/socket_meter.h"

namespace forebay::net {

// How long a connection that is being closed has to take its last answer.
constexpr Duration kLinger = 2s;
// A client that has sent nothing for this long gives way, if another needs its place or its memory.
constexpr Duration kStalledAfter = 5s;

class HttpConnection;

// What the connections of one server share.
struct HttpConnections {
  ServerOptions options;
  Handlers handlers;
  NetworkHop hop;
  boost::asio::io_context io{1};
  std::map<std::uint64_t, std::shared_ptr<HttpConnection>> by_id;

  std::size_t buffered_bytes = 0;  // of all unfinished uploads
  std::deque<std::uint64_t> queued_uploads;
  std::uint64_t favoured_upload = 0;  // the one that may go past the limit, so that one always ends

  bool crowded() const { return by_id.size() > options.max_connections; }
};

// Unlike Beast's string body, this takes memory only as the bytes come.
struct GrowingBody {
  using value_type = std::string;

  class reader {  // NOLINT(readability-identifier-naming): Beast looks for these names.
   public:
    template <typename Head>
    reader(Head& /*head*/, std::string& body) : body_(body) {}

    void init(const boost::optional<std::uint64_t>& length, boost::system::error_code& error) {
      length_ = length.value_or(0);
      error = {};
    }
    std::size_t put(const boost::asio::const_buffer& bytes, boost::system::error_code& error) {
      // By now the length is believable, and one allocation spares the last and largest copies.
      if (body_.size() >= length_ / 8 && body_.capacity() < length_) body_.reserve(length_);
      body_.append(static_cast<const char*>(bytes.data()), bytes.size());
      error = {};
      return bytes.size();
    }
    static void finish(boost::system::error_code& error) { error = {}; }

   private:
    std::string& body_;
    std::size_t length_ = 0;
  };
};

class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(HttpConnections& shared, std::uint64_t id, AcceptedSocket socket)
      : shared_(shared), id_(id), socket_(std::move(socket)) {}

  // Call it once, when the connection is in `shared.by_id`.
  void Start() { NextRequest(); }
  // Closes the socket, and takes the connection out of `shared.by_id`.
  void Drop();
  // Call it regularly. It may drop the connection.
  void EnforceTimeouts(Instant now);

  bool answering() const { return phase_ == Phase::kHandling || phase_ == Phase::kWriting; }
  bool waits_on_peer() const { return phase_ != Phase::kHandling && phase_ != Phase::kQueued; }
  bool handshaking() const { return socket_.handshaking(); }
  Instant active_at() const { return active_at_; }

 private:
  enum class Phase { kIdle, kHead, kBody, kQueued, kHandling, kWriting, kLingering };
  using Step = void (HttpConnection::*)();

  void NextRequest();
  void ReadOnOrQueue();
  void OnRead();
  void Parse();
  // False if parsing should not go on now.
  bool OnHead();
  void Dispatch();
  void Answer(const HttpResponse& response, bool keep_alive);
  void Linger();

  // Goes on to `next` once bytes have moved, or else drops the connection.
  AcceptedSocket::Done Then(Step next);
  void Write(std::string bytes, Step next);
  void SetBuffered(std::size_t bytes);
  void ReleaseBody();

  HttpConnections& shared_;
  const std::uint64_t id_;
  AcceptedSocket socket_;
  boost::beast::flat_buffer input_;
  std::string output_;
  std::size_t transferred_ = 0;
  std::optional<boost::beast::http::request_parser<GrowingBody>> parser_;
  HttpRequest request_;
  std::string url_;
  bool head_only_ = false;
  Phase phase_ = Phase::kHead;
  Instant active_at_ = Now();
  Instant answered_at_;
  SocketMeter meter_;
  std::size_t buffered_ = 0;
};

}  // namespace forebay::net
