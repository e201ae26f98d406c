#include "net/self_signed.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>

#include "base/crypto.h"

namespace forebay::net {
namespace {

using MemoryBio = std::unique_ptr<BIO, decltype(&BIO_free)>;

bool AddExtension(X509* certificate, const std::string& name, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
      X509V3_EXT_conf(nullptr, &context, name.c_str(), value.c_str()), &X509_EXTENSION_free);
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

std::string TextOf(const MemoryBio& bio) {
  char* text = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace

Result<KeyPair> MakeSelfSigned(const CertificateTerms& terms) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      terms.rsa ? EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{2048})
                : EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
      &EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> owned(X509_new(), &X509_free);
  X509* x509 = owned.get();
  const MemoryBio certificate_text(BIO_new(BIO_s_mem()), &BIO_free);
  const MemoryBio key_text(BIO_new(BIO_s_mem()), &BIO_free);
  const auto add = [x509](const auto& extension) {
    return AddExtension(x509, extension.first, extension.second);
  };
  const bool made =
      key && owned && certificate_text && key_text && X509_set_version(x509, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), RandomSeed() >> 1 | 1) == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notBefore(x509), "19700101000000Z") == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notAfter(x509), terms.not_after.c_str()) == 1 &&
      X509_set_pubkey(x509, key.get()) == 1 &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(terms.common_name.c_str()),
                                 -1, -1, 0) == 1 &&
      X509_set_issuer_name(x509, X509_get_subject_name(x509)) == 1 &&
      std::ranges::all_of(terms.extensions, add) && X509_sign(x509, key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificate_text.get(), x509) == 1 &&
      PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
          1;
  if (!made) return Fail(Code::kInternal, "OpenSSL could not make a certificate");
  return KeyPair{TextOf(certificate_text), TextOf(key_text)};
}

}  // namespace forebay::net
