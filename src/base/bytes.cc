#include "base/bytes.h"

#include <google/protobuf/wire_format_lite.h>

#include "base/length_prefix.h"

namespace forebay {

using google::protobuf::internal::WireFormatLite;

void PutNumber(std::uint64_t number, std::string& out) {
  std::array<char, kLongestVarint> bytes{};
  out.append(bytes.data(), WriteVarint(number, bytes.data()));
}

void PutSigned(std::int64_t number, std::string& out) {
  PutNumber(WireFormatLite::ZigZagEncode64(number), out);
}

void PutText(std::string_view text, std::string& out) {
  PutNumber(text.size(), out);
  out += text;
}

std::uint64_t ByteReader::Number() {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(rest_.data()),
      static_cast<int>(std::min(rest_.size(), kLongestVarint)));
  std::uint64_t number = 0;
  if (!stream.ReadVarint64(&number)) {
    Fail();
    return 0;
  }
  rest_.remove_prefix(stream.CurrentPosition());
  return number;
}

std::int64_t ByteReader::Signed() { return WireFormatLite::ZigZagDecode64(Number()); }

std::string_view ByteReader::Bytes(std::uint64_t count) {
  if (count > rest_.size()) Fail();
  const std::string_view bytes = rest_.substr(0, count);
  rest_.remove_prefix(bytes.size());
  return bytes;
}

std::size_t ByteReader::Count() {
  const std::uint64_t count = Number();
  if (count > rest_.size()) Fail();
  return ok_ ? count : 0;
}

void ByteReader::Fail() {
  ok_ = false;
  rest_ = {};
}

}  // namespace forebay
