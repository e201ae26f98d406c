// The framing of RocksDB's write-ahead file and manifest, for the damage that RocksDB passes over.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace forebay::storage {

// The file without its frames' headers, checking nothing.
std::string Unframe(std::string_view file);

// True if a frame seems to be cut short only because its length is wrong. RocksDB takes that for a
// torn write, and forgets the rest of the file.
bool HasDamagedLength(std::string_view file);

// True if a frame has a type that this store never writes. At some of those, RocksDB 9 reads the
// same frame again for ever.
bool HasForeignType(std::string_view file);

// Where the last frame that is not whole ends, or 0 if there is none. A torn write does not count:
// that is a last frame that is short, or that has only zeros from the start of a sector on.
std::size_t DamagedThrough(std::string_view file);

// Holds the number of synced commits, in decimal. It is the last key of each.
constexpr const char* kCommitsKey = "#";
// Where that commit ends in a write-ahead file, if that can be found.
std::optional<std::size_t> EndOfCommit(std::string_view file, std::uint64_t commit);

// True if the file begins with `bytes` of whole frames.
bool IsWholeThrough(std::string_view file, std::size_t bytes);

}  // namespace forebay::storage
