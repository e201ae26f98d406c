// A server's end of one connection, with or without TLS. Only source files include this.
#pragma once

#include <openssl/ssl.h>

#include <boost/asio/buffer.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <functional>
#include <memory>
#include <string>

namespace forebay::net {

// Null if `certificate_file` is empty. Throws boost::system::system_error.
std::shared_ptr<SSL_CTX> LoadServerTls(const std::string& certificate_file,
                                       const std::string& key_file);
// Where a server listens. `host` is an address, or "localhost". Throws the same.
boost::asio::ip::tcp::endpoint AddressToListenOn(const std::string& host, int port);

// OpenSSL works on the socket itself, and so holds no buffer while the peer is quiet. Asio's TLS
// stream would hold 68 KB for each connection. OpenSSL's writes can raise SIGPIPE, which the
// thread that runs the socket must block.
//
// One read and one write may be pending at a time. Each `done` runs later, never inside the call,
// and must keep the socket and the bytes alive until then.
class AcceptedSocket {
 public:
  using Socket = boost::asio::ip::tcp::socket;
  // `count` is the number of bytes moved, or 0 if the connection has ended or failed.
  using Done = std::function<void(std::size_t count)>;

  // `tls` is null for plain TCP. The handshake is part of the first read.
  AcceptedSocket(Socket socket, SSL_CTX* tls);

  void ReadSome(boost::asio::mutable_buffer room, Done done);
  // `bytes` must not be empty.
  void WriteAll(boost::asio::const_buffer bytes, Done done);
  // Tells the peer that nothing more will come. Later reads give bytes that are not decrypted.
  void EndWriting();
  void Close();

  bool is_open() const { return socket_.is_open(); }
  bool handshaking() const { return tls_ && SSL_is_init_finished(tls_.get()) == 0; }
  int descriptor() { return socket_.native_handle(); }
  std::string PeerAddress() const;
  // The common name in the peer's certificate, if the handshake has verified one.
  std::string CertifiedName() const;
  // Why the handshake has failed. Empty if it has not, or if the peer only hung up.
  const std::string& handshake_failure() const { return handshake_failure_; }

 private:
  // A call of OpenSSL, which is repeated until it has moved bytes or has failed.
  using TlsCall = std::function<int(std::size_t* count)>;
  void Repeat(TlsCall call, Done done);
  void NoteHandshakeFailure();

  Socket socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, &SSL_free};
  std::string handshake_failure_;
};

}  // namespace forebay::net
