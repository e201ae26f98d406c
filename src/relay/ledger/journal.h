// The queue of skips that the checkpoint store has not been told of. Each loss and each dead letter
// adds a notice to it, in the same commit, whatever kind of lane it happened on.
//
// The queue is bounded. When it overflows, or the store turns out to have lost rows, every skip
// that the log still has on record is sent again instead. Thread-safe.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "storage/log/log.h"
#include "storage/log/skips.h"

namespace forebay::relay {

class Journal {
 public:
  struct Batch {
    std::vector<storage::Skip> skips;
    bool more = false;  // until a batch says false, no checkpoint may move

   private:
    friend class Journal;
    // Where sending everything again has got to: a list of records, and a key in it.
    struct Place {
      std::string space = storage::kMetaSpace;
      storage::KeyRange keys = storage::AllKeys(storage::Tag::kLoss);
    };
    std::int64_t round = 0;
    bool resending = false;
    std::optional<Place> resume_at;  // nothing once all have been read
    std::int64_t next_notice = 0;
    std::int64_t bytes = 0;
  };

  Journal(storage::Log& log, std::int64_t max_bytes) : log_(log), max_bytes_(max_bytes) {}
  Status Load();

  // `skips` must be of one lane.
  void Add(storage::Change& change, std::span<const storage::Skip> skips);

  // For one thread. Next gives the same skips until Confirm says that the store has them.
  Result<Batch> Next();
  void Confirm(const Batch& batch, std::int64_t store_writes);
  // What the last Confirm of any skip was given. It outlives a restart.
  std::int64_t store_writes() const;

  // Starts sending everything again.
  void ResendAll();
  // The same, but only if that is already under way: for when records have moved to other keys.
  void RestartResending();
  // For a relay that has no checkpoint store. One that is added later gets everything.
  void Discard();
  // Rises with every Add.
  std::int64_t notices_added() const;

 private:
  void Restart(storage::Change& change, bool drop_notices) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status ReadEverything(Batch& batch);
  Status ReadNotices(Batch& batch);

  storage::Log& log_;
  const std::int64_t max_bytes_;

  mutable Mutex mutex_;  // taken inside the log's lock
  storage::JournalRecord record_ ABSL_GUARDED_BY(mutex_);
  std::int64_t round_ ABSL_GUARDED_BY(mutex_) = 0;  // rises whenever resending starts again
  std::optional<Batch::Place> resume_at_ ABSL_GUARDED_BY(mutex_);  // nothing at its start
};

}  // namespace forebay::relay
