#pragma once

#include <string_view>

#include "base/buffer.h"
#include "base/status.h"

namespace forebay::storage {

enum class Effort {
  kQuick,     // for the path that every event takes
  kThorough,  // for data that is written once and then kept for a long time
};

// Both replace the content of `out`. A frame is in zstd's format.
void Compress(std::string_view bytes, Effort effort, Buffer& out);
// DataLoss if the frame is damaged, or would give more than `max_bytes`.
Status Decompress(std::string_view frame, std::size_t max_bytes, Buffer& out);

}  // namespace forebay::storage
