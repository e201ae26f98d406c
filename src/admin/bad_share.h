// Notices when most of the events for one of a source's tables become dead letters.
#pragma once

#include <deque>

#include "admin/report.h"

namespace forebay::admin {

// For one thread.
class BadShare {
 public:
  // Takes in what has happened since the last call, and fills in each source's `mostly_bad`. The
  // report must have its lanes and dead letters.
  void AddTo(Report& report, Instant now);

 private:
  // What became of some events.
  struct Count {
    Instant at;
    std::int64_t good = 0;
    std::int64_t bad = 0;
  };
  struct Table {
    bool seen = false;
    std::map<storage::LaneId, storage::Outcomes> last_seen;
    std::deque<Count> recent;  // oldest first
  };

  // Returns the sum of `table.recent`, after it has brought that up to date.
  static Count Update(Table& table, const SourceReport& source, const std::string& route,
                      Instant now);

  std::map<std::pair<std::string, std::string>, Table> tables_;  // by source and route
};

}  // namespace forebay::admin
