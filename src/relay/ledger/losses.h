// The loss records: exactly which events will never be delivered from here, and why. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "relay/ledger/journal.h"
#include "relay/ledger/loss_index.h"

namespace forebay::relay {

class Losses {
 public:
  // The records are kept under about `max_bytes`: see Bound.
  Losses(storage::Log& log, Journal& journal, std::int64_t max_bytes)
      : log_(log), journal_(journal), max_bytes_(max_bytes) {}

  // Call it first.
  Status Load();

  // The losses must be of one lane, and in order. A loss that continues the last one extends it.
  // What is on record already is left out.
  void Record(storage::Change& change, const std::vector<storage::Skip>& reported);

  // For a loss whose numbers name none of this log's events.
  void RecordApart(storage::Change& change, storage::Skip loss);

  // By source, with what is staged. It reads nothing.
  std::map<std::string, LossTotals> Totals() const;
  // The committed losses of a lane that reach into `range`, in order.
  Result<std::vector<storage::Range>> Within(storage::LaneId lane, storage::Range range) const;
  // Visits every committed loss in bounded memory, until `visit` fails.
  Status ForEach(const std::function<Status(const storage::Skip&)>& visit) const;

  // Call it now and then. If the records have outgrown their limit, it packs them more tightly. If
  // that is not enough, it replaces the oldest by one summary for each partition, which keeps their
  // count of events but not their ranges.
  Status Bound();

 private:
  storage::SkipPage PageEndingAt(storage::LaneId lane, storage::Sequence last) const;
  std::vector<storage::Skip> NotYetRecorded(const std::vector<storage::Skip>& losses)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  storage::Log& log_;
  Journal& journal_;
  const std::int64_t max_bytes_;

  mutable Mutex mutex_;  // taken inside the log's lock
  // The page that each lane wrote last, which may not be committed yet.
  std::map<storage::LaneId, storage::SkipPage> last_pages_ ABSL_GUARDED_BY(mutex_);
  LossIndex index_ ABSL_GUARDED_BY(mutex_);
  // What may have been added since Bound last looked. At first nothing is known.
  std::int64_t unchecked_bytes_ ABSL_GUARDED_BY(mutex_) = max_bytes_;
};

}  // namespace forebay::relay
