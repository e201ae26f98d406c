#include "sources/files/fingerprint.h"

#include <zlib.h>

#include "base/crypto.h"

namespace forebay::files {
namespace {

constexpr std::int64_t kStride = 256 << 10;

std::uint32_t ChecksumWith(std::uint32_t checksum, std::string_view bytes) {
  if (bytes.empty()) return checksum;
  return crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

Result<Fingerprint> Fingerprint::OfEnds(Content& content) {
  Fingerprint print;
  ASSIGN_OR_RETURN(const std::string_view start, content.Read(0, kWindow));
  print.start_digest = Digest(start);
  ASSIGN_OR_RETURN(const Stamp stamp, content.file().Stat());
  std::int64_t from = content.zipped() ? 0 : std::max<std::int64_t>(0, stamp.size - kWindow);
  for (;; from += kStride - kWindow) {
    ASSIGN_OR_RETURN(const std::string_view bytes, content.Read(from, kStride));
    if (std::ssize(bytes) == kStride) continue;
    print.length = from + std::ssize(bytes);
    print.end_digest = Digest(bytes.substr(bytes.size() - std::min(std::ssize(bytes), kWindow)));
    return print;
  }
}

void Fingerprint::Extend(std::string_view bytes) {
  const std::string_view added = bytes.substr(window());
  if (length < kWindow) start_digest = Digest(bytes.substr(0, kWindow));
  checksum = ChecksumWith(checksum, added);
  length += std::ssize(added);
  end_digest = Digest(bytes.substr(bytes.size() - window()));
}

bool Fingerprint::EndsWith(std::string_view last_window) const {
  return length == 0 || (std::ssize(last_window) == window() && Digest(last_window) == end_digest);
}

Result<bool> Fingerprint::Begins(Content& content, Care care) const {
  if (length == 0) return true;
  ASSIGN_OR_RETURN(const std::string_view start, content.Read(0, window()));
  if (Digest(start) != start_digest) return false;
  const std::int64_t last = length - window();
  std::uint32_t found = 0;
  for (std::int64_t at = 0; care == Care::kEveryByte && at < last; at += kStride) {
    const std::int64_t count = std::min(kStride, last - at);
    ASSIGN_OR_RETURN(const std::string_view bytes, content.Read(at, count));
    if (std::ssize(bytes) < count) return false;
    found = ChecksumWith(found, bytes);
  }
  ASSIGN_OR_RETURN(const std::string_view end, content.Read(last, window()));
  return EndsWith(end) && (care == Care::kEnds || ChecksumWith(found, end) == checksum);
}

Result<UnreadEnd> UnreadEnd::Of(File& file, std::int64_t read, std::int64_t size) {
  constexpr std::int64_t kMostBytes = 16 << 10;
  const std::int64_t offset = std::max(read, size - kMostBytes);
  if (offset >= size) return UnreadEnd();
  ASSIGN_OR_RETURN(std::string bytes, file.Read(offset, size - offset));
  // NULs may stand for bytes that are still to come. UTF-16 has no four in a row.
  bytes.resize(std::min(bytes.size(), bytes.find(std::string_view("\0\0\0\0", 4))));
  bytes.resize(bytes.find_last_not_of('\0') + 1);
  return UnreadEnd{.offset = offset,
                   .length = std::ssize(bytes),
                   .digest = Digest(bytes),
                   .mid_line = !bytes.empty() && bytes.back() != '\n' && bytes.back() != '\r'};
}

Result<bool> UnreadEnd::IsIn(File& file) const {
  if (length == 0) return true;
  ASSIGN_OR_RETURN(const std::string bytes, file.Read(offset, length));
  return Digest(bytes) == digest;
}

Result<bool> UnreadEnd::IsIn(Content& content) const {
  if (length == 0) return true;
  ASSIGN_OR_RETURN(const std::string_view bytes, content.Read(offset, length));
  return Digest(bytes) == digest;
}

}  // namespace forebay::files
