#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

namespace forebay {

// Growing bytes that, unlike a std::string's, can be written in place without being zeroed first.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  // Returns the end, with room for `count` bytes after it. Resize then keeps what was written.
  char* Reserve(std::size_t count) {
    if (capacity_ - size_ < count || !data_) Grow(count);
    return data_.get() + size_;
  }
  // `size` must be within what was reserved.
  void Resize(std::size_t size) { size_ = size; }
  void EndAt(const char* end) { size_ = static_cast<std::size_t>(end - data_.get()); }

  void Append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(Reserve(bytes.size()), bytes.data(), bytes.size());
    size_ += bytes.size();
  }
  void Append(char byte) {
    *Reserve(1) = byte;
    ++size_;
  }

  // Empties it, and frees the memory if one large use has left it large.
  void Clear() {
    size_ = 0;
    if (capacity_ > kMaxKeptBytes) *this = Buffer();
  }

  char* data() { return data_.get(); }
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_.get(), size_}; }

 private:
  static constexpr std::size_t kMaxKeptBytes = std::size_t{1} << 20;

  void Grow(std::size_t count) {
    capacity_ = std::max({size_ + count, capacity_ + capacity_ / 2, std::size_t{256}});
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    if (size_ > 0) std::memcpy(larger.get(), data_.get(), size_);
    data_ = std::move(larger);
  }

  std::unique_ptr<char[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace forebay
