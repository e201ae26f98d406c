// Records in the ledger what an ack means, and tells the operator of dead letters and losses.
// For one thread.
#pragma once

#include <string>

#include "config/config.h"
#include "relay/delivery/reducer.h"
#include "relay/delivery/scheduler.h"

namespace forebay::relay {

class Settler {
 public:
  Settler(const Context& context, const config::Source& source, Scheduler& scheduler,
          Reducer* reducer)
      : context_(context),
        destination_(source.full_name()),
        replayable_kind_(source.replayable ? source.rows.kind : ""),
        scheduler_(scheduler),
        reducer_(reducer) {}

  // `request` must be the oldest that is not settled. After a failure, rewind the scheduler.
  Status Settle(Request& request);
  // The stream has ended with only the first `count` rows of `request` acknowledged. They are not
  // sent again, unless the relay restarts first.
  void SettleFirstRows(const Request& request, std::int64_t count);

 private:
  Status Settle(Passage passage);
  void KeepRowsOfUnfinishedEvents(const Request& request);
  void SettleAhead(LaneProgress& progress, Passage passage);
  void ReportDeadLetters(const storage::Skip& first, std::int64_t count);

  const Context context_;
  const std::string destination_;
  const std::string replayable_kind_;
  Scheduler& scheduler_;
  Reducer* const reducer_;  // may be null
  Instant next_report_;
  std::int64_t dead_letters_ = 0;
};

}  // namespace forebay::relay
