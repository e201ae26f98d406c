// Reads FlatBuffers tables by field number, so that the emulator shares no schema with the relay.
// Anything out of bounds throws std::out_of_range.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace forebay::emulator {

inline std::string_view Exactly(std::string_view bytes, std::size_t at, std::size_t count) {
  if (at > bytes.size() || count > bytes.size() - at) throw std::out_of_range("past the end");
  return bytes.substr(at, count);
}

template <typename Number>
Number NumberAt(std::string_view bytes, std::size_t at) {
  Number number{};
  Exactly(bytes, at, sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

class FlatTable {
 public:
  explicit FlatTable(std::string_view root) : FlatTable(root, 0) {}

  bool Has(std::size_t field) const { return Find(field).has_value(); }
  template <typename Number>
  Number Get(std::size_t field, Number usual = 0) const {
    const auto at = Find(field);
    return at ? NumberAt<Number>(bytes_, *at) : usual;
  }
  FlatTable Table(std::size_t field) const { return {bytes_, Find(field).value_or(bytes_.size())}; }
  // The bytes of a string, or of a vector of structs.
  std::string_view Items(std::size_t field, std::size_t item_bytes = 1) const {
    const auto at = Find(field);
    if (!at) return {};
    const std::size_t start = Follow(*at);
    return Exactly(bytes_, start + 4, NumberAt<std::uint32_t>(bytes_, start) * item_bytes);
  }
  std::vector<FlatTable> Tables(std::size_t field) const {
    const std::string_view offsets = Items(field, 4);
    std::vector<FlatTable> tables;
    for (std::size_t i = 0; i < offsets.size(); i += 4)
      tables.push_back({bytes_, offsets.data() - bytes_.data() + i});
    return tables;
  }

 private:
  FlatTable(std::string_view bytes, std::size_t pointer) : bytes_(bytes), at_(Follow(pointer)) {}

  std::size_t Follow(std::size_t pointer) const {
    return pointer + NumberAt<std::uint32_t>(bytes_, pointer);
  }
  std::optional<std::size_t> Find(std::size_t field) const {
    const std::size_t slots = at_ - NumberAt<std::int32_t>(bytes_, at_);
    if (4 + 2 * field >= NumberAt<std::uint16_t>(bytes_, slots)) return std::nullopt;
    const auto offset = NumberAt<std::uint16_t>(bytes_, slots + 4 + 2 * field);
    return offset == 0 ? std::nullopt : std::optional(at_ + offset);
  }

  std::string_view bytes_;
  std::size_t at_;
};

}  // namespace forebay::emulator
