#include "rows/scalars.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace forebay::rows {
namespace {

// The years 1 to 9999, which is what Delta holds.
constexpr std::int64_t kEarliestUs = -62'135'596'800 * kMicrosPerSecond;
constexpr std::int64_t kLatestUs = 253'402'300'800 * kMicrosPerSecond - 1;

Status TooLarge() { return Invalid("it is out of the type's range"); }
Status NotANumber() { return Invalid("it is not a plain number"); }

bool AllDigits(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

std::string_view WithoutPlus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

// A number as digits times a power of ten. The digits have no zero at either end.
struct Exact {
  bool negative = false;
  std::string digits;
  std::int64_t exponent = 0;
  bool operator==(const Exact&) const = default;
};

std::optional<Exact> ReadExact(std::string_view text) {
  text = WithoutPlus(text);
  Exact number{.negative = text.starts_with('-')};
  if (number.negative) text.remove_prefix(1);
  if (const std::size_t e = text.find_first_of("eE"); e != std::string_view::npos) {
    const auto exponent = ParseNumber<int>(WithoutPlus(text.substr(e + 1)));
    if (!exponent) return std::nullopt;
    number.exponent = *exponent;
    text = text.substr(0, e);
  }
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(text.size(), whole.size() + 1));
  number.digits.append(whole).append(fraction);
  if (number.digits.empty() || !AllDigits(number.digits)) return std::nullopt;
  const std::size_t end = number.digits.find_last_not_of('0') + 1;
  if (end == 0) return Exact{};
  number.exponent += static_cast<std::int64_t>(number.digits.size() - end) - std::ssize(fraction);
  number.digits.resize(end);
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  return number;
}

// With any fraction cut off.
Result<std::int64_t> WholePart(Exact number) {
  const std::int64_t length = std::ssize(number.digits) + number.exponent;
  if (number.digits.empty() || length <= 0) return 0;
  if (length > 19) return TooLarge();
  number.digits.resize(length, '0');
  const auto whole = ParseNumber((number.negative ? "-" : "") + number.digits);
  if (!whole) return TooLarge();
  return *whole;
}

template <typename Real>
Result<Real> ToReal(std::string_view text) {
  text = WithoutPlus(text);
  const std::optional<Real> real = ParseNumber<Real>(text);
  if (!real) {
    const std::optional<Exact> number = ReadExact(text);
    if (!number) return NotANumber();
    if (std::ssize(number->digits) + number->exponent > 0) return TooLarge();
    return number->negative ? -Real{0} : Real{0};  // nearer to zero than to any other value
  }
  if (!std::isfinite(*real)) return Invalid("Zerobus cannot take NaN or an infinity");
  return *real;
}

// Read in `unit`, it would be a day in 1970.
bool IsRecentInACoarserUnit(const Exact& number, config::EpochUnit unit) {
  std::int64_t count = WholePart(number).value_or(0);
  for (int coarser = 0; coarser < static_cast<int>(unit); ++coarser, count /= 1000) {
    if (count >= 1'000'000'000 && count < 4'000'000'000) return true;
  }
  return false;
}

Result<WrittenTime> ReadEpoch(Exact number, const TimeHints& hints) {
  const auto unit = hints.epoch_unit ? hints.epoch_unit : hints.unit_of_format;
  if (!unit) return Invalid("it is a number, and epoch_unit does not say of what");
  if (!hints.epoch_unit && IsRecentInACoarserUnit(number, *unit))
    return Invalid("in its format's usual unit, it would be in 1970; set epoch_unit");
  number.exponent += 6 - 3 * static_cast<int>(*unit);
  const Result<std::int64_t> micros = WholePart(std::move(number));
  if (!micros.ok() || *micros < kEarliestUs || *micros > kLatestUs)
    return Invalid("in its epoch_unit, it lies outside the years 1 to 9999");
  return WrittenTime{*micros, 0};
}

}  // namespace

