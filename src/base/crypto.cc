#include "base/crypto.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "base/status.h"

namespace forebay {
namespace {

void FillRandomly(void* bytes, int count) {
  FOREBAY_CHECK(RAND_bytes(static_cast<unsigned char*>(bytes), count) == 1);
}

}  // namespace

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
  FillRandomly(&seed, sizeof seed);
  return seed;
}

std::string RandomUuid() {
  std::string bytes(16, '\0');
  FillRandomly(bytes.data(), 16);
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);  // version 4
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  return FormatUuid(bytes);
}

std::string FormatUuid(std::string_view bytes) {
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(bytes[i]));
  }
  return text;
}

}  // namespace forebay
