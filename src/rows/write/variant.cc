#include "rows/write/variant.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/text.h"
#include "rows/scalars.h"

namespace forebay::rows {
namespace {

using ValueKind = Value::Kind;
__extension__ using Wide = __int128;

// The low two bits of a value's first byte.
enum BasicType { kPrimitive = 0, kShortString = 1, kObject = 2, kArray = 3 };
enum Primitive {
  kNull = 0,
  kTrue = 1,
  kFalse = 2,
  kInt8 = 3,
  kDouble = 7,
  kDecimal4 = 8,
  kString = 16
};

constexpr std::size_t kMaxShortStringBytes = 63;
constexpr std::size_t kMaxDecimalDigits = 38;
constexpr std::size_t kMaxSmallCount = 255;

void AppendHeader(BasicType type, std::size_t rest, std::string& out) {
  out += static_cast<char>(rest << 2 | type);
}

void AppendLittleEndian(Wide number, std::size_t bytes, std::string& out) {
  for (std::size_t i = 0; i < bytes; ++i) out += static_cast<char>(number >> (8 * i));
}

std::size_t BytesFor(std::size_t largest) {
  return std::max<std::size_t>(1, (std::bit_width(largest) + 7) / 8);
}

Status AppendNumber(std::string_view text, std::string& out) {
  if (const std::optional<std::int64_t> whole = ParseNumber(text)) {
    std::size_t step = 0;
    while (step < 3 && (*whole >> ((8 << step) - 1)) != (*whole >> 63)) ++step;
    AppendHeader(kPrimitive, kInt8 + step, out);
    AppendLittleEndian(*whole, std::size_t{1} << step, out);
    return Ok();
  }
  const std::size_t point = text.find('.');
  const std::size_t scale = point == std::string_view::npos ? 0 : text.size() - point - 1;
  std::string digits;
  std::ranges::copy_if(text, std::back_inserter(digits),
                       [](char c) { return c != '.' && c != '-'; });
  digits.erase(0, digits.find_first_not_of('0'));
  const std::size_t precision = std::max(digits.size(), scale);
  if (text.find_first_of("eE") != std::string_view::npos || precision > kMaxDecimalDigits) {
    ASSIGN_OR_RETURN(const double real, ToDouble(text));
    AppendHeader(kPrimitive, kDouble, out);
    AppendLittleEndian(std::bit_cast<std::uint64_t>(real), sizeof real, out);
    return Ok();
  }
  Wide unscaled = 0;
  for (const char digit : digits) unscaled = unscaled * 10 + (digit - '0');
  const std::size_t step = (precision > 9 ? 1 : 0) + (precision > 18 ? 1 : 0);
  AppendHeader(kPrimitive, kDecimal4 + step, out);
  out += static_cast<char>(scale);
  AppendLittleEndian(text.starts_with('-') ? -unscaled : unscaled, std::size_t{4} << step, out);
  return Ok();
}

class VariantEncoder {
 public:
  explicit VariantEncoder(const Value& root) {
    for (const Value* value = &root; value != root.next(); ++value) {
      if (value->kind != ValueKind::kObject) continue;
      for (const Value* member = value->first_child(); member != value->next();
           member = member->next())
        keys_.push_back(member->key);
    }
    std::ranges::sort(keys_);
    keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
  }

  std::string Metadata() const {
    constexpr int kVersion1WithSortedKeys = 0x11;
    std::string text;
    for (const std::string_view key : keys_) text += key;
    const std::size_t width = BytesFor(std::max(text.size(), keys_.size()));
    std::string out(1, static_cast<char>((width - 1) << 6 | kVersion1WithSortedKeys));
    AppendLittleEndian(keys_.size(), width, out);
    std::size_t offset = 0;
    for (const std::string_view key : keys_)
      AppendLittleEndian(std::exchange(offset, offset + key.size()), width, out);
    AppendLittleEndian(offset, width, out);
    return out + text;
  }

  Status Append(const Value& value, std::string& out) const {
    if (value.container()) return AppendContainer(value, out);
    if (value.kind == ValueKind::kNumber) return AppendNumber(value.text, out);
    if (value.kind == ValueKind::kNull || value.kind == ValueKind::kBoolean) {
      const Primitive truth = value.text == "true" ? kTrue : kFalse;
      AppendHeader(kPrimitive, value.kind == ValueKind::kNull ? kNull : truth, out);
      return Ok();
    }
    if (value.text.size() <= kMaxShortStringBytes) {
      AppendHeader(kShortString, value.text.size(), out);
    } else {
      AppendHeader(kPrimitive, kString, out);
      AppendLittleEndian(value.text.size(), 4, out);
    }
    out += value.text;
    return Ok();
  }

 private:
  Status AppendContainer(const Value& value, std::string& out) const {
    const bool object = value.kind == ValueKind::kObject;
    std::vector<const Value*> items;
    for (const Value* item = value.first_child(); item != value.next(); item = item->next())
      items.push_back(item);
    if (object) std::ranges::sort(items, {}, &Value::key);
    if (object && std::ranges::adjacent_find(items, {}, &Value::key) != items.end())
      return Invalid("an object in it gives a key twice");
    std::string content;
    std::vector<std::size_t> offsets = {0};
    for (const Value* item : items) {
      RETURN_IF_ERROR(Append(*item, content));
      offsets.push_back(content.size());
    }
    const std::size_t large = items.size() > kMaxSmallCount ? 1 : 0;
    const std::size_t id_width = BytesFor(keys_.size());
    const std::size_t offset_width = BytesFor(content.size());
    AppendHeader(object ? kObject : kArray,
                 (object ? large << 4 | (id_width - 1) << 2 : large << 2) | (offset_width - 1),
                 out);
    AppendLittleEndian(items.size(), large == 1 ? 4 : 1, out);
    for (const Value* item : items) {
      if (object)
        AppendLittleEndian(std::ranges::lower_bound(keys_, item->key) - keys_.begin(), id_width,
                           out);
    }
    for (const std::size_t offset : offsets) AppendLittleEndian(offset, offset_width, out);
    out += content;
    return Ok();
  }

  std::vector<std::string_view> keys_;
};

}  // namespace

Result<Variant> ToVariant(const Value& value) {
  const VariantEncoder encoder(value);
  Variant variant{encoder.Metadata()};
  RETURN_IF_ERROR(encoder.Append(value, variant.value));
  return variant;
}

}  // namespace forebay::rows
