#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace forebay::net {

// Both in PEM form.
struct KeyPair {
  std::string certificate;
  std::string key;
};

struct CertificateTerms {
  bool rsa = false;  // of 2,048 bits, in place of P-256
  std::string common_name;
  std::string not_after = "99991231235959Z";
  // Names and values, as an OpenSSL config writes them.
  std::vector<std::pair<std::string, std::string>> extensions;
};

// It is valid from 1970, since devices' clocks are often wrong.
Result<KeyPair> MakeSelfSigned(const CertificateTerms& terms);

}  // namespace forebay::net
