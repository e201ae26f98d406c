// The durable log: lanes of blocks, and how far each has been delivered.
//
// Every change is first staged in memory, which never waits for the disk. Commit then writes all
// that is staged as one atomic batch with at most one sync. A change is visible in Lanes(), and may
// be relied on, only once Commit has succeeded. Thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/block.h"
#include "storage/budget.h"
#include "storage/engine.h"
#include "storage/lane.h"
#include "storage/log_reader.h"

namespace forebay::storage {

struct LogOptions {
  std::int64_t max_size = 0;
  std::vector<std::string> sources;  // those that share the cap
  std::string id_if_new;             // what id() will be, should the store be empty
  // Called with no lock held: after something was staged, and after each commit or measurement.
  std::function<void()> on_staged = [] {};
  std::function<void()> on_committed = [] {};
};

struct NewLane {
  Origin origin;
  Sequence start = kBeforeFirst;
};

enum class Room {
  kOpen,
  kBusy,  // the disk is behind; wait for the next commit
  kFull,  // the source has used its part of the cap
};

class Log {
 public:
  // Reads one small record per lane and writes nothing.
  static Result<std::unique_ptr<Log>> Open(std::unique_ptr<Engine> engine, LogOptions options);

  const std::string& id() const { return id_; }
  const LogReader& reader() const { return reader_; }
  // Committed lanes, oldest first: all of them, or those of one source.
  std::vector<Lane> Lanes(const std::string& source = "") const;
  std::optional<Lane> Find(LaneId id) const;
  // Every lane opened from now on has at least this id.
  LaneId next_lane() const;

  // Intake. The lanes of one call are committed together.
  std::vector<LaneId> OpenLanes(const std::vector<NewLane>& lanes);
  // Sources should pause unless this is kOpen. Append still takes what was already on its way.
  Room RoomFor(const std::string& source) const;
  // `block` must begin where the lane's last one ended; `loss` names a range within it that the
  // source no longer had. ResourceExhausted, with nothing staged, when it does not fit.
  Status Append(LaneId id, SealedBlock block, std::optional<Skip> loss = std::nullopt);

  // Delivery. Whatever `progress` passes without an ack must be among `letters` or `losses`.
  void Acknowledge(LaneId id, const Progress& progress, const std::vector<DeadLetter>& letters = {},
                   const std::vector<Skip>& losses = {});
  void MarkCheckpointed(LaneId id, Checkpointed position);

  // Removes dead letters; Resend also puts their events into new lanes. Give them in key order.
  void DropDeadLetters(const std::vector<DeadLetter>& letters);
  void ResendDeadLetters(const std::vector<DeadLetter>& letters);

  // Syncs when a source will let go of something because of this commit, or if asked. After a
  // failure all stays staged, and the next call reopens the engine and writes it afresh.
  Status Commit(Sync at_least = Sync::kNo);
  // True while so much is staged that nobody should add to it.
  bool Busy() const;
  std::int64_t uncommitted_bytes() const;

  // Truncates every lane to its acked position, returns the disk space and measures what is left.
  // Slow, and best called rarely: range deletes are costly to keep.
  Status Reclaim();
  void Measure();
  Budget budget() const;
  // Roughly how many bytes Reclaim would free.
  std::int64_t Reclaimable() const;

 private:
  struct Batch {
    std::vector<Mutation> mutations;
    std::set<LaneId> lanes;  // whose records changed
    std::int64_t bytes = 0;
    bool needs_sync = false;
  };

  Log(std::unique_ptr<Engine> engine, LogOptions options);
  Status Load();
  void Truncate();
  Status WriteTaken(Sync sync, const std::vector<Lane>& changed);

  // These need mutex_.
  Lane& Change(LaneId id);
  LaneId StageLane(const NewLane& lane, bool resend);
  void StageBlock(Lane& lane, SealedBlock block);
  void StagePut(std::string space, std::string key, std::string value);
  void StageDelete(std::string space, KeyRange range);
  void StageRemoval(const DeadLetter& letter);

  const std::unique_ptr<Engine> engine_;
  const LogOptions options_;
  const LogReader reader_;
  std::string id_;

  std::mutex commit_mutex_;  // taken before mutex_; guards the next three
  Batch taken_;              // handed to the engine, and kept until it has succeeded
  bool failed_ = false;
  bool unsynced_ = false;

  mutable std::mutex mutex_;  // guards the rest
  std::map<LaneId, Lane> committed_;
  std::map<LaneId, Lane> latest_;  // committed_ with what is staged
  LaneId next_lane_ = 1;
  Batch staged_;
  std::int64_t uncommitted_bytes_ = 0;
  Budget budget_;
  std::map<std::string, std::int64_t> written_since_measure_;
  std::set<std::string> spaces_to_reclaim_;
  std::int64_t reclaimable_ = 0;
};

}  // namespace forebay::storage
