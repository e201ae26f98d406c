#include "net/accepted_socket.h"

#include <openssl/err.h>

#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/write.hpp>

#include "base/status.h"

namespace forebay::net {
namespace {

auto CountOrZero(AcceptedSocket::Done done) {
  return [done = std::move(done)](const boost::system::error_code& error, std::size_t count) {
    done(error ? 0 : count);
  };
}

}  // namespace

std::shared_ptr<SSL_CTX> LoadServerTls(const std::string& certificate_file,
                                       const std::string& key_file) {
  if (certificate_file.empty()) return nullptr;
  using Context = boost::asio::ssl::context;
  const auto tls = std::make_shared<Context>(Context::tls_server);
  SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
  tls->use_certificate_chain_file(certificate_file);
  tls->use_private_key_file(key_file, Context::pem);
  return {tls, tls->native_handle()};
}

boost::asio::ip::tcp::endpoint AddressToListenOn(const std::string& host, int port) {
  return {boost::asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host),
          static_cast<std::uint16_t>(port)};
}

AcceptedSocket::AcceptedSocket(Socket socket, SSL_CTX* tls) : socket_(std::move(socket)) {
  boost::system::error_code gone;  // the first read reports it
  std::ignore = socket_.set_option(boost::asio::ip::tcp::no_delay(true), gone);
  if (tls == nullptr) return;
  FOREBAY_CHECK(!socket_.native_non_blocking(true, gone));
  tls_.reset(SSL_new(tls));
  FOREBAY_CHECK(tls_ && SSL_set_fd(tls_.get(), descriptor()) == 1);
  SSL_set_mode(tls_.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_set_read_ahead(tls_.get(), 1);  // one system call for a record, not two
  SSL_set_accept_state(tls_.get());
}

void AcceptedSocket::ReadSome(boost::asio::mutable_buffer room, Done done) {
  if (!tls_) return socket_.async_read_some(room, CountOrZero(std::move(done)));
  Repeat([this,
          room](auto* count) { return SSL_read_ex(tls_.get(), room.data(), room.size(), count); },
         std::move(done));
}

void AcceptedSocket::WriteAll(boost::asio::const_buffer bytes, Done done) {
  if (!tls_) return boost::asio::async_write(socket_, bytes, CountOrZero(std::move(done)));
  Repeat([this, bytes](
             auto* count) { return SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), count); },
         std::move(done));
}

void AcceptedSocket::Repeat(TlsCall call, Done done) {
  ERR_clear_error();  // or another connection's failure would be taken for this one's
  std::size_t count = 0;
  const int outcome = SSL_get_error(tls_.get(), call(&count));
  if (outcome != SSL_ERROR_WANT_READ && outcome != SSL_ERROR_WANT_WRITE) {
    if (outcome != SSL_ERROR_NONE) count = 0;
    if (outcome == SSL_ERROR_SSL && handshaking()) NoteHandshakeFailure();
    return boost::asio::post(socket_.get_executor(),
                             [done = std::move(done), count] { done(count); });
  }
  socket_.async_wait(outcome == SSL_ERROR_WANT_READ ? Socket::wait_read : Socket::wait_write,
                     [this, call = std::move(call),
                      done = std::move(done)](const boost::system::error_code& error) mutable {
                       // The wait may have ended just before the socket was closed.
                       error || !is_open() ? done(0) : Repeat(std::move(call), std::move(done));
                     });
}

void AcceptedSocket::NoteHandshakeFailure() {
  const unsigned long error = ERR_peek_error();
  const char* const reason = ERR_reason_error_string(error);
  if (const long verdict = SSL_get_verify_result(tls_.get()); verdict != X509_V_OK) {
    handshake_failure_ = std::string("its certificate: ") + X509_verify_cert_error_string(verdict);
  } else if (reason != nullptr && ERR_GET_REASON(error) != SSL_R_UNEXPECTED_EOF_WHILE_READING) {
    handshake_failure_ = reason;
  }
}

std::string AcceptedSocket::CertifiedName() const {
  const X509* const certificate = tls_ ? SSL_get0_peer_certificate(tls_.get()) : nullptr;
  if (certificate == nullptr || SSL_get_verify_result(tls_.get()) != X509_V_OK) return "";
  const X509_NAME* const subject = X509_get_subject_name(certificate);
  const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  const std::unique_ptr<unsigned char, void (*)(unsigned char*)> owned(
      text, [](unsigned char* bytes) { OPENSSL_free(bytes); });
  return size < 0 ? "" : std::string(text, text + size);
}

void AcceptedSocket::EndWriting() {
  tls_.reset();
  ::shutdown(descriptor(), SHUT_WR);
}

void AcceptedSocket::Close() {
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
}

std::string AcceptedSocket::PeerAddress() const {
  boost::system::error_code gone;
  return socket_.remote_endpoint(gone).address().to_string();
}

}  // namespace forebay::net
