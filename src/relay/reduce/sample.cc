#include "relay/reduce/sample.h"

#include <bit>
#include <cstdlib>

namespace forebay::relay {

std::optional<long double> NumberOf(const Cell& cell) {
  if (const auto* real = std::get_if<double>(&cell)) return *real;
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) return *whole;
  if (const auto* decimal = std::get_if<Decimal>(&cell))
    return std::strtold(decimal->digits.c_str(), nullptr);
  return std::nullopt;
}

// The log stores the index of each alternative.
void PutCell(const Cell& cell, std::string& out) {
  PutNumber(cell.index(), out);
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) PutSigned(*whole, out);
  if (const auto* real = std::get_if<double>(&cell))
    PutNumber(std::bit_cast<std::uint64_t>(*real), out);
  if (const auto* decimal = std::get_if<Decimal>(&cell)) PutText(decimal->digits, out);
  if (const auto* text = std::get_if<std::string>(&cell)) PutText(*text, out);
}

Cell TakeCell(ByteReader& in) {
  switch (in.Number()) {
    case 1:
      return in.Signed();
    case 2:
      return std::bit_cast<double>(in.Number());
    case 3:
      return Decimal{std::string(in.Text())};
    case 4:
      return std::string(in.Text());
    default:
      return {};
  }
}

}  // namespace forebay::relay
