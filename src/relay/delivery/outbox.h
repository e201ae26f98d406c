// One source's side of delivery: reads its lanes into batches of rows, and records in the log what
// has been acknowledged. It keeps no row; what must be sent again is read again. One thread only.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "relay/context.h"
#include "relay/delivery/sink.h"

namespace forebay::relay {

using storage::LaneId;
using storage::Sequence;

struct RowId {
  LaneId lane = 0;
  Sequence sequence = 0;
  auto operator<=>(const RowId&) const = default;
};

// The part of one block that a request covers: it ends at `through`.
struct Span {
  LaneId lane = 0;
  Sequence through = 0;
  std::string label;
  std::int64_t bad_in_a_row = 0;
  std::map<Sequence, std::string> bad;  // events that become dead letters, with the reasons
  bool damaged = false;                 // the block cannot be read, and gives no row
};

// What an ack of one batch will mean. With no rows there is nothing to send, and it may be settled
// as soon as all earlier requests are.
struct Request {
  std::vector<Span> spans;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  RowId last_row;
  bool out_of_turn = false;  // just `last_row`, sent ahead of its lane

  bool empty() const { return spans.empty() && rows == 0; }
};

struct Limits {
  std::int64_t rows = 0;
  std::int64_t bytes = 0;  // a batch's first row may exceed this
};

// One of a source's streams. A partition always has the same one, and so keeps its order.
struct Shard {
  std::int64_t index = 0;
  std::int64_t count = 1;

  bool Carries(const storage::Origin& origin) const;
};

class Outbox {
 public:
  Outbox(const Context& context, std::string source, config::BadEvents bad_events,
         RowEncoder& encoder, Shard shard);

  // Takes in what the log has committed since the last call.
  void Refresh();
  // The next rows, oldest block first, so that the log's files empty in the order written.
  Request Fill(Limits limits, RowBatch& batch);
  // The next rows, taken only from what `earlier` covered.
  Request Refill(const Request& earlier, Limits limits, RowBatch& batch);
  // The first row at or a little after `from` that is `wanted`, alone and out of turn.
  Request Single(RowId from, const std::function<bool(RowId)>& wanted, RowBatch& batch);

  // Records the ack of the oldest unsettled request. After a failure, Rewind.
  Status Settle(const Request& request);
  // Forgets all unsettled requests.
  void Rewind();
  // Gives up about so many bytes of the oldest events, on record. Nothing may be in flight.
  void DropOldest(std::int64_t bytes);
  // The same for one lane up to `through`, and returns the records.
  Result<std::vector<storage::Skip>> Drop(LaneId lane, Sequence through, const std::string& cause);

  // The sink has been shown to refuse this row: when its turn comes, it is a bad event.
  void Condemn(RowId row, std::string reason, Duration for_how_long);
  bool stops_at_bad_events() const { return bad_events_.action == config::OnBadEvent::kStop; }

  // For each lane with a backlog, its first and last unacknowledged positions.
  std::vector<std::pair<RowId, Sequence>> Backlogs() const;
  // When a lane that is being held should be tried again.
  Instant NextRetry() const;

 private:
  struct Cursor {
    storage::Lane lane;  // as committed, but with the progress settled here
    Sequence sent = 0;
    std::int64_t bad_in_a_row = 0;        // at `sent`
    std::optional<storage::Extent> next;  // the block that reaches past `sent`
    std::optional<Sequence> held_at;      // until this is passed, the lane is in trouble
    Instant retry_at;
    struct Verdict {
      std::string reason;
      Instant until;
    };
    std::map<Sequence, Verdict> condemned;
    SharedState::Ranges elsewhere;

    // Out of turn, or by another relay.
    bool Delivered(Sequence sequence) const;
  };
  enum class Outcome { kTaken, kBatchFull, kHeld };

  bool Ready(Cursor& cursor);
  Cursor* Oldest();
  Status Load(const storage::Lane& lane, const storage::Extent& extent);
  Outcome TakeBlock(Cursor& cursor, Sequence through, Limits limits, RowBatch& batch,
                    Request& request);
  Outcome TakeEvent(Cursor& cursor, const storage::Event& event, Limits limits, RowBatch& batch,
                    Span& span);
  Status WriteRow(Cursor& cursor, const storage::Event& event, RowBatch& batch);
  Outcome OnBadEvent(Cursor& cursor, Sequence sequence, const std::string& reason, Span& span);
  void Hold(Cursor& cursor, Sequence at, const Status& cause);
  Status SettleSpan(const Span& span);
  // Forgets what held the lane before its acked position.
  void OnPassed(Cursor& cursor);
  void ReportDeadLetters(const std::vector<storage::DeadLetter>& letters);

  const Context context_;
  const std::string source_;
  const config::BadEvents bad_events_;
  RowEncoder& encoder_;
  const Shard shard_;

  std::map<LaneId, Cursor> cursors_;
  std::optional<std::int64_t> bad_in_a_row_;  // across the source's lanes
  storage::Block block_;
  LaneId block_lane_ = 0;
  Instant next_report_;
  std::int64_t dead_letters_ = 0;
};

}  // namespace forebay::relay
