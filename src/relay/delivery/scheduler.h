// Knows how far one stream has sent each of its lanes, and chooses which to send from next.
// For one thread.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "relay/context.h"
#include "relay/delivery/request.h"

namespace forebay::relay {

// One lane, as a stream sees it.
struct LaneProgress {
  storage::Lane lane;                // as committed
  storage::Cursor cursor;            // as settled, which may be ahead of that
  std::int64_t records_settled = 0;  // of the event after the cursor
  Place sent;
  std::int64_t bad_in_a_row = 0;            // at `sent`
  std::optional<storage::IndexEntry> next;  // the block that reaches past `sent`
  std::optional<Sequence> held_at;          // until this is passed, the lane is in trouble
  Instant retry_at;                         // of a lane that is held
  SharedState::Ranges delivered_elsewhere;

  // Rows that the sink has been shown to refuse. If one holds its lane, the finding expires after a
  // while, since the table may be fixed.
  struct Refusal {
    std::string reason;
    Duration holds_for{};
    Instant until = kNever;
  };
  std::map<RowId, Refusal> refused;
  // Rows of events with several records that were acknowledged out of turn.
  std::set<RowId> rows_ahead;

  // The bad records of an event that is not settled. They go into its one dead letter.
  struct BadRecords {
    std::vector<bool> missing;
    std::int64_t first = 0;
    std::string reason;  // of the first
  };
  std::map<Sequence, BadRecords> bad;

  Place settled() const { return {cursor.acked.sequence, records_settled}; }

  // True if the event was delivered out of turn, or by another relay.
  bool Delivered(Sequence sequence) const {
    return cursor.IsAhead(sequence) || storage::Contains(delivered_elsewhere, sequence);
  }
};

class Scheduler {
 public:
  Scheduler(const Context& context, Assignment assignment)
      : context_(context), assignment_(std::move(assignment)) {}

  const Assignment& assignment() const { return assignment_; }
  const std::string& consumer() const { return assignment_.consumer; }

  // Takes in what the log has committed since the last call.
  void Refresh();
  // Catches up with drops. True if one has taken events that are in flight: then Rewind.
  bool FollowDrops();
  // Forgets all that was sent and not settled.
  void Rewind();

  // Null if this stream does not have the lane, or no longer.
  LaneProgress* Find(LaneId lane);
  // True if the lane has more to send and is not being held. Its `next` is then set.
  bool Ready(LaneProgress& progress);
  // The ready lane whose next block is the oldest, so that the log's files empty in the order in
  // which they were written; but first one that is in the middle of an event. Null if none is
  // ready.
  LaneProgress* Oldest();

  // Reports the trouble, and leaves the lane alone for a moment.
  void Hold(LaneProgress& progress, Sequence at, const Status& cause);
  // Call it when the lane's cursor has moved. It ends any trouble that the cursor has passed.
  void OnMoved(LaneProgress& progress);
  // When a lane that is being held should be tried again.
  Instant NextRetry() const;

  // Dead letters since the last row, in any of the lanes.
  std::int64_t bad_in_a_row() const { return bad_in_a_row_.value_or(0); }
  void CountBad(LaneProgress& progress);
  void CountGood(LaneProgress& progress) { bad_in_a_row_ = progress.bad_in_a_row = 0; }

  // For each lane with a backlog, its first and last unacknowledged positions.
  std::vector<std::pair<RowId, Sequence>> Backlogs() const;

 private:
  void Restart(LaneProgress& progress, const storage::Cursor& cursor);
  void ForgetSent(LaneProgress& progress);

  const Context context_;

  const Assignment assignment_;
  std::map<LaneId, LaneProgress> lanes_;
  std::optional<std::int64_t> bad_in_a_row_;
  std::int64_t drops_seen_ = 0;
};

}  // namespace forebay::relay
