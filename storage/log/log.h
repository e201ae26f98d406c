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

#include "storage/log/block.h"
#include "storage/log/budget.h"
#include "storage/log/engine.h"
#include "storage/log/lane.h"
#include "storage/log/log_reader.h"
#include "storage/log/retention.h"

namespace forebay::storage {

struct LogOptions {
  std::int64_t max_size = 0;
  std::vector<std::string> sources;    // those that share the cap
  std::set<std::string> replayable;    // those that keep a copy of what they have given
  bool drop_oldest = false;            // see TakeExcess
  std::int64_t keep_delivered_us = 0;  // see Reclaim
  std::string id_if_new;               // what id() will be, should the store be empty
  // Called with no lock held: after something was staged, and after each commit or measurement.
  std::function<void()> on_staged = [] {};
  std::function<void()> on_committed = [] {};
  // Must not wait. The store should be closed and salvaged.
  std::function<void(const Status&)> on_damage = [](const Status& /*cause*/) {};
};

struct NewLane {
  Origin origin;
  Sequence start = kBeforeFirst;
};

// What an acked position passes without an ack.
struct Passed {
  std::vector<DeadLetter> letters;
  std::vector<Skip> losses;
  std::vector<Skip> to_fetch_again;  // each gets a lane of its own, for the source to fill
  bool worth_keeping = true;         // otherwise the next Reclaim deletes all up to the position
};

enum class Room {
  kOpen,
  kBusy,  // the disk is behind; wait for the next commit
  kFull,  // the source has used its part of the cap, or the volume is full
};

class Log {
 public:
  // Reads one small record per lane and writes nothing.
  static Result<std::unique_ptr<Log>> Open(std::unique_ptr<Engine> engine, LogOptions options);

  const std::string& id() const { return id_; }
  const LogReader& reader() const { return reader_; }
  // Committed lanes, oldest first: all of them, or those of one source.
  std::vector<Lane> Lanes(const std::string& source = "") const;
  // The same with what is staged: for a source to see where it left off.
  std::vector<Lane> StagedLanes(const std::string& source) const;
  std::optional<Lane> Find(LaneId id) const;
  // Up to here the lane's blocks are gone, or may go at any moment.
  Sequence DeletedThrough(LaneId id) const;
  // Rises whenever a loss or a dead letter has been committed, or one removed.
  std::uint64_t skips_revision() const;
  // Every lane opened from now on has at least this id.
  LaneId next_lane() const;

  // Intake. The lanes of one call are committed together.
  std::vector<LaneId> OpenLanes(const std::vector<NewLane>& lanes);
  // Closes a lane, whose backlog still drains, and opens `next` in its place. Whatever has not been
  // read up to `unread.last` is recorded as lost, for `unread.cause`, and returned. If `next` was
  // created at another time, nobody knows where the old one ended, so there is always a record.
  Result<std::optional<Skip>> Supersede(LaneId id, const NewLane& next, Skip unread);
  void SetLease(LaneId id, std::int64_t epoch, bool given_up);
  // The lane takes no more, and goes away once it is checkpointed and truncated.
  void Retire(LaneId id);
  // The source now ends at `last`, so it may reuse the numbers of this partition's lanes past that.
  void MarkRenumbered(const Origin& origin, Sequence last);
  // Sources should pause unless this is kOpen. Append still takes what was already on its way.
  Room RoomFor(const std::string& source) const;
  // `block` must begin where the lane's last one ended; `loss` names a range within it that the
  // source no longer had. ResourceExhausted, with nothing staged, when it does not fit.
  Status Append(LaneId id, SealedBlock block, std::optional<Skip> loss = std::nullopt);

  // Stages blocks that follow one another, and that were read from a log, to be sent from a lane of
  // their own. ResourceExhausted, with nothing staged, unless they leave the source room to spare.
  Status AppendCopy(const Origin& origin, Copy copy, std::vector<SealedBlock> blocks,
                    const std::optional<Receipt>& receipt);

