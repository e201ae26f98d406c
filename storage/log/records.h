// How the log's records are named and encoded in the engine. docs/format.md describes the result.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "storage/log/block.h"
#include "storage/log/engine.h"
#include "storage/log/lane.h"

namespace forebay::storage {

inline const std::string kMetaSpace = "default";
inline std::string BlockSpace(const std::string& source) { return "blocks/" + source; }
inline std::string DeadLetterSpace(const std::string& source) { return "dead/" + source; }
// The source that a space belongs to; empty for the meta space.
std::string SourceOf(const std::string& space);

enum class Tag : char {
  kStore = 'F',
  kLane = 'L',
  kLoss = 'X',
  kLossCopy = 'Y',
  kDeadLetterSkip = 'S',
  kIndex = 'I',
  kBlock = 'B',
  kDeadLetter = 'D',
  kDeadLetterListing = 'E',
  kReceipt = 'R',
};
// Salvage passes over receipts: what it could not save may then be imported again.
inline bool IsTag(char c) {
  return std::string_view("FLXYSIBDE").find(c) != std::string_view::npos;
}
inline Tag TagOf(std::string_view key) { return static_cast<Tag>(key.front()); }

constexpr std::size_t kKeySize = 17;
inline const std::string kDamagedLetter = "the dead letter is damaged";

// Tag, lane and sequence, big-endian, so that keys sort as the numbers do.
std::string Key(Tag tag, LaneId lane, Sequence sequence = kBeforeFirst);
LaneId LaneOf(std::string_view key);
Sequence SequenceOf(std::string_view key);
// The keys of one lane in (after, through].
KeyRange Keys(Tag tag, LaneId lane, Sequence after, Sequence through = kLastPossible);
KeyRange AllKeys(Tag tag);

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

// Mixes the key's checksum into the value's, or takes it out again. Stored values are tied, so that
// one found under a wrong key fails its check.
void ToggleTie(std::string_view key, std::string& value);

// These take values as Encode gives them, and tie them.
Mutation Put(std::string space, std::string key, std::string value);
Mutation Put(const StoreRecord& store);
Mutation Put(const Lane& lane);
Mutation Put(const Receipt& receipt);
// Each is stored as two records, so that damage to one leaves the other to name it.
std::vector<Mutation> Puts(LaneId lane, const Skip& loss);
std::vector<Mutation> Puts(const DeadLetter& letter);
Skip SkipOf(const DeadLetter& letter);

// A summary is entries end to end, as a write-ahead file has them.
void AddToSummary(std::string_view key, std::string_view tied_value, std::string& summary);

// Each fails with DataLoss on a damaged value.
Result<StoreRecord> DecodeStore(const std::string& value);
Result<Lane> DecodeLane(const Entry& entry);
Result<IndexEntry> DecodeIndexEntry(const Entry& entry);
Result<Receipt> DecodeReceipt(const Entry& entry);
Result<Skip> DecodeSkip(const Entry& entry);
Result<DeadLetter> DecodeDeadLetter(const Entry& entry);

}  // namespace forebay::storage
