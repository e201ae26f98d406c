// Ed25519 keys, with which an operator signs orders for gateways.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"

struct evp_pkey_st;

namespace forebay::remote {

class SigningKey {
 public:
  static SigningKey Generate();
  // As Pem or `openssl genpkey -algorithm ed25519` writes it. A failure quotes nothing.
  static Result<SigningKey> FromPem(std::string_view pem);

  std::string Pem() const;
  // These two give raw bytes.
  std::string PublicKey() const;
  std::string Sign(std::string_view message) const;

 private:
  explicit SigningKey(evp_pkey_st* key);

  std::shared_ptr<evp_pkey_st> key_;
};

bool IsSignedBy(std::string_view public_key, std::string_view message, std::string_view signature);

}  // namespace forebay::remote
