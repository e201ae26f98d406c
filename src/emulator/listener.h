#pragma once

#include <string>

#include "base/status.h"

namespace forebay::emulator {

// PEM files. Empty for no TLS.
struct Certificate {
  std::string certificate_file;
  std::string key_file;
};

// Writes a new self-signed certificate and its key into `folder`. `names` is in OpenSSL's form for
// a subject's alternative names, as in "IP:127.0.0.1,DNS:localhost".
Result<Certificate> MakeCertificate(const std::string& folder, const std::string& names);

// Serves on a loopback port until destroyed.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual int port() const = 0;
};

}  // namespace forebay::emulator
