// Tells a file by the bytes that have been read of it, wherever they turn up.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sources/files/content.h"

namespace forebay::files {

struct Fingerprint {
  // How many bytes each digest covers, if there are that many.
  static constexpr std::int64_t kWindow = 4096;

  std::int64_t length = 0;  // where reading goes on
  std::uint64_t start_digest = 0;
  std::uint64_t end_digest = 0;
  std::uint32_t checksum = 0;  // CRC-32 of all

  // Of all of `content`, but with no checksum, so that a plain file need not be read through.
  static Result<Fingerprint> OfEnds(Content& content);

  std::int64_t window() const { return std::min(length, kWindow); }
  // `bytes` are the last window() that it covers, and then those that it is to cover as well.
  void Extend(std::string_view bytes);
  bool EndsWith(std::string_view last_window) const;

  enum class Care { kEnds, kEveryByte };
  // True if `content` begins with the bytes that this covers.
  Result<bool> Begins(Content& content, Care care) const;
};

// The last bytes that a file was seen to have, if they had not been read. It shows when they are
// overwritten in a file that begins as before. Of a zipped file, these are the zipped bytes.
struct UnreadEnd {
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::uint64_t digest = 0;
  bool mid_line = false;  // they end in no line break

  static Result<UnreadEnd> Of(File& file, std::int64_t read, std::int64_t size);
  Result<bool> IsIn(File& file) const;
  Result<bool> IsIn(Content& content) const;
};

}  // namespace forebay::files
