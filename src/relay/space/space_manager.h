// The one place that decides about room. For every large write it answers: take it, wait, or there
// is no room. Its Step makes room, by the cheapest means first: it truncates, compacts, gives up
// kept events and, under drop_oldest, evicts. It says "no room" only after all of that has failed.
//
// Step and the calls for commands wait for the disk. The others never do. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/health.h"
#include "relay/ledger/ledger.h"
#include "relay/space/meter.h"
#include "relay/space/repacker.h"

namespace forebay::relay {

struct SpaceOptions {
  std::int64_t max_size = 0;
  std::vector<std::string> sources;  // those that share the cap at first
  bool drop_oldest = false;
  Duration keep_delivered{};
  // Neither may wait. The first must bring about a Step; the second must wake all who wait for
  // room.
  std::function<void()> on_demand = [] {};
  std::function<void()> on_room = [] {};
};

enum class Room {
  kOpen,
  kWait,    // room is being made, or the disk is behind; try again after on_room or a commit
  kFull,    // the source has used its part of the cap, or the volume is full
  kPaused,  // by an operator
};

class SpaceManager {
 public:
  // Room that is set aside for dead letters, from when they are found until they are staged.
  using Reservation = std::shared_ptr<void>;

  SpaceManager(storage::Log& log, Ledger& ledger, const Clock& clock, Health& health,
               SpaceOptions options);

  const SpaceOptions& options() const { return options_; }
  Budget budget() const { return meter_.budget(); }
  void SetSources(std::vector<std::string> sources);

  // Sources should pause unless this is kOpen. Append still takes what was already on its way.
  Room RoomFor(const std::string& source);
  // True while the source's backlog leaves it no room, so that only delivery can let it go on.
  bool IsFull(const std::string& source);
  // True if anyone was told to wait for the disk since the last call. Call it after each commit.
  bool TakeWaitsForCommit() { return waits_for_commit_.exchange(false); }
  // Stages `block` in an intake or refetch lane, as Lanes::Append does, and moves from it. A
  // failure leaves it as it is: Unavailable means to wait, and ResourceExhausted that there is no
  // room.
  Status Append(const std::string& source, storage::LaneId lane, storage::SealedBlock& block,
                storage::Sync sync = storage::Sync::kYes,
                const std::optional<storage::Skip>& loss = std::nullopt,
                std::span<const storage::Mutation> memos = {});
  // Null means to wait. It fails if dead letters themselves have used up the room.
  // `events_stay` says that their events will not be deleted soon, since a cursor is behind them.
  Result<Reservation> ReserveForDeadLetters(const std::string& source, std::int64_t bytes,
                                            bool events_stay = false);
  // True if rows should not wait for a fuller batch, since the source would soon have no room. It
  // already has `waiting_bytes` of such events.
  bool ShortOfRoom(const std::string& source, std::int64_t waiting_bytes) const;
  // True if `bytes` of its events are half of what the source can hold, or more.
  bool TakesHalfTheRoom(const std::string& source, std::int64_t bytes) const;
  // The most that a source's streams should have in flight together. Eviction spares that much.
  std::int64_t MaxInFlightBytes() const;

  // Call it again by the instant returned, and after on_demand.
  Instant Step();

  // For an import or a replay: makes room for `bytes` with some to spare, or fails. It never
  // evicts. Aborted means that a replay may go on once its earlier events are delivered.
  Status MakeRoomForCopy(const std::string& source, std::int64_t bytes, storage::Purpose purpose);
  // Fails while the letters of earlier retries leave no room for more.
  Status CheckRoomForRetry() const;
  // Before each step of a command that frees room, so that it can write even on a full volume.
  Status PrepareToFreeRoom();
  // Returns the room of everything that is deleted to the file system.
  Status FreeRoom();

 private:
  // What has been refused since the last Step.
  struct Demand {
    std::map<std::string, std::int64_t> wanted;  // by source
    bool dead_letters = false;
    bool sources_changed = false;

    std::int64_t WantedBy(const std::string& source) const;
  };

  Room Refuse(const std::string& source, std::int64_t wanted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool DiskIsBehindBy(std::int64_t bytes);
  Room VolumeRoomFor(const Budget& budget) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Blocked(const Budget& budget, const Demand& demand) const;

  Status Maintain(const Demand& demand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  void MeasureIfDue(const Demand& demand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  void TruncateIfDue(const Demand& demand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  void TruncateNow(bool short_of_space) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  Status CompactIfWorthwhile(const Demand& demand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  Status Compact(const std::vector<std::string>& spaces)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  Status RemoveUnusedSpaces() ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  Status CompactAllGarbage() ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  Status GiveUpKept(const Demand& demand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  Status Evict(const std::string& source, const Demand& demand)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  void ReportEvictions(const Budget& budget) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);
  void Conclude(const Demand& demand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_);

  storage::Log& log_;
  Ledger& ledger_;
  const Clock& clock_;
  Health& health_;
  const SpaceOptions options_;
  Meter meter_;

  Mutex maintenance_ ABSL_ACQUIRED_BEFORE(mutex_);
  Repacker repacker_ ABSL_GUARDED_BY(maintenance_);
  Instant truncated_at_ ABSL_GUARDED_BY(maintenance_);
  Instant compacted_at_ ABSL_GUARDED_BY(maintenance_);
  Instant measured_at_ ABSL_GUARDED_BY(maintenance_);
  Instant check_files_at_ ABSL_GUARDED_BY(maintenance_);
  Instant remove_spaces_at_ ABSL_GUARDED_BY(maintenance_);
  Instant retry_at_ ABSL_GUARDED_BY(maintenance_);
  std::map<std::string, Instant> refused_until_ ABSL_GUARDED_BY(maintenance_);  // by source
  // By source, the events that were evicted since it last had room to spare.
  std::map<std::string, std::int64_t> evicted_ ABSL_GUARDED_BY(maintenance_);
  // The last run may have stopped between a delete and its compaction.
  bool garbage_unknown_ ABSL_GUARDED_BY(maintenance_) = true;

  std::atomic<bool> waits_for_commit_ = false;

  Mutex mutex_;  // taken before the meter's and the log's locks
  Demand demand_ ABSL_GUARDED_BY(mutex_);
  bool anyone_waits_ ABSL_GUARDED_BY(mutex_) = false;
  // By source, the smallest amount that Step has tried and failed to make room for.
  std::map<std::string, std::int64_t> no_room_for_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> full_sources_ ABSL_GUARDED_BY(mutex_);
  bool volume_full_ ABSL_GUARDED_BY(mutex_) = false;
  bool nothing_left_to_free_ ABSL_GUARDED_BY(mutex_) = false;  // as dead letters last needed
  std::int64_t reserved_for_letters_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace forebay::relay
