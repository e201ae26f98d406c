// Reads the lanes that the scheduler chooses into batches of rows, and decides what becomes of an
// event that cannot be a row. For one thread.
#pragma once

#include <functional>
#include <string>

#include "config/config.h"
#include "relay/delivery/scheduler.h"
#include "relay/delivery/sink.h"

namespace forebay::relay {

class BatchBuilder {
 public:
  BatchBuilder(const Context& context, config::BadEvents bad_events, Scheduler& scheduler,
               RowEncoder& encoder)
      : context_(context), bad_events_(bad_events), scheduler_(scheduler), encoder_(encoder) {}

  // The next rows.
  Request Fill(Limits limits, BatchWriter& batch);
  // The next rows, taken only from what `earlier` covered.
  Request Refill(const Request& earlier, Limits limits, BatchWriter& batch);
  // The first row at or a little after `from` that is `wanted`, alone and out of turn.
  Request Single(RowId from, const std::function<bool(RowId)>& wanted, BatchWriter& batch);

  // The sink has been shown to refuse this row, so it is a bad event. If it then holds its lane, it
  // is
  // sent again after `holds_for`.
  void MarkRefused(RowId row, std::string reason, Duration holds_for);
  bool stops_at_bad_events() const { return bad_events_.action == config::OnBadEvent::kStop; }

 private:
  enum class Outcome {
    kTaken,
    kLaneHeld,   // other lanes may go on
    kBatchEnds,  // it is full, or has to wait
  };
  // The bad events of one block.
  struct Letters {
    std::vector<const storage::Event*> events;
    storage::SkipPage listing;
    SpaceManager::Reservation room;
  };

  Status Load(const storage::Lane& lane, Sequence after, storage::IndexEntry& entry);
  Outcome TakeBlock(LaneProgress& progress, Sequence through, Limits limits, BatchWriter& batch,
                    Request& request);
  Outcome TakeEvents(LaneProgress& progress, Sequence through, Limits limits, BatchWriter& batch,
                     Request& request);
  Status AddRow(const LaneProgress& progress, const storage::Event& event, BatchWriter& batch);
  Outcome OnBadEvent(LaneProgress& progress, const storage::Event& event, const Status& failure,
                     Letters& letters);
  storage::DeadLetterGroup Seal(const LaneProgress& progress, Letters& letters);

  const Context context_;
  const config::BadEvents bad_events_;
  Scheduler& scheduler_;
  RowEncoder& encoder_;
  storage::Block block_;
  LaneId block_lane_ = 0;
};

}  // namespace forebay::relay
