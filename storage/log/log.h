// The durable log: lanes of blocks, and a cursor in each lane for each consumer. It appends, reads,
// moves cursors and truncates. It decides nothing about room, losses or the life of a lane.
//
// Every change is first staged in memory. Commit then writes all that is staged as one atomic batch
// with at most one sync. A change may be relied on only once Commit has succeeded. Thread-safe.
#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "storage/log/change.h"
#include "storage/log/log_reader.h"

namespace forebay::storage {

// Whom a commit concerns.
struct Committed {
  // The sources that have a lane which changed, each with whether events were added.
  std::map<std::string, bool> sources;
  bool skips_changed = false;  // loss records or dead letters, of any source
};

struct LogOptions {
  std::string id_if_new;  // what id() will be, should the store be empty
  Consumers consumers;
  const Clock* clock = &SystemClock();  // it only times the writes
  // The log holds none of its own locks when it calls these. They must not wait.
  std::function<void()> on_staged = [] {};
  std::function<void(const Committed&)> on_committed = [](const Committed& /*what*/) {};
  // The store should be closed and salvaged.
  std::function<void(const Status&)> on_damage = [](const Status& /*cause*/) {};
};

// What the next Commit has to do.
struct Uncommitted {
  bool any = false;
  std::int64_t bytes = 0;
  bool unsynced = false;    // an earlier commit has not been fully synced
  bool failing = false;     // the last attempt to write failed
  bool needs_sync = false;  // some of what is staged, such as an event
};

class Log {
 public:
  // Reads one small record for each lane, and writes nothing.
  static Result<std::unique_ptr<Log>> Open(std::unique_ptr<Engine> engine, LogOptions options);

  const std::string& id() const { return id_; }
  const LogReader& reader() const { return reader_; }

  // Committed lanes, oldest first: all of them, or those of one source.
  std::vector<Lane> Lanes(const std::string& source = "") const;
  std::optional<Lane> Find(LaneId id) const;
  // The same, with what is staged.
  std::vector<Lane> StagedLanes(const std::string& source = "") const;
  std::optional<Lane> FindStaged(LaneId id) const;
  StoreRecord store() const;
  // Every lane opened from now on has at least this id.
  LaneId next_lane() const;
  // Rises whenever a commit may have changed a loss record or a dead letter.
  std::uint64_t skips_revision() const;
  // Rises whenever a commit adds events to a lane, or their times are corrected.
  std::uint64_t appends_revision() const;

  // Calls `edit` under the log's lock, so `edit` must not call the log. Returns what
  // last_commit() will have reached once that change is committed.
  std::uint64_t Stage(absl::FunctionRef<void(Change&)> edit);
  std::uint64_t last_commit() const;
  // Syncs as far as the staged changes ask for, or `at_least`. After a failure everything stays
  // staged, and the next call reopens the engine and writes it again.
  Status Commit(Sync at_least = Sync::kNo);
  Uncommitted uncommitted() const;
  // When the write that is under way began; kNever if there is none.
  const std::atomic<Instant>& writing_since() const { return writing_since_; }

  // Fits the cursors of a source's lanes to new consumers, as opening the log does. Nobody may be
  // moving those cursors.
  void SetConsumers(const std::string& source, std::vector<Consumer> consumers);

  // Events that are received from now on are of this era.
  void BeginEra(Era era);
  // Gives the events of an era, present or past, their new shift. Readers see it at once.
  void CorrectEra(Era era);

  // For the space manager. The engine's contract describes these.
  Traffic traffic() const;
  std::int64_t written_bytes() const;
  DiskUsage Measure() const { return engine_->Measure(); }
  VolumeRoom CheckVolume() const { return engine_->CheckVolume(); }
  void ReleaseCommandReserve() const { engine_->ReleaseCommandReserve(); }
  Status CheckFiles() const { return Reported(engine_->CheckFiles()); }
  // Commits first, so that no delete reaches the disk before the ack that allowed it.
  Status Compact(const std::vector<std::string>& spaces);
  // Frees the files and the descriptor of a space that has no key, and returns whether it did. A
  // later write brings the space back.
  Result<bool> RemoveIfEmpty(const std::string& space);

 private:
  Log(std::unique_ptr<Engine> engine, LogOptions options);
  Status Load();
  Status Reported(Status status) const;
  Sequence DeletedThrough(LaneId id) const;
  void TakeStagedTimes(Lane& committed) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // After a failure of the engine outside a commit.
  Status Failed(Status status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Nothing if there was nothing to write.
  Result<std::optional<Committed>> CommitStaged(Sync at_least)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  Status WriteBatch(Sync sync, const std::vector<Lane>& changed, const StoreRecord& store)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);

  const std::unique_ptr<Engine> engine_;
  const LogOptions options_;
  const LogReader reader_;
  std::string id_;
  std::atomic<Instant> writing_since_ = kNever;

  Mutex commit_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  // Handed to the engine, and kept until that has succeeded.
  Batch writing_ ABSL_GUARDED_BY(commit_mutex_);
  // Each lane's record as last written, for the witness.
  std::map<LaneId, Mutation> lane_records_ ABSL_GUARDED_BY(commit_mutex_);
  bool version_is_stored_ ABSL_GUARDED_BY(commit_mutex_) = false;

  mutable Mutex mutex_;
  std::map<LaneId, Lane> committed_ ABSL_GUARDED_BY(mutex_);
  Staged staged_ ABSL_GUARDED_BY(mutex_);
  Consumers consumers_ ABSL_GUARDED_BY(mutex_);
  std::int64_t writing_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t skips_revision_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t appends_revision_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t commits_begun_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t last_commit_ ABSL_GUARDED_BY(mutex_) = 0;
  Sync last_sync_ ABSL_GUARDED_BY(mutex_) = Sync::kWithWitness;
  bool failed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace forebay::storage
