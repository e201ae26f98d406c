// How the log's records are named and encoded in the engine. docs/format.md describes the result.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "storage/block.h"
#include "storage/engine.h"
#include "storage/lane.h"

namespace forebay::storage {

constexpr std::uint32_t kFormatVersion = 1;

inline const std::string kMetaSpace = "default";
inline const std::string kStoreKey = "F";
inline std::string BlockSpace(const std::string& source) { return "blocks/" + source; }
inline std::string DeadLetterSpace(const std::string& source) { return "dead/" + source; }
// The source that a space belongs to; empty for the meta space.
std::string SourceOf(const std::string& space);

enum class Tag : char {
  kLane = 'L',
  kLoss = 'X',
  kDeadLetterSkip = 'S',
  kIndex = 'I',
  kBlock = 'B',
  kDeadLetter = 'D',
};

// Tag, lane and sequence, big-endian, so that keys sort as the numbers do.
std::string Key(Tag tag, LaneId lane, Sequence sequence = kBeforeFirst);
LaneId LaneOf(std::string_view key);
Sequence SequenceOf(std::string_view key);
// The keys of one lane in (after, through].
KeyRange Keys(Tag tag, LaneId lane, Sequence after, Sequence through = kLastPossible);
KeyRange AllKeys(Tag tag);

struct StoreRecord {
  std::uint32_t format_version = kFormatVersion;
  std::string id;
  LaneId next_lane = 1;
};

struct IndexEntry {
  Extent extent;
  std::int64_t events_before = 0;
  std::int64_t bytes_before = 0;
};

std::string Encode(const StoreRecord& store);
std::string Encode(const Lane& lane);
std::string Encode(const IndexEntry& entry);
std::string Encode(const Skip& skip);
std::string Encode(const DeadLetter& letter);

// Each fails with DataLoss on a damaged value.
Result<StoreRecord> DecodeStore(const std::string& value);
Result<Lane> DecodeLane(const Entry& entry);
Result<IndexEntry> DecodeIndexEntry(const Entry& entry);
Result<Skip> DecodeSkip(const Entry& entry);
Result<DeadLetter> DecodeDeadLetter(const Entry& entry);

}  // namespace forebay::storage
