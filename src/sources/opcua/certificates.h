// The certificates of both ends. Each is held in DER.
#pragma once

#include <filesystem>
#include <string>

#include "sources/opcua/options.h"

namespace forebay::opcua {

// The first certificate of a file in PEM or DER, or of a chain.
Result<std::string> FirstCertificate(std::string_view bytes);

struct Fingerprints {
  explicit Fingerprints(std::string_view certificate);
  // Servers and their tools mostly show the SHA-1, and call it the thumbprint.
  std::string Describe() const;

  std::string sha256;
  std::string sha1;
};
std::string FormatFingerprint(std::string_view bytes);
// Hexadecimal digits, with any colons, spaces and name of the hash. Empty if it is none.
std::string ParseFingerprint(std::string_view text);

struct Identity {
  std::string certificate;
  std::string key;
  std::string uri;   // the application's, from the certificate; empty if it has none
  std::string file;  // of the certificate, to give to whoever must trust it
};
Result<Identity> LoadIdentity(const KeyFiles& files);
// The config's client certificate. If it names none, the one in `log_folder`, which is made on
// first use and then never changes.
Result<Identity> ClientIdentity(const Options& options, const std::filesystem::path& log_folder);

// By RSA and SHA-256, as the security policies sign.
bool IsSignedBy(std::string_view certificate, bool pss, std::string_view data,
                std::string_view signature);

}  // namespace forebay::opcua
