// How the log's records are named and encoded in the engine. docs/format.md describes the result.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "storage/log/block.h"
#include "storage/log/engine.h"
#include "storage/log/lane.h"

namespace forebay::storage {

// A store of an older version is read as it is, and gets this number with its first commit.
constexpr std::uint32_t kFormatVersion = 2;

inline const std::string kMetaSpace = "default";
inline std::string BlockSpace(const std::string& source) { return "blocks/" + source; }
inline std::string BlockSpace(const Lane& lane) { return BlockSpace(lane.contents.stored_under); }
inline std::string DeadLetterSpace(const std::string& source) { return "dead/" + source; }
// The source that a space is named after; empty for the meta space.
std::string SourceOf(const std::string& space);
inline bool IsDeadLetterSpace(const std::string& space) {
  return space == DeadLetterSpace(SourceOf(space));
}

enum class Tag : char {
  kStore = 'F',
  kLane = 'L',
  kIndex = 'I',
  kBlock = 'B',
  kLoss = 'X',
  kLossCopy = 'Y',
  kDeadLetterListing = 'E',
  kDeadLetterGroup = 'G',
  kJournal = 'J',
  kNotice = 'N',
  kReceipt = 'R',
  kMemo = 'M',
  kVersion1DeadLetter = 'D',
  kVersion1Notice = 'S',
};
inline Tag TagOf(std::string_view key) { return static_cast<Tag>(key.front()); }

constexpr std::size_t kKeySize = 17;
// About what a block's index entry and two keys take on disk.
constexpr std::int64_t kBlockOverheadBytes = 150;

// Tag, lane and sequence, big-endian, so that keys sort as the numbers do.
std::string Key(Tag tag, LaneId lane, Sequence sequence = kBeforeFirst);
LaneId LaneOf(std::string_view key);
Sequence SequenceOf(std::string_view key);
// The keys of one lane in (after, through].
KeyRange Keys(Tag tag, LaneId lane, Sequence after, Sequence through = kLastPossible);
KeyRange AllKeys(Tag tag);

// Dead letters and loss records that lanes below `below_lane` made as `from` now belong to `to`.
struct Rename {
  std::string from;
  std::string to;
  LaneId below_lane = 0;
  std::vector<std::string> scope;  // empty for every scope
};

struct StoreRecord {
  std::uint32_t format_version = kFormatVersion;
  std::string id;
  LaneId next_lane = 1;
  std::vector<Rename> renames;         // oldest first
  std::int64_t forgotten_sources = 0;  // how many have left the config, and then the store
};

// Gives `origin`, which belongs to `lane`, the name that its source has now.
void ApplyRenames(const std::vector<Rename>& renames, LaneId lane, Origin& origin);

struct IndexEntry {
  Extent extent;
  // Running totals of the lane. Up to its repacked position, what repacking saved is left out.
  std::int64_t events_before = 0;
  std::int64_t bytes_before = 0;
  std::int64_t last_received_at_us = 0;  // as in SealedBlock
  bool file_deleted = false;             // the block is missing because its file was deleted
};

// A range was imported, and its last event had this digest.
struct Receipt {
  std::uint64_t digest = 0;
  Range range;
};

// XORs the key's checksum into the value's, or takes it out again. Values are stored with it mixed
// in, so that one found under a wrong key fails its check.
void ToggleKeyChecksum(std::string_view key, std::string& value);

// `value` must end with its own checksum.
Mutation Put(std::string space, std::string key, std::string value);
Mutation Put(const StoreRecord& store);
Mutation Put(const Lane& lane);
Mutation Put(const Lane& lane, const IndexEntry& entry);
Mutation Put(const Receipt& receipt);
inline Mutation Delete(std::string space, std::string key) {
  return {Mutation::Kind::kDelete, std::move(space), std::move(key)};
}
inline Mutation Delete(std::string space, KeyRange range) {
  return {Mutation::Kind::kDeleteRange, std::move(space), std::move(range.from),
          std::move(range.until)};
}

// A summary is entries end to end, framed as in a write-ahead file.
void AddToSummary(const Mutation& put, std::string& summary);

// Each fails with DataLoss on a damaged value.
Result<StoreRecord> DecodeStore(const Entry& entry);
Result<Lane> DecodeLane(const Entry& entry);
Result<IndexEntry> DecodeIndexEntry(const Entry& entry);
Result<Receipt> DecodeReceipt(const Entry& entry);

// Version 1 kept superseded lanes for good, to know how far a partition had been read. This notes
// that in their successors, so that they can leave the store.
void UpgradeVersion1Lanes(std::map<LaneId, Lane>& lanes);

}  // namespace forebay::storage
