#include "sources/modbus/value.h"

#include <absl/numeric/int128.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace forebay::modbus {
namespace {

// 12.3 is 123 with an exponent of -1.
struct Decimal {
  absl::int128 digits = 0;
  int exponent = 0;

  // 128 bits hold 38 digits, which is twice what any value here has.
  static constexpr double kMostDigits = 1e37;

  // With the fewest digits that stand for this finite number.
  template <typename Real>
  static Decimal Of(Real number) {
    std::array<char, 32> buffer{};
    const char* end =
        std::to_chars(buffer.begin(), buffer.end(), std::abs(number), std::chars_format::scientific)
            .ptr;
    const std::string_view text(buffer.data(), static_cast<std::size_t>(end - buffer.data()));
    const std::size_t mark = text.find('e');
    Decimal decimal{0, ParseNumber<int>(text.substr(mark + 2)).value_or(0)};
    if (text[mark + 1] == '-') decimal.exponent = -decimal.exponent;
    for (std::size_t i = 0; i < mark; ++i) {
      if (text[i] != '.') decimal.digits = decimal.digits * 10 + (text[i] - '0');
      if (i > 1) --decimal.exponent;
    }
    if (number < 0) decimal.digits = -decimal.digits;
    return decimal;
  }

  // False if that takes too many digits.
  bool LowerExponentTo(int lower) {
    for (; exponent > lower; --exponent) {
      if (std::abs(static_cast<double>(digits)) > kMostDigits / 10) return false;
      digits *= 10;
    }
    return true;
  }

  // Nothing if no double is near it.
  std::optional<double> ToDouble() const {
    return ParseNumber<double>(fmt::format("{}e{}", static_cast<__int128>(digits), exponent));
  }
};

void MakeBad(std::string_view why, tags::Reading& reading) {
  reading.quality = tags::Quality::kBad;
  reading.status = why;
}

bool IsScaled(const Meaning& meaning) { return meaning.scale != 1 || meaning.offset != 0; }

void SetScaled(Decimal raw, bool is_integer, const Meaning& meaning, tags::Reading& reading) {
  const Decimal scale = Decimal::Of(meaning.scale);
  Decimal offset = Decimal::Of(meaning.offset);
  const bool whole = is_integer && scale.exponent >= 0 && offset.exponent >= 0;
  const Decimal product = {raw.digits * scale.digits, raw.exponent + scale.exponent};
  Decimal sum = product;
  const int exponent = whole ? 0 : std::min(sum.exponent, offset.exponent);
  const bool exact = sum.LowerExponentTo(exponent) && offset.LowerExponentTo(exponent);
  sum.digits += offset.digits;
  if (!whole) {
    // When they are too far apart to add exactly, the lesser barely counts.
    std::optional<double> number = (exact ? sum : product).ToDouble();
    if (number && !exact) *number += meaning.offset;
    if (number && std::isfinite(*number)) reading.value = *number;
  } else if (exact && sum.digits >= 0 && sum.digits <= std::numeric_limits<std::uint64_t>::max()) {
    reading.value = static_cast<std::uint64_t>(sum.digits);
  } else if (exact && sum.digits < 0 && sum.digits >= std::numeric_limits<std::int64_t>::min()) {
    reading.value = static_cast<std::int64_t>(sum.digits);
  }
  if (std::holds_alternative<std::monostate>(reading.value))
    MakeBad("out of range after scale and offset", reading);
}

template <typename Integer>
void SetInteger(Integer raw, const Meaning& meaning, tags::Reading& reading) {
  if (IsScaled(meaning)) return SetScaled({raw, 0}, /*is_integer=*/true, meaning, reading);
  reading.value = raw;
}

// Meters use these two values to say that they have no measurement.
template <typename Real>
void SetReal(Real raw, const Meaning& meaning, tags::Reading& reading) {
  if (std::isnan(raw)) return MakeBad("not a number", reading);
  if (std::isinf(raw)) return MakeBad(raw > 0 ? "infinity" : "minus infinity", reading);
  if (IsScaled(meaning)) return SetScaled(Decimal::Of(raw), /*is_integer=*/false, meaning, reading);
  reading.value = raw;
}

void SetText(std::string& text, tags::Reading& reading) {
  text.resize(std::min(text.find('\0'), text.size()));
  if (IsUtf8(text)) {
    reading.value = std::string_view(text);
  } else {
    text = "not UTF-8: " + absl::BytesToHexString(text);
    MakeBad(text, reading);
  }
}

// Puts the most significant byte first.
void Reorder(Order order, std::string& bytes) {
  if (order == Order::kCdab || order == Order::kDcba) std::ranges::reverse(bytes);
  if (order != Order::kBadc && order != Order::kCdab) return;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) std::swap(bytes[i], bytes[i + 1]);
}

}  // namespace

void AppendBytesOf(const Span& tag, const Span& read, std::string_view data, std::string& out) {
  const auto offset = static_cast<std::size_t>(tag.address - read.address);
  if (HoldsBits(tag.table)) {
    out += static_cast<char>(static_cast<unsigned char>(data.at(offset / 8)) >> offset % 8 & 1);
  } else {
    out += data.substr(2 * offset, static_cast<std::size_t>(tag.bytes()));
  }
}

void Interpret(const Meaning& meaning, std::string_view bytes, std::string& text,
               tags::Reading& reading) {
  text = bytes;
  Reorder(meaning.order, text);
  std::uint64_t bits = 0;
  for (const char byte : text) bits = bits << 8 | static_cast<unsigned char>(byte);
  switch (meaning.type) {
    case Type::kBool:
      reading.value = (bits >> meaning.bit & 1) != 0;
      return;
    case Type::kInt16:
      return SetInteger<std::int64_t>(static_cast<std::int16_t>(bits), meaning, reading);
    case Type::kInt32:
      return SetInteger<std::int64_t>(static_cast<std::int32_t>(bits), meaning, reading);
    case Type::kInt64:
      return SetInteger(static_cast<std::int64_t>(bits), meaning, reading);
    case Type::kUint16:
    case Type::kUint32:
    case Type::kUint64:
      return SetInteger(bits, meaning, reading);
    case Type::kFloat32:
      return SetReal(std::bit_cast<float>(static_cast<std::uint32_t>(bits)), meaning, reading);
    case Type::kFloat64:
      return SetReal(std::bit_cast<double>(bits), meaning, reading);
    case Type::kString:
      return SetText(text, reading);
  }
}

}  // namespace forebay::modbus
