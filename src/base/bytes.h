// The numbers and texts that stored events and state are made of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace forebay {

// A varint, as in protobuf.
void PutNumber(std::uint64_t number, std::string& out);
// Short if it is near 0, on either side.
void PutSigned(std::int64_t number, std::string& out);
// With its length in front.
void PutText(std::string_view text, std::string& out);

// Takes back what those wrote. Past the end it gives 0 or nothing, and is no longer ok().
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t Number();
  std::int64_t Signed();
  std::string_view Text() { return Bytes(Number()); }
  std::string_view Bytes(std::uint64_t count);
  // The number of items that follow. Each takes at least a byte, which bounds the count.
  std::size_t Count();

  void Fail();
  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace forebay
