#include "emulator/variant_json.h"

#include <absl/numeric/int128.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "emulator/flat_table.h"

namespace forebay::emulator {
namespace {

constexpr int kMaxDepth = 100;

std::size_t Unsigned(std::string_view bytes, std::size_t at, std::size_t width) {
  std::size_t number = 0;
  std::memcpy(&number, Exactly(bytes, at, width).data(), width);
  return number;
}

std::string Quoted(std::string_view text) { return nlohmann::json(text).dump(); }

std::string_view KeyOf(std::string_view metadata, std::size_t id) {
  const std::size_t header = Unsigned(metadata, 0, 1);
  const std::size_t width = (header >> 6) + 1;
  const std::size_t count = Unsigned(metadata, 1, width);
  if ((header & 15) != 1 || id >= count) throw std::out_of_range("no such key");
  const std::size_t start = Unsigned(metadata, 1 + width * (1 + id), width);
  return Exactly(metadata, 1 + width * (2 + count) + start,
                 Unsigned(metadata, 1 + width * (2 + id), width) - start);
}

std::string Scaled(std::string_view little_endian, std::size_t scale) {
  absl::int128 number = static_cast<signed char>(little_endian.back());
  for (std::size_t i = little_endian.size() - 1; i-- > 0;)
    number = number * 256 + static_cast<unsigned char>(little_endian[i]);
  std::string digits = (std::ostringstream() << (number < 0 ? -number : number)).str();
  if (digits.size() <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return number < 0 ? "-" + digits : digits;
}

std::string PrimitiveJson(std::size_t type, std::string_view value) {
  if (type <= 2) return std::array{"null", "true", "false"}.at(type);
  if (type <= 6) return Scaled(Exactly(value, 1, std::size_t{1} << (type - 3)), 0);
  if (type == 7) return nlohmann::json(NumberAt<double>(value, 1)).dump();
  if (type <= 10)
    return Scaled(Exactly(value, 2, std::size_t{4} << (type - 8)), Unsigned(value, 1, 1));
  if (type == 16) return Quoted(Exactly(value, 5, Unsigned(value, 1, 4)));
  throw std::out_of_range("not a type of JSON");
}

std::string JsonOf(std::string_view metadata, std::string_view value, int depth) {
  if (depth > kMaxDepth) throw std::out_of_range("too deep");
  const std::size_t basic = Unsigned(value, 0, 1) & 3;
  const std::size_t header = Unsigned(value, 0, 1) >> 2;
  if (basic == 0) return PrimitiveJson(header, value);
  if (basic == 1) return Quoted(Exactly(value, 1, header));
  const bool object = basic == 2;
  const std::size_t count_width = (header >> (object ? 4 : 2) & 1) == 1 ? 4 : 1;
  const std::size_t id_width = object ? (header >> 2 & 3) + 1 : 0;
  const std::size_t offset_width = (header & 3) + 1;
  const std::size_t count = Unsigned(value, 1, count_width);
  const std::size_t offsets = 1 + count_width + count * id_width;
  const std::string_view content = value.substr(offsets + (count + 1) * offset_width);
  std::string json(1, object ? '{' : '[');
  std::string_view previous;
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) json += ',';
    if (object) {
      const std::string_view key =
          KeyOf(metadata, Unsigned(value, 1 + count_width + i * id_width, id_width));
      if (i > 0 && key <= previous) throw std::out_of_range("keys out of order");
      json += Quoted(previous = key) + ':';
    }
    json +=
        JsonOf(metadata, content.substr(Unsigned(value, offsets + i * offset_width, offset_width)),
               depth + 1);
  }
  return json + (object ? '}' : ']');
}

}  // namespace

std::string VariantJson(std::string_view metadata, std::string_view value) {
  return JsonOf(metadata, value, 0);
}

}  // namespace forebay::emulator
