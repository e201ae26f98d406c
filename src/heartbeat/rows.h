// Turns a status report into rows of the heartbeat table, which fleet.sql defines. Zerobus refuses
// a row with a field that the table lacks, so a new field would stop the heartbeats of every fleet.
#pragma once

#include <set>

#include "admin/report.h"
#include "heartbeat/unsent.h"
#include "relay/context.h"

namespace forebay::heartbeat {

struct Rows {
  Beat summary;  // as it is kept through an outage
  // The same rows with the positions and losses that the table does not have yet.
  std::vector<std::string> detailed;
  std::vector<std::uint64_t> details;  // a digest of each of those
};

// For one thread.
class RowMaker {
 public:
  RowMaker(const relay::Context& context, Duration interval)
      : context_(context), interval_(interval) {}

  Rows Make(const admin::Report& report);
  // The table has these, so later rows leave them out.
  void OnAcked(const std::vector<std::uint64_t>& details) {
    acked_.insert(details.begin(), details.end());
  }

 private:
  const relay::Context context_;
  const Duration interval_;
  std::set<std::uint64_t> acked_;
};

}  // namespace forebay::heartbeat
