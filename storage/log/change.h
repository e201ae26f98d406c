// One atomic change to the log. Log::Stage hands it out, and all of it goes into the same commit.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "storage/log/consumers.h"
#include "storage/log/records.h"

namespace forebay::storage {

// Totals since the log was opened, from which disk use can be estimated between measurements.
struct SpaceTraffic {
  std::int64_t written = 0;
  std::int64_t deleted = 0;  // this stays on disk until the space is compacted
};
using Traffic = std::map<std::string, SpaceTraffic>;  // by space

// What is waiting for the next commit.
struct Batch {
  std::vector<Mutation> mutations;
  std::set<LaneId> lanes;  // whose records changed
  bool store_changed = false;
  bool skips_changed = false;
  std::int64_t bytes = 0;
  Sync sync = Sync::kNo;

  bool empty() const { return mutations.empty() && lanes.empty() && !store_changed; }
  void Absorb(Batch later);
};

// The log as it will be after the next commit.
struct Staged {
  StoreRecord store;
  std::map<LaneId, Lane> lanes;
  Batch batch;
  Traffic traffic;
  std::int64_t written_bytes = 0;  // in all spaces, also removed ones
  Era era;                         // of the events that are being received now
};

class Change {
 public:
  Change(Staged& staged, const Consumers& consumers) : staged_(staged), consumers_(consumers) {}

  // Null if the lane has left the store, or is about to.
  const Lane* Find(LaneId id) const;
  std::vector<const Lane*> Lanes(const std::string& source) const;

  Lane& OpenLane(const Origin& origin, Sequence start, Purpose purpose);
  // The lane's record is written again. The lane must exist.
  Lane& Edit(LaneId id, Sync sync = Sync::kNo);
  StoreRecord& EditStore();
  // The lane now belongs to the source of `origin`, and has that source's consumers.
  void SetOrigin(LaneId id, const Origin& origin);

  // `block` must begin where the lane's last one ended.
  void Append(LaneId id, SealedBlock block, Sync sync = Sync::kYes);
  // Call it before Append, if the block's events have just been received.
  void NoteEra(LaneId id);
  // A cursor never goes back, and never passes the durable position.
  void MoveCursor(LaneId id, const Cursor& cursor);
  // Deletes the blocks that end by `through`, which every cursor must have passed. `bytes` is what
  // they take.
  void Truncate(LaneId id, Sequence through, std::int64_t bytes);
  // Puts `block` in the place of the whole blocks that its extent covers, which take `bytes`.
  void Replace(LaneId id, const IndexEntry& entry, std::string block, std::int64_t bytes);

  // Any other record. For a delete, `deleted_bytes` is about how much goes.
  void Write(Mutation mutation, Sync sync = Sync::kYes, std::int64_t deleted_bytes = 0);

 private:
  void DeleteBlocks(const Lane& lane, Sequence after, Sequence through, std::int64_t bytes);

  Staged& staged_;
  const Consumers& consumers_;
};

}  // namespace forebay::storage
