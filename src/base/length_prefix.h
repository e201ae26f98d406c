// Protobuf's varints, and lengths that precede bytes not yet written.
#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "base/buffer.h"

namespace forebay {

constexpr std::size_t kLongestVarint = 10;

inline char* WriteVarint(std::uint64_t number, char* to) {
  return reinterpret_cast<char*>(google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
      number, reinterpret_cast<std::uint8_t*>(to)));
}

inline void AppendVarint(std::uint64_t number, Buffer& out) {
  out.EndAt(WriteVarint(number, out.Reserve(kLongestVarint)));
}

// Two bytes hold lengths from 128 to 16383, which most rows have; any other length moves the bytes.
constexpr std::size_t kGuessedPrefixSize = 2;

inline std::size_t BeginLengthPrefix(Buffer& out) {
  out.Append(std::string_view("\0\0", kGuessedPrefixSize));
  return out.size() - kGuessedPrefixSize;
}

// Fills in the length of all that was appended since BeginLengthPrefix returned `at`.
inline void EndLengthPrefix(Buffer& out, std::size_t at) {
  const std::size_t length = out.size() - at - kGuessedPrefixSize;
  std::array<char, kLongestVarint> prefix{};
  const auto size = static_cast<std::size_t>(WriteVarint(length, prefix.data()) - prefix.data());
  if (size != kGuessedPrefixSize) {
    out.Reserve(kLongestVarint);
    std::memmove(out.data() + at + size, out.data() + at + kGuessedPrefixSize, length);
    out.Resize(at + size + length);
  }
  std::memcpy(out.data() + at, prefix.data(), size);
}

}  // namespace forebay
