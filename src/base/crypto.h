#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace forebay {

// The raw 32 bytes.
std::string HmacSha256(std::string_view key, std::string_view message);
// The first 64 bits of the SHA-256.
std::uint64_t Digest(std::string_view bytes);
// Takes the same time wherever the two differ.
bool SecretsEqual(std::string_view a, std::string_view b);

std::uint64_t RandomSeed();
std::string RandomUuid();
// The usual hyphenated form of 16 bytes.
std::string FormatUuid(std::string_view bytes);

}  // namespace forebay
