#pragma once

#include <cstddef>
#include <cstdint>

#include "base/buffer.h"
#include "base/length_prefix.h"

namespace forebay::relay {

// The rows of one request, written in place. They are laid out as a repeated protobuf field
// numbered 1, so that the sink can send the bytes as they are.
class RowBatch {
 public:
  // Write the row into the buffer returned, then call EndRow or AbandonRow.
  Buffer& BeginRow() {
    row_start_ = bytes_.size();
    bytes_.Append('\x0A');
    prefix_ = BeginLengthPrefix(bytes_);
    return bytes_;
  }
  void EndRow() {
    EndLengthPrefix(bytes_, prefix_);
    ++rows_;
  }
  void AbandonRow() { bytes_.Resize(row_start_); }

  std::int64_t rows() const { return rows_; }
  std::int64_t size() const { return static_cast<std::int64_t>(bytes_.size()); }
  // Of the row being written.
  std::int64_t row_size() const { return size() - static_cast<std::int64_t>(row_start_); }
  Buffer& bytes() { return bytes_; }

 private:
  Buffer bytes_;
  std::size_t row_start_ = 0;
  std::size_t prefix_ = 0;
  std::int64_t rows_ = 0;
};

}  // namespace forebay::relay
