// Reads AMQP 1.0 values in place, without allocating. Any bytes are safe to give it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace forebay::amqp {

enum class Type : std::uint8_t {
  kInvalid,
  kNull,
  kBoolean,
  kUnsigned,
  kSigned,
  kFloat,
  kDouble,
  kDecimal,
  kChar,
  kTimestamp,
  kUuid,
  kBinary,
  kString,  // symbols too
  kList,
  kMap,
  kArray,
  kDescribed,  // holds two values: the descriptor, then what it describes
};

struct Value {
  Type type = Type::kNull;
  std::uint8_t code = 0x40;
  std::uint32_t count = 0;  // of the values inside a list, map or array
  std::string_view bytes;   // after any size and count

  // The bytes as one big-endian number; for the fixed-width types of up to 8 bytes.
  std::uint64_t Bits() const;
  // For kSigned and kTimestamp, and a kUnsigned that fits.
  std::optional<std::int64_t> Integer() const;
};

// Reads the values that lie one after another in some bytes.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  // kInvalid if the bytes are malformed or have run out. What is inside a value is not checked.
  Value Next();
  // Reads a value whose constructor is given: an array states it once for all its elements.
  Value NextOf(std::uint8_t code);
  std::optional<std::uint8_t> NextByte() {
    if (rest_.empty()) return std::nullopt;
    const auto byte = static_cast<std::uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

 private:
  std::optional<std::string_view> Take(std::uint64_t count);
  Value NextDescribed();

  std::string_view rest_;
};

// The value under a string or symbol key.
std::optional<Value> Find(const Value& map, std::string_view key);

}  // namespace forebay::amqp
