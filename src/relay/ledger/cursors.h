// Takes events out of a lane's backlog, and is the only code that does. An event leaves by an ack,
// as a dead letter, or with a loss record, and that record is in the same commit. Thread-safe.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "relay/ledger/dead_letters.h"

namespace forebay::relay {

// What an ack means for one block of a lane: its consumer has dealt with (after, through].
struct Passage {
  storage::LaneId lane = 0;
  storage::Sequence after = storage::kBeforeFirst;
  storage::Sequence through = storage::kBeforeFirst;
  std::int64_t records = 0;      // and with so many records of the next event
  storage::Cursor::Begun begun;  // those of them that a restart need not look at again
  std::string label;
  std::int64_t bad_in_a_row = 0;
  std::optional<storage::DeadLetterGroup> dead_letters;
  // The block could not be read, for this cause, and gave no row.
  std::optional<storage::SkipCause> unreadable;
  storage::Outcomes outcomes;
  bool ahead = false;                    // it was sent before earlier events of its lane
  bool begun_has_row = false;            // one of those `records` was sent
  std::vector<storage::Mutation> state;  // stored in the same commit, even if a drop came first
};

struct Passed {
  bool applied = false;  // false if a drop has moved the cursor since the rows were sent
  std::vector<storage::Skip> losses;
  std::vector<storage::Skip> to_fetch_again;
};

class Cursors {
 public:
  Cursors(storage::Log& log, Losses& losses, DeadLetters& dead_letters)
      : log_(log), losses_(losses), dead_letters_(dead_letters) {}

  // A consumer is about to send (after, through], so Evict should leave that alone.
  struct Claimed {
    bool dropped = false;  // the cursor has been moved past `after`, so nothing may be sent
    storage::Sequence evicted_through = storage::kBeforeFirst;  // if past `after`, skip to here
  };
  Claimed Claim(storage::LaneId lane, const std::string& consumer, storage::Sequence after,
                storage::Sequence through);
  // What it had in flight will not be acknowledged.
  void Release(storage::LaneId lane, const std::string& consumer);

  // With `replayable`, the lane's source can give unreadable events again, and a lane is opened for
  // them. Otherwise they are lost.
  Result<Passed> Pass(const std::string& consumer, Passage passage, bool replayable,
                      std::int64_t now_us);
  // For events that were dealt with ahead of their lane. Dead letters must be stored in the order
  // of their events, so these go under `letter_lane`, which gets an id if it needs one.
  void PassAhead(const std::string& consumer, Passage passage, storage::LaneId& letter_lane);

  // Gives up a lane's backlog up to `through`, whether or not it is in flight. Returns the losses.
  Result<std::vector<storage::Skip>> Drop(storage::LaneId lane, storage::Sequence through,
                                          storage::SkipCause cause, std::int64_t now_us);
  // Gives up a source's oldest events: `wanted` bytes of them, or else all. Rows in flight may yet
  // arrive, so it takes those only if the rest come to less than `needed`. If even then they do, it
  // gives up nothing. It commits, and must not run at the same time as a repack.
  Result<std::vector<storage::Skip>> Evict(const std::string& source, std::int64_t needed,
                                           std::int64_t wanted, std::int64_t now_us);
  // Rises whenever a drop has moved a cursor.
  std::int64_t drops() const { return drops_; }

 private:
  // The events of (after, through] that some consumer lacks, and that have no loss record yet.
  Result<std::vector<storage::Skip>> Undelivered(const storage::Lane& lane, storage::Range range,
                                                 storage::SkipCause cause,
                                                 std::int64_t now_us) const;
  Result<std::vector<storage::Skip>> DropLocked(storage::LaneId id, storage::Sequence through,
                                                storage::SkipCause cause, std::int64_t now_us)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  storage::Sequence ClaimedThrough(const storage::Lane& lane) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  storage::Log& log_;
  Losses& losses_;
  DeadLetters& dead_letters_;
  std::atomic<std::int64_t> drops_ = 0;

  Mutex mutex_;  // held from reading a cursor until its move is staged; taken before the log's lock
  std::map<std::pair<storage::LaneId, std::string>, storage::Sequence> claims_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
