// Stops a row that outgrows what Zerobus takes while it is still being written. A small body can
// give a huge row, as when many columns repeat one string, or Arrow fills in absent fields.
#pragma once

#include <optional>

#include "base/status.h"
#include "config/config.h"
#include "rows/write/record_writer.h"

namespace forebay::rows {

class RowGrowth {
 public:
  // Call it before each value is written. Counting costs time, so it counts only now and then, and
  // lets a row pass that is only a little too large.
  Status Watch(const RecordWriter& writer, const Slot& slot, const Value& next) {
    constexpr std::size_t kWeightOfAValue = 16;
    constexpr std::size_t kCountAtWeight = 1024;
    weight_ += kWeightOfAValue + next.text.size();
    // The size of a container that is written whole, as JSON, is not known before.
    if (weight_ < kCountAtWeight && (!next.container() || !slot.children.empty())) return Ok();
    weight_ = 0;
    const std::size_t bytes = writer.bytes();
    if (!bytes_at_first_count_) bytes_at_first_count_ = bytes;
    if (bytes <= *bytes_at_first_count_ + config::kMaxRequestBytes) return Ok();
    return Fail(Code::kOutOfRange, "its row is more than the {} bytes that Zerobus takes",
                config::kMaxRequestBytes);
  }

 private:
  std::size_t weight_ = 0;  // of the values since the last count
  std::optional<std::size_t> bytes_at_first_count_;
};

}  // namespace forebay::rows
