#include "cli/init_certificate.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

#include "base/crypto.h"
#include "base/host_name.h"
#include "base/text.h"

namespace forebay::cli {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

bool IsAddress(const std::string& name) {
  in6_addr address{};
  return inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &address) == 1;
}

std::vector<std::string> InterfaceAddresses() {
  std::vector<std::string> addresses;
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return addresses;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owned(list, &freeifaddrs);
  for (const ifaddrs* at = list; at != nullptr; at = at->ifa_next) {
    if (at->ifa_addr == nullptr) continue;
    std::array<char, NI_MAXHOST> text{};
    const socklen_t size =
        at->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    if (::getnameinfo(at->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) ==
            0 &&
        IsAddress(text.data()))
      addresses.emplace_back(text.data());
  }
  return addresses;
}

bool AddExtension(X509* certificate, int id, const std::string& value) {
  const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()), &X509_EXTENSION_free);
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

std::string TextOf(const Bio& bio) {
  char* text = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace

std::vector<std::string> NamesOfThisMachine(const std::string& address) {
  const bool any = address == "0.0.0.0" || address == "::";
  std::vector<std::string> names = any ? InterfaceAddresses() : std::vector{address};
  names.insert(names.begin(), "localhost");  // for `forebay send`
  const std::string host = Lower(HostName());
  if (IsWord(host, ".-") && host != "localhost") names.insert(names.begin(), host);
  return names;
}

Result<KeyPair> MakeCertificate(const std::vector<std::string>& names) {
  std::vector<std::string> alternatives;
  alternatives.reserve(names.size());
  for (const std::string& name : names)
    alternatives.push_back((IsAddress(name) ? "IP:" : "DNS:") + name);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), &EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> owned(X509_new(), &X509_free);
  X509* x509 = owned.get();
  // A sender that trusts several gateways tells their certificates apart by the subject.
  const std::string subject = "Forebay " + RandomUuid();
  const Bio certificate_text(BIO_new(BIO_s_mem()), &BIO_free);
  const Bio key_text(BIO_new(BIO_s_mem()), &BIO_free);
  const bool made =
      key && owned && certificate_text && key_text && X509_set_version(x509, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), RandomSeed() >> 1 | 1) == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notBefore(x509), "19700101000000Z") == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notAfter(x509), "99991231235959Z") == 1 &&
      X509_set_pubkey(x509, key.get()) == 1 &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(subject.c_str()), -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(x509, X509_get_subject_name(x509)) == 1 &&
      AddExtension(x509, NID_subject_alt_name, Join(alternatives, ",")) &&
      AddExtension(x509, NID_basic_constraints, "critical,CA:FALSE") &&
      AddExtension(x509, NID_ext_key_usage, "serverAuth") &&
      X509_sign(x509, key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificate_text.get(), x509) == 1 &&
      PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
          1;
  if (!made) return Fail(Code::kInternal, "OpenSSL could not make a certificate");
  return KeyPair{TextOf(certificate_text), TextOf(key_text)};
}

}  // namespace forebay::cli
