#include "sources/opcua/certificates.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/files.h"
#include "base/host_name.h"
#include "base/text.h"
#include "net/self_signed.h"

namespace forebay::opcua {
namespace {

namespace fs = std::filesystem;

using X509Pointer = std::unique_ptr<X509, decltype(&X509_free)>;
using KeyPointer = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

constexpr std::size_t kLargestKeyFile = 1 << 20;

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

auto OpenBytes(std::string_view bytes) {
  return std::unique_ptr<BIO, decltype(&BIO_free)>(
      BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())), &BIO_free);
}

// Without it, OpenSSL would ask at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

X509Pointer ParseCertificate(std::string_view bytes) {
  X509* parsed = d2i_X509_bio(OpenBytes(bytes).get(), nullptr);
  if (parsed == nullptr)
    parsed = PEM_read_bio_X509(OpenBytes(bytes).get(), nullptr, &NoPassword, nullptr);
  ERR_clear_error();
  return {parsed, &X509_free};
}

KeyPointer ParseKey(std::string_view bytes) {
  EVP_PKEY* parsed = d2i_PrivateKey_bio(OpenBytes(bytes).get(), nullptr);
  if (parsed == nullptr)
    parsed = PEM_read_bio_PrivateKey(OpenBytes(bytes).get(), nullptr, &NoPassword, nullptr);
  ERR_clear_error();
  return {parsed, &EVP_PKEY_free};
}

template <typename Object>
std::string DerOf(const Object* object, int (*encode)(const Object*, unsigned char**)) {
  std::string der(std::max(encode(object, nullptr), 0), '\0');
  auto* to = reinterpret_cast<unsigned char*>(der.data());
  encode(object, &to);
  return der;
}

std::string UriOf(const X509* certificate) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      &GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type != GEN_URI) continue;
    const ASN1_STRING* uri = name->d.uniformResourceIdentifier;
    return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(uri)),
            static_cast<std::size_t>(ASN1_STRING_length(uri))};
  }
  return "";
}

std::string HashOf(std::string_view bytes, const EVP_MD* algorithm) {
  std::string hash(EVP_MD_get_size(algorithm), '\0');
  FOREBAY_CHECK(EVP_Digest(bytes.data(), bytes.size(),
                           reinterpret_cast<unsigned char*>(hash.data()), nullptr, algorithm,
                           nullptr) == 1);
  return hash;
}

// A command and the relay may both do this at once, and the command as root. The first one wins,
// and the file belongs to the owner of the folder.
Status CreateOnce(const fs::path& file, std::string_view content, mode_t mode) {
  const fs::path draft = file.string() + "." + RandomUuid();
  RETURN_IF_ERROR(ReplaceFile(draft, content));
  struct stat folder{};
  const bool created =
      ::stat(file.parent_path().c_str(), &folder) == 0 && ::chmod(draft.c_str(), mode) == 0 &&
      (::geteuid() != 0 || ::lchown(draft.c_str(), folder.st_uid, folder.st_gid) == 0) &&
      (::link(draft.c_str(), file.c_str()) == 0 || errno == EEXIST);
  const int error = errno;
  ::unlink(draft.c_str());
  return created ? Ok()
                 : Fail(Code::kUnavailable, "cannot write {}: {}", file.string(), ErrnoText(error));
}

Result<net::KeyPair> MakeClientCertificate() {
  std::string host = Lower(HostName()).substr(0, 40);
  if (!IsWord(host, ".-")) host = "localhost";
  const std::string id = RandomUuid().substr(0, 8);
  return net::MakeSelfSigned(
      {.rsa = true,
       .common_name = fmt::format("Forebay {} {}", host, id),
       // Later dates have another form, which some controllers cannot read.
       .not_after = "20491231235959Z",
       .extensions = {{"subjectAltName", fmt::format("URI:urn:{0}:forebay:{1},DNS:{0}", host, id)},
                      {"basicConstraints", "critical,CA:FALSE"},
                      {"keyUsage",
                       "critical,digitalSignature,nonRepudiation,keyEncipherment,dataEncipherment,"
                       "keyCertSign"},
                      {"extendedKeyUsage", "clientAuth,serverAuth"},
                      {"subjectKeyIdentifier", "hash"},
                      {"authorityKeyIdentifier", "keyid:always"}}});
}

}  // namespace

Result<std::string> FirstCertificate(std::string_view bytes) {
  const X509Pointer certificate = ParseCertificate(WithoutBom(bytes));
  if (!certificate) return Invalid("it holds no certificate in PEM or DER");
  return DerOf(certificate.get(), &i2d_X509);
}

