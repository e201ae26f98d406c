#include "remote/keys.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

namespace forebay::remote {
namespace {

constexpr std::size_t kPublicKeyBytes = 32;
constexpr std::size_t kSignatureBytes = 64;

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using DigestContext = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

const unsigned char* BytesOf(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* BytesToFill(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

}  // namespace

SigningKey::SigningKey(evp_pkey_st* key) : key_(key, &EVP_PKEY_free) {}

SigningKey SigningKey::Generate() {
  const SigningKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"));
  FOREBAY_CHECK(key.key_ != nullptr);
  return key;
}

Result<SigningKey> SigningKey::FromPem(std::string_view pem) {
  const Bio text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), &BIO_free);
  const auto no_passphrase = [](char* /*out*/, int /*size*/, int /*writing*/, void* /*data*/) {
    return -1;
  };
  SigningKey key(PEM_read_bio_PrivateKey(text.get(), nullptr, no_passphrase, nullptr));
  ERR_clear_error();
  if (key.key_ != nullptr && EVP_PKEY_is_a(key.key_.get(), "ED25519") == 1) return key;
  return Invalid(
      "expected a private Ed25519 key with no passphrase, as `forebay fleet keygen` writes it");
}

std::string SigningKey::Pem() const {
  const Bio text(BIO_new(BIO_s_mem()), &BIO_free);
  FOREBAY_CHECK(
      PEM_write_bio_PrivateKey(text.get(), key_.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1);
  std::string pem(BIO_ctrl_pending(text.get()), '\0');
  BIO_read(text.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

std::string SigningKey::PublicKey() const {
  std::string bytes(kPublicKeyBytes, '\0');
  std::size_t size = bytes.size();
  FOREBAY_CHECK(EVP_PKEY_get_raw_public_key(key_.get(), BytesToFill(bytes), &size) == 1);
  return bytes;
}

std::string SigningKey::Sign(std::string_view message) const {
  const DigestContext context(EVP_MD_CTX_new(), &EVP_MD_CTX_free);
  std::string signature(kSignatureBytes, '\0');
  std::size_t size = signature.size();
  FOREBAY_CHECK(EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1);
  FOREBAY_CHECK(EVP_DigestSign(context.get(), BytesToFill(signature), &size, BytesOf(message),
                               message.size()) == 1);
  return signature;
}

bool IsSignedBy(std::string_view public_key, std::string_view message, std::string_view signature) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, BytesOf(public_key),
                                  public_key.size()),
      &EVP_PKEY_free);
  const DigestContext context(EVP_MD_CTX_new(), &EVP_MD_CTX_free);
  const bool is_signed =
      key != nullptr &&
      EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
      EVP_DigestVerify(context.get(), BytesOf(signature), signature.size(), BytesOf(message),
                       message.size()) == 1;
  ERR_clear_error();  // the next TLS call on this thread would take them for its own
  return is_signed;
}

}  // namespace forebay::remote
