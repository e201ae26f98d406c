// What the loss records cover and add up to, so that nobody has to read them again. For one thread.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/log/records.h"
#include "storage/log/skips.h"

namespace forebay::relay {

struct LossTotals {
  std::int64_t records = 0;
  std::int64_t events = 0;           // that are known to be lost
  std::int64_t of_unknown_size = 0;  // their events are not in `events`
  std::int64_t carried_events = 0;   // they have a copy in an export, and count nowhere else
  std::optional<std::int64_t> last_at_us;
};

class LossIndex {
 public:
  void Add(const storage::Skip& loss);
  // A record that was added has been extended to `merged`.
  void Extend(const storage::Skip& before, const storage::Skip& merged);

  // The parts of `range` that no record of the lane has, in order.
  std::vector<storage::Range> Unrecorded(storage::LaneId lane, storage::Range range) const;
  // By the name that each source has now.
  std::map<std::string, LossTotals> Totals(const std::vector<storage::Rename>& renames) const;

 private:
  struct OfLane {
    std::vector<storage::Range> ranges;  // in order, and apart
    std::map<std::string, std::pair<storage::Origin, LossTotals>> by_source;
  };

  void Count(const storage::Skip& loss, std::int64_t sign);

  std::map<storage::LaneId, OfLane> lanes_;
};

}  // namespace forebay::relay