Result<WrittenTime> ReadTime(std::string_view text, TimeHints hints) {
  if (hints.pattern != nullptr) {
    if (const std::optional<WrittenTime> time = hints.pattern->Read(text)) return *time;
  }
  const bool dashed = text.size() > 4 && text[4] == '-';
  std::optional<Exact> number = dashed ? std::nullopt : ReadExact(text);
  if (number && (hints.pattern == nullptr || hints.epoch_unit || hints.unit_of_format))
    return ReadEpoch(*std::move(number), hints);
  Result<WrittenTime> time = ParseTime(text, hints.date_order);
  // A time that names its zone needs no pattern, unless its day and month could be swapped.
  if (hints.pattern != nullptr && !ParseInstant(text))
    return Invalid("it does not fit time_format");
  if (time.status().code() != Code::kFailedPrecondition) return time;
  return Invalid(R"(its day and month could be either way round; set date_order = "mdy" or "dmy")");
}

bool IsSameNumber(std::string_view text, const config::Wanted& wanted) {
  if (!wanted.number || ParseNumber<double>(WithoutPlus(text)) != wanted.number) return false;
  return ReadExact(text) == ReadExact(wanted.text);
}

Result<std::string> FromHex(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  std::string bytes;
  while (!text.empty()) {
    unsigned char byte = 0;
    if (text.size() < 2 ||
        std::from_chars(text.begin(), text.begin() + 2, byte, 16).ptr != text.begin() + 2)
      return Invalid("it is not hex, which binary_encoding asks for");
    bytes += static_cast<char>(byte);
    const bool separated = text.size() > 3 && (text[2] == ' ' || text[2] == ':' || text[2] == '-');
    text.remove_prefix(separated ? 3 : 2);
  }
  return bytes;
}

Result<bool> ToBoolean(std::string_view text) {
  for (const std::string_view word : {"true", "1", "yes", "on"}) {
    if (EqualIgnoringCase(text, word)) return true;
  }
  for (const std::string_view word : {"false", "0", "no", "off"}) {
    if (EqualIgnoringCase(text, word)) return false;
  }
  return Invalid("it is not true or false");
}

Result<std::int64_t> ToInteger(std::string_view text, int bits) {
  std::optional<std::int64_t> integer = ParseNumber(text);
  if (!integer) {
    const std::optional<Exact> number = ReadExact(text);
    if (!number) return NotANumber();
    if (number->exponent < 0) return Invalid("it is not a whole number");
    ASSIGN_OR_RETURN(integer, WholePart(*number));
  }
  const std::int64_t high_bits = *integer >> (bits - 1);
  if (high_bits != 0 && high_bits != -1) return TooLarge();
  return *integer;
}

Result<double> ToDouble(std::string_view text) { return ToReal<double>(text); }
Result<float> ToFloat(std::string_view text) { return ToReal<float>(text); }

Result<std::string> ToDecimal(std::string_view text, int precision, int scale) {
  const std::optional<Exact> number = ReadExact(text);
  if (!number) return NotANumber();
  if (number->exponent < -scale) return Invalid("it has more decimals than the type keeps");
  if (std::ssize(number->digits) + number->exponent > precision - scale) return TooLarge();
  std::string digits = number->digits + std::string(number->exponent + scale, '0');
  digits.insert(0, std::max<std::int64_t>(0, scale + 1 - std::ssize(digits)), '0');
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return number->negative ? "-" + digits : digits;
}

Result<std::int64_t> ToLocalTimestamp(std::string_view text, TimeHints hints) {
  ASSIGN_OR_RETURN(const WrittenTime time, ReadTime(text, hints));
  if (time.offset_us.value_or(0) != 0) return Invalid("its zone would be lost");
  return time.local_us;
}

Result<std::int64_t> ToDate(std::string_view text, TimeHints hints) {
  const bool compact =
      text.size() == 8 && !hints.epoch_unit && hints.pattern == nullptr && ParseTime(text).ok();
  ASSIGN_OR_RETURN(const WrittenTime time, compact ? ParseTime(text) : ReadTime(text, hints));
  if (time.local_us % kMicrosPerDay != 0) return Invalid("its time of day would be lost");
  return time.local_us / kMicrosPerDay;
}

}  // namespace forebay::rows
