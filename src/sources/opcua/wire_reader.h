// The fixed parts of OPC UA's binary encoding. Past the end it gives 0 or nothing, and is no longer
// ok().
#pragma once

#include <bit>
#include <utility>

#include "base/bytes.h"
#include "sources/opcua/node.h"

namespace forebay::opcua {

class WireReader : public ByteReader {
 public:
  using ByteReader::ByteReader;

  template <typename Number>
  Number Take() {
    static_assert(std::endian::native == std::endian::little);
    Number number{};
    const std::string_view bytes = Bytes(sizeof(Number));
    bytes.copy(reinterpret_cast<char*>(&number), sizeof(Number));
    return number;
  }

  // Of a string or an array. Nothing for null. It is never more than the bytes that are left.
  std::optional<std::size_t> Length() {
    const auto length = Take<std::int32_t>();
    if (std::cmp_greater(length, rest().size())) Fail();
    return length < 0 || !ok() ? std::nullopt : std::optional<std::size_t>(length);
  }

  std::optional<std::string_view> String() {
    const std::optional<std::size_t> length = Length();
    return length ? std::optional(Bytes(*length)) : std::nullopt;
  }

  // `form` is its first byte, which the caller has taken.
  NodeId Node(std::uint8_t form) {
    if (form == 0) return NodeId::Standard(Take<std::uint8_t>());
    if (form == 1) return {.space = Take<std::uint8_t>(), .number = Take<std::uint16_t>()};
    NodeId node{.space = Take<std::uint16_t>()};
    if (form == 2) {
      node.number = Take<std::uint32_t>();
    } else if (form <= 5) {
      node.bytes = form == 4 ? Bytes(16) : String().value_or("");
      node.kind = "sgb"[form - 3];
    } else {
      Fail();
    }
    return ok() ? node : NodeId();
  }
};

}  // namespace forebay::opcua
