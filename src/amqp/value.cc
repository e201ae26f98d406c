#include "amqp/value.h"

#include <array>
#include <initializer_list>
#include <limits>

namespace forebay::amqp {
namespace {

constexpr Value kInvalid{.type = Type::kInvalid};
constexpr std::uint8_t kDescribedCode = 0x00;

constexpr std::array<Type, 256> kTypes = [] {
  std::array<Type, 256> types{};
  const auto set = [&types](Type type, std::initializer_list<int> codes) {
    for (const int code : codes) types.at(code) = type;
  };
  set(Type::kNull, {0x40});
  set(Type::kBoolean, {0x41, 0x42, 0x56});
  set(Type::kUnsigned, {0x43, 0x44, 0x50, 0x52, 0x53, 0x60, 0x70, 0x80});
  set(Type::kSigned, {0x51, 0x54, 0x55, 0x61, 0x71, 0x81});
  set(Type::kFloat, {0x72});
  set(Type::kDouble, {0x82});
  set(Type::kDecimal, {0x74, 0x84, 0x94});
  set(Type::kChar, {0x73});
  set(Type::kTimestamp, {0x83});
  set(Type::kUuid, {0x98});
  set(Type::kBinary, {0xA0, 0xB0});
  set(Type::kString, {0xA1, 0xB1, 0xA3, 0xB3});
  set(Type::kList, {0x45, 0xC0, 0xD0});
  set(Type::kMap, {0xC1, 0xD1});
  set(Type::kArray, {0xE0, 0xF0});
  return types;
}();

std::uint64_t BigEndian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

}  // namespace

std::uint64_t Value::Bits() const { return code == 0x41 ? 1 : BigEndian(bytes); }

std::optional<std::int64_t> Value::Integer() const {
  if (type == Type::kSigned || type == Type::kTimestamp) {
    const std::size_t unused = 64 - 8 * bytes.size();
    return static_cast<std::int64_t>(Bits() << unused) >> unused;
  }
  if (type != Type::kUnsigned || Bits() > std::numeric_limits<std::int64_t>::max()) return {};
  return static_cast<std::int64_t>(Bits());
}

std::optional<std::string_view> Cursor::Take(std::uint64_t count) {
  if (count > rest_.size()) return std::nullopt;
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

Value Cursor::Next() {
  const auto code = NextByte();
  if (!code) return kInvalid;
  return *code == kDescribedCode ? NextDescribed() : NextOf(*code);
}

Value Cursor::NextOf(std::uint8_t code) {
  Value value{.type = kTypes[code], .code = code};
  if (value.type == Type::kInvalid) return kInvalid;
  // The code's high half gives the layout: a fixed width, or a size of one byte or four.
  const int layout = code >> 4;
  const std::size_t size_width = layout % 2 == 0 ? 1 : 4;
  std::uint64_t size = layout == 4 ? 0 : std::uint64_t{1} << (layout - 5);
  if (layout >= 0xA) {
    const auto written = Take(size_width);
    if (!written) return kInvalid;
    size = BigEndian(*written);
  }
  const auto bytes = Take(size);
  if (!bytes) return kInvalid;
  value.bytes = *bytes;
  if (layout >= 0xC) {
    if (size < size_width) return kInvalid;
    value.count = static_cast<std::uint32_t>(BigEndian(bytes->substr(0, size_width)));
    value.bytes.remove_prefix(size_width);
  }
  return value;
}

// Descriptors can nest without limit, so this counts rather than recurses.
Value Cursor::NextDescribed() {
  const std::string_view start = rest_;
  for (std::size_t owed = 2; owed > 0; --owed) {
    const auto code = NextByte();
    if (!code) return kInvalid;
    if (*code == kDescribedCode) {
      owed += 2;
    } else if (NextOf(*code).type == Type::kInvalid) {
      return kInvalid;
    }
  }
  return {Type::kDescribed, kDescribedCode, 2, start.substr(0, start.size() - rest_.size())};
}

std::optional<Value> Find(const Value& map, std::string_view key) {
  if (map.type != Type::kMap) return std::nullopt;
  for (Cursor cursor(map.bytes); !cursor.done();) {
    const Value name = cursor.Next();
    const Value value = cursor.Next();
    if (name.type == Type::kInvalid || value.type == Type::kInvalid) break;
    if (name.type == Type::kString && name.bytes == key) return value;
  }
  return std::nullopt;
}

}  // namespace forebay::amqp
