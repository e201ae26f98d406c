// The framing of RocksDB's write-ahead file and manifest, for the damage that RocksDB passes over.
#pragma once

#include <string>
#include <string_view>

namespace forebay::storage {

// The file without its frames' headers, checking nothing.
std::string Unframe(std::string_view file);

// True if a frame seems to be cut short only because its length is wrong. RocksDB takes that for a
// torn write, and forgets the rest of the file.
bool HasDamagedLength(std::string_view file);
// Only a wrong length from this offset on can reach past the end of the file.
std::uint64_t LastPageAt(std::uint64_t file_size);

// True if the file begins with `bytes` of whole frames.
bool IsWholeThrough(std::string_view file, std::size_t bytes);

}  // namespace forebay::storage
