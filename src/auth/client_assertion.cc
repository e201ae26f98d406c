#include "auth/client_assertion.h"

#include <absl/strings/escaping.h>
#include <openssl/pem.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/crypto.h"

namespace forebay::auth {
namespace {

constexpr std::int64_t kLifetimeS = 600;

auto Open(const std::string& pem) {
  return std::unique_ptr<BIO, decltype(&BIO_free)>(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), &BIO_free);
}

unsigned char* Bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// Without this, OpenSSL would ask for the password of an encrypted key at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

}  // namespace

Result<std::string> SignClientAssertion(const std::string& pem, const std::string& client_id,
                                        const std::string& url) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(Open(pem).get(), nullptr, &NoPassword, nullptr), &EVP_PKEY_free);
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1)
    return Fail(Code::kFailedPrecondition, "it needs an unencrypted RSA private key, in PEM form");
  // The file may hold a whole chain.
  const auto certificates = Open(pem);
  std::unique_ptr<X509, decltype(&X509_free)> certificate(nullptr, &X509_free);
  do {
    certificate.reset(PEM_read_bio_X509(certificates.get(), nullptr, &NoPassword, nullptr));
  } while (certificate && X509_check_private_key(certificate.get(), key.get()) != 1);
  if (!certificate)
    return Fail(Code::kFailedPrecondition, "it has no certificate for its private key");

  std::string thumbprint(SHA_DIGEST_LENGTH, '\0');
  FOREBAY_CHECK(X509_digest(certificate.get(), EVP_sha1(), Bytes(thumbprint), nullptr) == 1);
  const std::int64_t now_s = SystemClock().WallMicros() / 1'000'000;
  const nlohmann::json header = {
      {"alg", "RS256"}, {"typ", "JWT"}, {"x5t", absl::WebSafeBase64Escape(thumbprint)}};
  const nlohmann::json claims = {{"aud", url},       {"iss", client_id},
                                 {"sub", client_id}, {"jti", RandomUuid()},
                                 {"nbf", now_s},     {"exp", now_s + kLifetimeS}};
  std::string token =
      absl::WebSafeBase64Escape(header.dump()) + "." + absl::WebSafeBase64Escape(claims.dump());

  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> signer(EVP_MD_CTX_new(),
                                                                       &EVP_MD_CTX_free);
  std::size_t size = EVP_PKEY_get_size(key.get());
  std::string signature(size, '\0');
  if (EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(signer.get(), Bytes(signature), &size, Bytes(token), token.size()) != 1) {
    return Fail(Code::kFailedPrecondition, "its key cannot sign");
  }
  return token + "." + absl::WebSafeBase64Escape(signature);
}

}  // namespace forebay::auth
