// Turns a status report into rows of the heartbeat table, which fleet.sql defines. Zerobus refuses
// a row with a field that the table lacks, so every new column must be named in ColumnsLackedBy.
#pragma once

#include <set>

#include "admin/report.h"
#include "config/config.h"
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
  RowMaker(const relay::Context& context, const config::Gateway& gateway)
      : context_(context), gateway_(gateway) {}

  Rows Make(const admin::Report& report);
  // The table has these, so later rows leave them out.
  void OnAcked(const std::vector<std::uint64_t>& details) {
    acked_.insert(details.begin(), details.end());
  }

 private:
  const relay::Context context_;
  const config::Gateway gateway_;
  std::set<std::uint64_t> acked_;
};

// Of the columns that the table of an earlier release does not have: those that `table` lacks.
std::vector<std::string> ColumnsLackedBy(const std::vector<config::Column>& table);
std::string WithoutColumns(const std::string& row, const std::vector<std::string>& columns);

}  // namespace forebay::heartbeat