  // Delivery. Whatever `progress` passes without an ack must be in `passed`.
  void Acknowledge(LaneId id, const Progress& progress, const Passed& passed = {});
  void MarkCheckpointed(LaneId id, Checkpointed position);

  // Removes dead letters; Resend also puts their events into new lanes. Give them in key order.
  void DropDeadLetters(const std::vector<DeadLetter>& letters);
  void ResendDeadLetters(const std::vector<DeadLetter>& letters);

  // Syncs when a source will let go of something because of this commit, or if asked. After a
  // failure all stays staged, and the next call reopens the engine and writes it afresh.
  Status Commit(Sync at_least = Sync::kNo);
  // True while so many dead letters are staged that delivery should wait.
  bool Busy() const;
  std::int64_t uncommitted_bytes() const;

  // Truncates every lane to its acked position, less what is kept for having been delivered lately,
  // returns the disk space and measures what is left. Slow, and best called rarely: range deletes
  // are costly to keep.
  Status Reclaim(std::int64_t now_us = 0, bool short_of_space = false);
  // True if a Reclaim would give up delivered events that are being kept.
  bool WouldGiveUpKept(std::int64_t now_us, bool short_of_space) const;
  void Measure();
  // Cheap: sees how much room the volume has.
  void WatchVolume();
  Budget budget() const;
  // Roughly how many bytes Reclaim would free.
  std::int64_t Reclaimable() const;
  // Under drop_oldest: how many bytes of its backlog `source` should give up. Each is said once.
  std::int64_t TakeExcess(const std::string& source);

  // Passes on `status`, having called on_damage if it calls for that.
  Status Suspect(Status status) const;

 private:
  struct Batch {
    std::vector<Mutation> mutations;
    std::set<LaneId> lanes;  // whose records changed
    std::int64_t bytes = 0;
    std::int64_t letter_bytes = 0;
    Sync sync = Sync::kNo;
    bool changes_skips = false;
  };

  Log(std::unique_ptr<Engine> engine, LogOptions options);
  Status Load();
  void Truncate(const Retention& retention);
  Status WriteTaken(Sync sync, const std::vector<Lane>& changed, LaneId next_lane);

  // These need mutex_.
  Lane& Change(LaneId id);
  Lane& StageLane(const NewLane& lane, bool resend);
  void StageBlock(Lane& lane, SealedBlock block);
  void Stage(Mutation put, Sync sync = Sync::kYes);
  void StageLoss(LaneId lane, const Skip& loss);
  void StageLetter(const Lane& lane, const DeadLetter& letter);
  void StageDelete(std::string space, KeyRange range);
  void StageRemoval(const DeadLetter& letter);

  const std::unique_ptr<Engine> engine_;
  const LogOptions options_;
  const LogReader reader_;
  std::string id_;

  std::mutex reclaim_mutex_;  // taken first

  std::mutex commit_mutex_;  // taken before mutex_; guards the next four
  Batch taken_;              // handed to the engine, and kept until it has succeeded
  bool failed_ = false;
  Sync last_sync_ = Sync::kYes;
  std::map<LaneId, Mutation> lane_records_;  // as last written

  mutable std::mutex mutex_;  // guards the rest
  std::map<LaneId, Lane> committed_;
  std::map<LaneId, Lane> latest_;  // committed_ with what is staged
  LaneId next_lane_ = 1;
  Batch staged_;
  std::int64_t uncommitted_bytes_ = 0;
  std::int64_t uncommitted_letter_bytes_ = 0;
  Budget budget_;
  std::map<std::string, std::int64_t> refused_bytes_;
  std::map<std::string, std::int64_t> excess_;
  std::map<std::string, std::int64_t> written_since_measure_;
  std::set<std::string> spaces_to_reclaim_;
  std::int64_t reclaimable_ = 0;
  std::uint64_t skips_revision_ = 0;
};

}  // namespace forebay::storage
