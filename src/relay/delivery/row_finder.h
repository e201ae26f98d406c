// Finds single rows in a backlog, which the search for a refused row sends out of turn.
// For one thread.
#pragma once

#include <functional>

#include "relay/delivery/event_opener.h"
#include "relay/delivery/reducer.h"
#include "relay/delivery/scheduler.h"

namespace forebay::relay {

class RowFinder {
 public:
  using Wanted = std::function<bool(RowId)>;

  // `reducer` may be null.
  RowFinder(const Context& context, Scheduler& scheduler, SharedReader& reader, RowEncoder& encoder,
            Reducer* reducer)
      : context_(context),
        scheduler_(scheduler),
        encoder_(encoder),
        reducer_(reducer),
        events_(scheduler.assignment(), reader, encoder) {}

  // The first row at or a little after `from` that is `wanted`, alone in `batch`; or else an empty
  // request. Events that it meets, and that have no row for this table, are passed out of turn.
  Request Find(RowId from, const Wanted& wanted, BatchWriter& batch);

 private:
  Request FindInLane(LaneProgress& progress, RowId from, const Wanted& wanted, BatchWriter& batch);
  Request FindInBlock(LaneProgress& progress, RowId from, const Wanted& wanted, BatchWriter& batch);
  bool TryToAdd(const LaneProgress& progress, RowId row, BatchWriter& batch);
  void PassRowless(LaneProgress& progress, storage::Range range, const EventOpener::Opened& event);

  const Context context_;
  Scheduler& scheduler_;
  RowEncoder& encoder_;
  Reducer* const reducer_;
  EventOpener events_;
};

}  // namespace forebay::relay
