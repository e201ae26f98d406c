#include "base/crypto.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "base/status.h"

namespace forebay {

std::string HmacSha256(std::string_view key, std::string_view message) {
  std::string digest(32, '\0');
  FOREBAY_CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                     reinterpret_cast<const unsigned char*>(message.data()), message.size(),
                     reinterpret_cast<unsigned char*>(digest.data()), nullptr) != nullptr);
  return digest;
}

std::uint64_t Digest(std::string_view bytes) {
  std::array<unsigned char, 32> sum{};
  FOREBAY_CHECK(EVP_Digest(bytes.data(), bytes.size(), sum.data(), nullptr, EVP_sha256(), nullptr));
  std::uint64_t digest = 0;
  for (std::size_t i = 0; i < sizeof digest; ++i) digest = digest << 8 | sum.at(i);
  return digest;
}

bool SecretsEqual(std::string_view a, std::string_view b) {
  // Comparing digests hides the lengths too.
  const std::string digest_a = HmacSha256("compare", a);
  const std::string digest_b = HmacSha256("compare", b);
  return CRYPTO_memcmp(digest_a.data(), digest_b.data(), digest_a.size()) == 0;
}

std::uint64_t RandomSeed() {
  std::uint64_t seed = 0;
  FOREBAY_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(&seed), sizeof seed) == 1);
  return seed;
}

std::string RandomUuid() { return to_string(boost::uuids::random_generator()()); }

std::string FormatUuid(std::string_view bytes) {
  boost::uuids::uuid id{};
  FOREBAY_CHECK(bytes.size() == id.size());
  std::ranges::copy(bytes, id.begin());
  return to_string(id);
}

}  // namespace forebay
