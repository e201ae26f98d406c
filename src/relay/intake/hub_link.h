// What hub intake needs of a connection to a partitioned, replayable source.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "storage/log/lane.h"

namespace forebay::relay {

struct PartitionFacts {
  std::string id;
  storage::Sequence begin = storage::kBeforeFirst;  // the oldest event kept, unless `empty`
  storage::Sequence last = storage::kBeforeFirst;
  bool empty = true;
  // If a time was asked for: the position to read after in order to get all that came since.
  std::optional<storage::Sequence> before_time;

  // The position to read after in order to get all that is kept.
  storage::Sequence before_oldest() const { return empty ? last : begin - 1; }
};

// Asks where a time lies in each partition that is described. That reads one event of each.
struct TimeSearch {
  std::int64_t at_ms = 0;
  // By partition, the epoch of a reader that would otherwise keep the search out. It is evicted.
  std::map<std::string, std::int64_t> epochs;
  std::optional<std::int64_t> otherwise;      // for the other partitions
  std::optional<std::set<std::string>> only;  // these partitions
};

struct HubFacts {
  std::int64_t created_at_ms = 0;
  std::set<std::string> ids;  // of all its partitions
  // Each partition that was asked about, and that the hub has, is in one of these.
  std::vector<PartitionFacts> partitions;
  std::map<std::string, Status> failures;
  bool replicated = false;  // it can fail over to a copy that lacks its newest events
};

// No call waits, and none calls back before it returns. Results arrive through HubIntake's On...
// methods; a failure to describe the hub itself ends the connection.
class HubLink {
 public:
  virtual ~HubLink() = default;
  // Describes the hub, and then these partitions.
  virtual void Describe(const std::vector<std::string>& partitions) = 0;
  // An epoch evicts the readers that have none or no higher one, and keeps out those below it.
  virtual void Attach(const std::string& partition, storage::Sequence after,
                      std::optional<std::int64_t> epoch) = 0;
  // No further callback arrives for this link.
  virtual void Detach(const std::string& partition) = 0;
  // Lets the hub send so many more events.
  virtual void Grant(const std::string& partition, std::int64_t events) = 0;
};

}  // namespace forebay::relay
