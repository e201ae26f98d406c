// Knows how far one stream has sent each of its lanes, and chooses which to send from next.
// For one thread.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "relay/context.h"
#include "relay/delivery/request.h"

namespace forebay::relay {

// A position from which a lane is being sent, in order.
struct Head {
  bool ahead = false;  // it has skipped a backlog, so its acks do not move the cursor
  Place settled;
  Place sent;
  std::int64_t bad_in_a_row = 0;            // at `sent`
  bool sent_has_row = false;                // of the event that `sent` is inside, one row has gone
  bool settled_has_row = false;             // the same at `settled`
  std::optional<storage::IndexEntry> next;  // the block that reaches past `sent`
  std::optional<Sequence> held_at;          // until this is passed, the head is in trouble
  Instant retry_at;                         // of a head that is held

  // The bad records of an event that is not settled. They go into its one dead letter.
  struct BadRecords {
    std::vector<bool> missing;
    std::int64_t first = 0;
    std::string reason;  // of the first
  };
  std::map<Sequence, BadRecords> bad;
};

// One lane, as a stream sees it.
struct LaneProgress {
  storage::Lane lane;      // as committed
  storage::Cursor cursor;  // as settled, which may be ahead of that
  Head at_cursor;
  SharedState::Ranges delivered_elsewhere;

  // Under fresh_first. `at_cursor` stays behind the fresh head, and takes over when it catches up.
  std::optional<Head> fresh;
  // What fresh heads have sent on this stream. Acks come in order, so `at_cursor` may pass it.
  std::vector<storage::Range> sent_ahead;
  storage::LaneId fresh_letter_lane = storage::Cursor::kNeedsAnId;
  std::deque<std::pair<Instant, Sequence>> recent_ends;  // the durable position at each time
  bool leads_with_fresh_events = false;

  // Rows that the sink has been shown to refuse. If one holds its lane, the finding expires after a
  // while, since the table may be fixed.
  struct Refusal {
    std::string reason;
    Duration holds_for{};
    Instant until = kNever;
  };
  std::map<RowId, Refusal> refused;
  // Rows that were acknowledged apart from the rest of their event or request.
  std::set<RowId> rows_ahead;
  bool has_skipped_in_replay = false;  // and has said so

  // Under a window, how far its rows are known. The horizon is the same, or else the end of a block
  // after that which could not be read.
  Place planned = {storage::kLastPossible};
  Place horizon = {storage::kLastPossible};

  Head& leading_head() { return fresh ? *fresh : at_cursor; }
  // How far `head` may send.
  Place EndFor(const Head& head) const {
    return std::min(horizon, {fresh && !head.ahead ? fresh->sent.through : lane.durable.sequence});
  }
  // True if the event was sent out of turn, or by another relay.
  bool Delivered(Sequence sequence) const {
    return cursor.IsAhead(sequence) || storage::Contains(sent_ahead, sequence) ||
           storage::Contains(delivered_elsewhere, sequence);
  }
  // Null unless the row counts as refused now.
  const Refusal* RefusalOf(RowId row, const Clock& clock) const {
    const auto found = refused.find(row);
    return found != refused.end() && clock.Now() < found->second.until ? &found->second : nullptr;
  }
  // All that was sent out of turn, in order.
  std::vector<storage::Range> RangesAhead() const;
};

class Scheduler {
 public:
  struct Choice {
    LaneProgress* progress = nullptr;  // null if nothing is ready
    Head* head = nullptr;
  };

  Scheduler(const Context& context, Assignment assignment)
      : context_(context), assignment_(std::move(assignment)) {}

  const Assignment& assignment() const { return assignment_; }
  const std::string& consumer() const { return assignment_.consumer; }

  // Takes in what the log has committed since the last call. Under fresh_first, call it after every
  // commit, since it is how the scheduler learns the age of events.
  void Refresh();
  // Catches up with drops. True if one has taken events that are in flight: then Rewind.
  bool FollowDrops();
  // Forgets all that was sent and not settled.
  void Rewind();
  // Under fresh_first: if more than `tolerated` unsent events are no longer fresh, leaves them to
  // drain later, and goes on with the fresh ones.
  void SkipToFresh(std::int64_t tolerated);

  // Null if this stream does not have the lane, or no longer.
  LaneProgress* Find(LaneId lane);
  std::map<LaneId, LaneProgress>& lanes() { return lanes_; }
  // True if the head has more to send and is not being held. Its `next` is then set.
  bool Ready(LaneProgress& progress, Head& head);
  // Fresh events go first, then an event that is partly sent, and then the oldest block, so that
  // the log's files empty in the order in which they were written.
  Choice Next();
  // About how many events are not sent and not being held. It reads no disk.
  std::int64_t Unsent() const;
  // True if some of them are from a replay, a retry or an import.
  bool HasUnsentCopies() const;
  // A running total of the events that have come into its lanes, before compression.
  std::int64_t received_bytes() const { return received_bytes_; }

  // Leaves the head alone for a moment. Only the cursor's head reports the trouble: it meets the
  // same event later.
  void Hold(const LaneProgress& progress, Head& head, Sequence at, const Status& cause);
  // Call it when a head's settled place has moved. It ends any trouble that the head has passed.
  void OnMoved(LaneProgress& progress, Head& head);
  // When a head that is being held should be tried again.
  Instant NextRetry() const;

  // Dead letters since the last row, in any of the lanes.
  std::int64_t bad_in_a_row() const { return bad_in_a_row_.value_or(0); }
  void CountBad(Head& head);
  void CountGood(Head& head) { bad_in_a_row_ = head.bad_in_a_row = 0; }

  // For each lane with a backlog, its first and last unacknowledged positions.
  std::vector<std::pair<RowId, Sequence>> Backlogs() const;

 private:
  void TakeLanes();
  void NoteEnd(LaneProgress& progress) const;
  // The last event that is no longer fresh.
  Sequence StaleThrough(const LaneProgress& progress) const;
  void Restart(LaneProgress& progress, const storage::Cursor& cursor);
  void ForgetSent(LaneProgress& progress, Head& head);
  bool IsHeld(const Head& head) const;

  const Context context_;

  const Assignment assignment_;
  std::map<LaneId, LaneProgress> lanes_;
  std::optional<std::uint64_t> appends_seen_;
  Instant take_lanes_at_;
  std::optional<std::int64_t> bad_in_a_row_;
  std::int64_t received_bytes_ = 0;
  std::int64_t drops_seen_ = 0;
  bool on_new_stream_ = true;
};

}  // namespace forebay::relay