Fingerprints::Fingerprints(std::string_view certificate)
    : sha256(HashOf(certificate, EVP_sha256())), sha1(HashOf(certificate, EVP_sha1())) {}

std::string Fingerprints::Describe() const {
  return fmt::format("SHA-256 {}, SHA-1 {}", FormatFingerprint(sha256), FormatFingerprint(sha1));
}

std::string FormatFingerprint(std::string_view bytes) {
  return absl::AsciiStrToUpper(absl::BytesToHexString({bytes.data(), bytes.size()}));
}

std::string ParseFingerprint(std::string_view text) {
  std::string digits = Lower(text);
  for (const char* noise : {"-", "sha256", "sha1", "fingerprint", "=", ":", " "})
    digits = ReplaceAll(digits, noise, "");
  const bool valid = (digits.size() == 64 || digits.size() == 40) &&
                     std::ranges::all_of(digits, &absl::ascii_isxdigit);
  return valid ? absl::HexStringToBytes(digits) : "";
}

Result<Identity> LoadIdentity(const KeyFiles& files) {
  ASSIGN_OR_RETURN(const std::string certificate_bytes,
                   ReadFile(files.certificate, kLargestKeyFile));
  ASSIGN_OR_RETURN(const std::string key_bytes, ReadFile(files.key, kLargestKeyFile));
  const X509Pointer certificate = ParseCertificate(certificate_bytes);
  const KeyPointer key = ParseKey(key_bytes);
  if (!certificate)
    return Fail(Code::kFailedPrecondition, "{} holds no certificate in PEM or DER",
                files.certificate);
  if (!key || EVP_PKEY_get_base_id(key.get()) != EVP_PKEY_RSA)
    return Fail(Code::kFailedPrecondition, "{} holds no RSA key that opens without a password",
                files.key);
  if (EVP_PKEY_eq(X509_get0_pubkey(certificate.get()), key.get()) != 1)
    return Fail(Code::kFailedPrecondition, "{} is not the key of {}", files.key, files.certificate);
  return Identity{DerOf(certificate.get(), &i2d_X509), DerOf(key.get(), &i2d_PrivateKey),
                  UriOf(certificate.get()), files.certificate};
}

Result<Identity> ClientIdentity(const Options& options, const fs::path& log_folder) {
  if (!options.client.certificate.empty()) {
    Result<Identity> given = LoadIdentity(options.client);
    if (!given.ok() || !given->uri.empty()) return given;
    return Fail(Code::kFailedPrecondition,
                "{} has no URI among its alternative names, which OPC UA needs", given->file);
  }
  const fs::path with_key = log_folder / "opcua-client-key.pem";
  const fs::path alone = log_folder / "opcua-client.der";
  std::error_code error;
  if (fs::status(with_key, error).type() == fs::file_type::not_found) {
    if (fs::create_directories(log_folder, error))
      fs::permissions(log_folder, fs::perms::owner_all, error);
    ASSIGN_OR_RETURN(const net::KeyPair pair, MakeClientCertificate());
    RETURN_IF_ERROR(CreateOnce(with_key, pair.certificate + pair.key, 0600));
  }
  ASSIGN_OR_RETURN(Identity identity, LoadIdentity({with_key, with_key}));
  if (ReadFile(alone, kLargestKeyFile).value_or("") != identity.certificate) {
    fs::remove(alone, error);
    // The copy is only for people, so a full volume must not keep the source from running.
    CreateOnce(alone, identity.certificate, 0644).IgnoreError();
  }
  identity.file = alone;
  return identity;
}

bool IsSignedBy(std::string_view certificate, bool pss, std::string_view data,
                std::string_view signature) {
  const X509Pointer signer = ParseCertificate(certificate);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> digest(EVP_MD_CTX_new(),
                                                                       &EVP_MD_CTX_free);
  EVP_PKEY_CTX* key = nullptr;  // it belongs to `digest`
  const bool verified =
      signer && digest &&
      EVP_DigestVerifyInit(digest.get(), &key, EVP_sha256(), nullptr,
                           X509_get0_pubkey(signer.get())) == 1 &&
      EVP_PKEY_CTX_set_rsa_padding(key, pss ? RSA_PKCS1_PSS_PADDING : RSA_PKCS1_PADDING) == 1 &&
      EVP_DigestVerify(digest.get(), Unsigned(signature), signature.size(), Unsigned(data),
                       data.size()) == 1;
  ERR_clear_error();
  return verified;
}

}  // namespace forebay::opcua
