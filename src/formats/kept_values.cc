#include "formats/kept_values.h"

#include <memory>
#include <span>

namespace forebay::formats {

const Value* KeptValues::Keep(JsonReader& reader, const Value& value, std::string_view text) {
  constexpr std::size_t kMostValuesCopied = 10'000;
  if (value.inside > kMostValuesCopied) {
    bytes_ += reader.bytes();
    readers_.push_back(std::exchange(reader, {}));
    return &value;
  }
  const bool has_escapes = text.find('\\') != std::string_view::npos;
  const auto keep = [&, copy = reader.copy().data()](std::string_view view) {
    if (has_escapes || view.empty()) return Copy(view);
    return text.substr(view.data() - copy, view.size());
  };
  Value* kept = Copy(value);
  for (Value& part : std::span(kept, 1 + value.inside)) {
    part.key = keep(part.key);
    part.text = keep(part.text);
  }
  return kept;
}

Value* KeptValues::Copy(const Value& value) {
  const std::size_t count = 1 + value.inside;
  bytes_ += count * sizeof(Value);
  auto* copy = static_cast<Value*>(copies_.allocate(count * sizeof(Value), alignof(Value)));
  std::uninitialized_copy_n(&value, count, copy);
  return copy;
}

std::string_view KeptValues::Copy(std::string_view text) {
  if (text.empty()) return {};
  bytes_ += text.size();
  void* copy = std::memcpy(copies_.allocate(text.size(), 1), text.data(), text.size());
  return {static_cast<char*>(copy), text.size()};
}

void KeptValues::Clear() {
  copies_.release();
  readers_.clear();
  bytes_ = 0;
}

}  // namespace forebay::formats
