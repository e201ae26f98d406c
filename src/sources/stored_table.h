// For a kind of source whose events have no byte form of their own, and are stored as a table of
// the event.fbs in its folder.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "sources/pair_generated.h"
#include "storage/log/checksum.h"

namespace forebay::sources {

constexpr std::size_t kTableFramingBytes = 256;

// The table points into `stored`, or into `scratch` if `stored` is not aligned as its widest field
// needs. An event can lie anywhere in its block.
template <typename Table>
Result<const Table*> OpenStoredTable(std::string_view stored, std::size_t alignment,
                                     Buffer& scratch) {
  scratch.Clear();
  if (reinterpret_cast<std::uintptr_t>(stored.data()) % alignment == 0)
    return storage::OpenTable<Table>(stored);
  scratch.Append(stored);
  return storage::OpenTable<Table>(scratch.view());
}

inline std::string_view TextOf(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : std::string_view(text->data(), text->size());
}

using Pairs = std::vector<std::pair<std::string, std::string>>;
using StoredPairs = flatbuffers::Vector<flatbuffers::Offset<disk::Pair>>;

inline flatbuffers::Offset<StoredPairs> StorePairs(flatbuffers::FlatBufferBuilder& builder,
                                                   const Pairs& pairs) {
  if (pairs.empty()) return 0;
  std::vector<flatbuffers::Offset<disk::Pair>> stored;
  stored.reserve(pairs.size());
  for (const auto& [name, value] : pairs) {
    const auto stored_name = builder.CreateString(name);
    stored.push_back(disk::CreatePair(builder, stored_name, builder.CreateString(value)));
  }
  return builder.CreateVector(stored);
}

inline Pairs LoadPairs(const StoredPairs* stored) {
  Pairs pairs;
  if (stored == nullptr) return pairs;
  for (const disk::Pair* pair : *stored)
    pairs.emplace_back(pair->name()->str(), pair->value()->str());
  return pairs;
}

}  // namespace forebay::sources
