#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "base/crypto.h"
#include "emulator/listener.h"

namespace forebay::emulator {

Result<Certificate> MakeCertificate(const std::string& folder, const std::string& names) {
  constexpr long kYearSeconds = 365L * 86400;
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), &EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> owned(X509_new(), &X509_free);
  X509* x509 = owned.get();
  X509_set_version(x509, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), RandomSeed() >> 1);
  X509_gmtime_adj(X509_getm_notBefore(x509), -3600);
  X509_gmtime_adj(X509_getm_notAfter(x509), kYearSeconds);
  X509_set_pubkey(x509, key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("Forebay emulator"), -1, -1, 0);
  X509_set_issuer_name(x509, X509_get_subject_name(x509));
  const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> alternatives(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str()),
      &X509_EXTENSION_free);
  if (!alternatives)
    return Fail(Code::kInvalidArgument, "expected names like IP:127.0.0.1,DNS:a.b");
  X509_add_ext(x509, alternatives.get(), -1);
  X509_sign(x509, key.get(), EVP_sha256());

  Certificate files{folder + "/certificate.pem", folder + "/key.pem"};
  using File = std::unique_ptr<BIO, decltype(&BIO_free)>;
  const File certificate_file(BIO_new_file(files.certificate_file.c_str(), "w"), &BIO_free);
  const File key_file(BIO_new_file(files.key_file.c_str(), "w"), &BIO_free);
  if (!certificate_file || !key_file || PEM_write_bio_X509(certificate_file.get(), x509) != 1 ||
      PEM_write_bio_PrivateKey(key_file.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) !=
          1) {
    return Fail(Code::kUnavailable, "cannot write a certificate into {}", folder);
  }
  return files;
}

}  // namespace forebay::emulator
