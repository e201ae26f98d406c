#include "amqp/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/json_text.h"
#include "base/text.h"

namespace forebay::amqp {
namespace {

__extension__ using Bits128 = unsigned __int128;

constexpr int kMaxDepth = 64;
// An array of nulls takes no room however long it is, so the input's size bounds nothing.
constexpr std::size_t kMaxJsonBytes = 32 << 20;

Status Malformed() { return Fail(Code::kInvalidArgument, "malformed AMQP value"); }

// IEEE 754 decimal32, decimal64 or decimal128, in the binary integer encoding that AMQP uses.
std::string DecimalText(std::string_view bytes) {
  Bits128 bits = 0;
  for (const char byte : bytes) bits = bits << 8 | static_cast<std::uint8_t>(byte);
  const int width = static_cast<int>(bytes.size()) * 8;
  const int exponent_width = width / 16 + 6;
  const int bias = (3 << (exponent_width - 3)) + 9 * width / 32 - 4;
  const auto field = [&](int from_top, int count) {
    return bits >> (width - from_top - count) & ((Bits128{1} << count) - 1);
  };
  std::string text = field(0, 1) == 1 ? "-" : "";
  if (field(1, 5) == 0x1F) return "NaN";
  if (field(1, 5) == 0x1E) return text + "Infinity";

  const int exponent_at = field(1, 2) == 3 ? 3 : 1;
  const int coefficient_width = width - exponent_at - exponent_width;
  const int exponent = static_cast<int>(field(exponent_at, exponent_width)) - bias;
  Bits128 coefficient = field(exponent_at + exponent_width, coefficient_width);
  if (exponent_at == 3) coefficient |= Bits128{4} << coefficient_width;

  std::string digits = fmt::format("{}", coefficient);
  if (exponent > 0 || exponent < -40) return fmt::format("{}{}E{}", text, digits, exponent);
  if (exponent == 0) return text + digits;
  digits.insert(0, std::max(0, 1 - exponent - static_cast<int>(digits.size())), '0');
  return text + digits.insert(digits.size() + exponent, ".");
}

std::string Utf8(std::uint64_t character) {
  std::string text;
  std::uint64_t room = 0x7F;  // what the first byte can hold
  for (std::uint64_t marks = 0; true; marks = (marks | 0x80) >> 1 | 0x80) {
    if (character <= room || room == 0) return static_cast<char>(marks | character) + text;
    text.insert(0, 1, static_cast<char>(0x80 | (character & 0x3F)));
    character >>= 6;
    room = room == 0x7F ? 0x1F : room >> 1;
  }
}

void AppendBinary(std::string_view bytes, Buffer& out) {
  out.Append(R"({"base64":")");
  out.Append(Base64(bytes));
  out.Append(R"("})");
}

void AppendText(std::string_view text, std::string_view original, Buffer& out) {
  if (IsUtf8(text)) {
    AppendJsonString(text, out);
  } else {
    AppendBinary(original, out);
  }
}

Status Append(const Value& value, int depth, Buffer& out);

Status AppendKey(const Value& key, int depth, Buffer& out) {
  const std::size_t start = out.size();
  RETURN_IF_ERROR(Append(key, depth, out));
  if (out.view()[start] == '"') return Ok();
  const std::string json(out.view().substr(start));
  out.Resize(start);
  AppendJsonString(json, out);
  return out.size() <= kMaxJsonBytes ? Ok() : Malformed();
}

Status AppendDescribed(const Value& descriptor, const Value& value, int depth, Buffer& out) {
  out.Append(R"({"descriptor":)");
  RETURN_IF_ERROR(Append(descriptor, depth, out));
  out.Append(R"(,"value":)");
  RETURN_IF_ERROR(Append(value, depth, out));
  out.Append('}');
  return Ok();
}

Status AppendListOrMap(const Value& value, int depth, Buffer& out) {
  const bool map = value.type == Type::kMap;
  if (map && value.count % 2 != 0) return Malformed();
  out.Append(map ? '{' : '[');
  Cursor cursor(value.bytes);
  for (std::uint32_t i = 0; i < value.count; ++i) {
    const bool key = map && i % 2 == 0;
    if (i > 0) out.Append(map && !key ? ':' : ',');
    RETURN_IF_ERROR(key ? AppendKey(cursor.Next(), depth, out) : Append(cursor.Next(), depth, out));
  }
  out.Append(map ? '}' : ']');
  return cursor.done() ? Ok() : Malformed();
}

Status AppendArray(const Value& value, int depth, Buffer& out) {
  Cursor cursor(value.bytes);
  std::uint8_t code = cursor.NextByte().value_or(0xFF);
  std::optional<Value> descriptor;
  if (code == 0) {
    descriptor = cursor.Next();
    code = cursor.NextByte().value_or(0xFF);
  }
  out.Append('[');
  for (std::uint32_t i = 0; i < value.count; ++i) {
    if (i > 0) out.Append(',');
    const Value element = cursor.NextOf(code);
    RETURN_IF_ERROR(descriptor ? AppendDescribed(*descriptor, element, depth, out)
                               : Append(element, depth, out));
  }
  out.Append(']');
  return cursor.done() ? Ok() : Malformed();
}

Status Append(const Value& value, int depth, Buffer& out) {
  if (depth > kMaxDepth) return Fail(Code::kInvalidArgument, "nested over {} deep", kMaxDepth);
  if (out.size() > kMaxJsonBytes) return Fail(Code::kInvalidArgument, "too large as JSON");
  switch (value.type) {
    case Type::kInvalid:
      return Malformed();
    case Type::kNull:
      out.Append("null");
      break;
    case Type::kBoolean:
      out.Append(value.Bits() != 0 ? "true" : "false");
      break;
    case Type::kUnsigned:
      AppendUnsigned(value.Bits(), out);
      break;
    case Type::kSigned:
      AppendInteger(value.Integer().value_or(0), out);
      break;
    case Type::kFloat:
      AppendJsonReal(std::bit_cast<float>(static_cast<std::uint32_t>(value.Bits())), out);
      break;
    case Type::kDouble:
      AppendJsonReal(std::bit_cast<double>(value.Bits()), out);
      break;
    case Type::kDecimal:
      AppendJsonString(DecimalText(value.bytes), out);
      break;
    case Type::kChar:
      AppendText(Utf8(value.Bits()), value.bytes, out);
      break;
    case Type::kTimestamp:
      AppendJsonString(FormatMillis(value.Integer().value_or(0)), out);
      break;
    case Type::kUuid:
      AppendJsonString(FormatUuid(value.bytes), out);
      break;
    case Type::kBinary:
      AppendBinary(value.bytes, out);
      break;
    case Type::kString:
      AppendText(value.bytes, value.bytes, out);
      break;
    case Type::kList:
    case Type::kMap:
      return AppendListOrMap(value, depth + 1, out);
    case Type::kArray:
      return AppendArray(value, depth + 1, out);
    case Type::kDescribed: {
      Cursor cursor(value.bytes);
      const Value descriptor = cursor.Next();
      return AppendDescribed(descriptor, cursor.Next(), depth + 1, out);
    }
  }
  return Ok();
}

}  // namespace

Status AppendJson(const Value& value, Buffer& out) { return Append(value, 0, out); }
Status AppendJsonKey(const Value& key, Buffer& out) { return AppendKey(key, 0, out); }

}  // namespace forebay::amqp
