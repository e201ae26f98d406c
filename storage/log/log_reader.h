// Reads what a Log has committed. Any failure that needs a salvage is reported to the log's owner
// before it is returned. Thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "storage/log/records.h"

namespace forebay::storage {

// An index entry, with what its block takes on disk.
struct IndexedBlock {
  IndexEntry entry;
  std::int64_t bytes = 0;
};

class LogReader {
 public:
  // `deleted_through` says up to where a lane's blocks are gone, or may go at any moment.
  LogReader(Engine& engine, std::function<Sequence(LaneId)> deleted_through,
            std::function<void(const Status&)> on_damage)
      : engine_(engine),
        deleted_through_(std::move(deleted_through)),
        on_damage_(std::move(on_damage)) {}

  // The next four are about the block that follows `after`, which must be below the lane's durable
  // position. They fail with NotFound if that block has been truncated. Repacking can replace
  // blocks at any time, so two calls may find different ones.
  Result<IndexEntry> Locate(const Lane& lane, Sequence after) const;
  // As it is stored, and so perhaps damaged. It has no bytes if it is missing.
  Result<SealedBlock> Fetch(const Lane& lane, Sequence after) const;
  // `entry` is a hint, such as Locate gave, and is corrected if the block has been replaced.
  // DataLoss means that the block which `entry` then describes, and no other, is damaged.
  // The events' times are corrected by the lane's shifts; those of an index entry never are.
  Status Load(const Lane& lane, Sequence after, IndexEntry& entry, Block& block) const;
  // That block and those that follow it: at least one, and at most `limit`.
  Result<std::vector<IndexedBlock>> Index(const Lane& lane, Sequence after,
                                          std::size_t limit) const;

  // What `lane` holds past `after`. It costs one seek, however much that is.
  Result<Backlog> Past(const Lane& lane, Sequence after) const;
  Result<Backlog> Pending(const Lane& lane) const;

  // The rest read any other record. Damage to one that `decode` finds is damage to the store.
  Result<std::optional<std::string>> Get(const std::string& space, const std::string& key) const;
  // The first `limit` records of `range`, which is moved past them.
  template <typename Record>
  Result<std::vector<Record>> Scan(const std::string& space, KeyRange& range, std::size_t limit,
                                   Result<Record> (*decode)(const Entry&)) const {
    auto entries = engine_.Scan(space, range, limit);
    RETURN_IF_ERROR(Reported(entries.status()));
    std::vector<Record> records;
    for (Entry& entry : *entries) {
      ToggleKeyChecksum(entry.key, entry.value);
      Result<Record> record = decode(entry);
      if (!record.ok()) return Reported(StoreDamage(Message(record.status())));
      records.push_back(*std::move(record));
      range.from = entry.key + '\0';
    }
    return records;
  }
  // Visits in key order and in bounded memory, until `visit` fails.
  template <typename Record, typename Visit>
  Status ForEach(const std::string& space, KeyRange range, Result<Record> (*decode)(const Entry&),
                 const Visit& visit) const {
    constexpr std::size_t kRecordsPerScan = 32;
    while (true) {
      ASSIGN_OR_RETURN(auto records, Scan(space, range, kRecordsPerScan, decode));
      for (Record& record : records) RETURN_IF_ERROR(visit(std::move(record)));
      if (records.size() < kRecordsPerScan) return Ok();
    }
  }
  std::vector<std::string> Spaces() const { return engine_.Spaces(); }

  // Checks the engine's own files. Slow.
  Status VerifyFiles() const { return Reported(engine_.Verify()); }

 private:
  Status Reported(Status status) const;
  Result<std::vector<IndexEntry>> Entries(const Lane& lane, Sequence after,
                                          std::size_t limit) const;
  // Calls `use` with the block's bytes, and again if it failed because the block was replaced.
  Status WithBlock(const Lane& lane, Sequence after, IndexEntry& entry,
                   const std::function<Status(SealedBlock)>& use) const;

  Engine& engine_;
  const std::function<Sequence(LaneId)> deleted_through_;
  const std::function<void(const Status&)> on_damage_;
};

}  // namespace forebay::storage
