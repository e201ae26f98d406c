// Stands between the batch builder and the encoder of a source or a route that has `on_change` or
// `window`. For one thread.
//
// What it knows follows the cursor: it takes effect as each passage is settled, is stored in the
// same commit, and is undone by a rewind. Only whole events count there, so a restart begins an
// event anew.
#pragma once

#include <memory>

#include "config/config.h"
#include "relay/delivery/scheduler.h"
#include "relay/delivery/shared_reader.h"
#include "relay/ledger/source_state.h"

namespace forebay::relay {

class Reducer {
 public:
  struct Prepared {
    Instant again_at = kNever;
    bool is_full = false;  // it can go on only once rows are sent, so they must not wait
  };
  // What is known of an event before it is read.
  enum class Outlook { kUnknown, kNoRow, kSomeRow };
  // Why events are passed unread.
  enum class Gap { kSentBefore, kLost };

  virtual ~Reducer() = default;

  // Call it before each batch, and by the instant that it returns. It sets the lanes' horizons.
  // After a failure nothing may be sent.
  virtual Result<Prepared> Prepare() = 0;
  // True if building a batch has undone what Prepare did, so that it is due again at once.
  virtual bool needs_preparing() const { return false; }
  // False while too much is in flight.
  virtual bool has_room() const = 0;
  // Unless it is kUnknown, the event's records have been counted.
  virtual Outlook Foresee(const LaneProgress& /*lane*/, Sequence /*event*/) const {
    return Outlook::kUnknown;
  }
  // The end of the events after `after` that are known to have no row of their own.
  virtual Sequence SkipRowless(const LaneProgress& /*lane*/, Sequence after) const { return after; }

  // The next five are about a record of the encoder's open event.
  // False if it is left out. Ask about each in order; after true it may be asked about again.
  virtual bool Admits(const LaneProgress& lane, RowId row) = 0;
  virtual bool MayGoOutOfTurn(const LaneProgress& /*lane*/, RowId /*row*/) const { return true; }
  // As BatchWriter::Add.
  virtual Status Add(const LaneProgress& /*lane*/, RowId row, BatchWriter& batch) {
    return batch.Add(row.record);
  }
  // The row that was last admitted stays in the batch, or has been sent out of turn.
  virtual void OnTaken(const LaneProgress& lane, RowId row) = 0;
  // The row is bad. True if it stands for other records too, which then each get a row instead.
  virtual bool Dissolve(LaneProgress& /*lane*/, RowId /*row*/) { return false; }

  virtual void OnGap(LaneProgress& lane, Gap gap) = 0;
  virtual void OnEventEnd() = 0;
  // All since the last call belongs to a new passage, or else `extends` the last one.
  virtual void OnPassageEnd(bool extends) = 0;
  // For each passage in turn, once it is acknowledged. Returns what to store with its cursor.
  virtual StateChanges Settle(const Passage& passage) = 0;
  // Forgets the passages that are not settled.
  virtual void Rewind() = 0;
};

// Null if `to` does not reduce. The other arguments must outlive the result.
std::unique_ptr<Reducer> MakeReducer(const Context& context, const config::Source& to,
                                     Scheduler& scheduler, SharedReader& reader,
                                     RowEncoder& encoder);

}  // namespace forebay::relay
