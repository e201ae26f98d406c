#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay {

// "Deflate" is sent both with zlib's header and without one, so it takes either.
// A deflate block has no header, and some writers leave a part of zlib's checksum after it.
enum class Compression { kNone, kGzip, kDeflate, kZstd, kDeflateBlock };

// Streams that were joined end to end are one. InvalidArgument unless all of `zipped` is valid.
// OutOfRange if the result would pass `max_bytes`, which it finds out without holding that much.
Result<std::string> Unzip(Compression compression, std::string_view zipped, std::size_t max_bytes);

}  // namespace forebay
