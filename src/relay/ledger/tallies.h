// Each cursor of an intake lane tallies the events that its table has acknowledged, and the fleet's
// views compare that tally with the rows in the table. A retry, a refetch, a replay or an import
// adds rows under the same sequence numbers, and each of those rows could hide a missing one. So
// they are added to the tally, or else the tally is marked as inexact.
#pragma once

#include <string>

#include "storage/log/log.h"

namespace forebay::relay {

// Events that a consumer has delivered from a lane that is not an intake lane.
struct SentAgain {
  storage::Lane lane;
  std::string consumer;
  storage::Range range;
  std::int64_t delivered = 0;
  bool had_no_row = false;  // it is certain that none of them had a row before
};

// Returns nothing for an intake lane, or if no event was delivered. It may read the lane's block.
std::optional<SentAgain> FindSentAgain(const storage::Log& log, storage::LaneId lane,
                                       const std::string& consumer, storage::Range range,
                                       const storage::Outcomes& outcomes);
void AddToTallies(storage::Change& change, const SentAgain& sent);

// False if the lane's tables may have rows that its tallies do not count.
bool TalliesAreExact(const storage::Log& log, storage::LaneId lane);

}  // namespace forebay::relay
