// An operator's commands to a simulated gateway. They run through the control code that ships, and
// tell the auditor which losses they allow.
#pragma once

#include "tests/simulation/gateway.h"

namespace forebay::simulation {

// With no `ids`, these take every dead letter.
Status RetryDeadLetters(Gateway& gateway, const std::vector<std::string>& ids = {});
Status DropDeadLetters(Gateway& gateway);
std::vector<std::string> DeadLetterIds(Gateway& gateway);

Status DropBacklog(Gateway& gateway, storage::LaneId lane, storage::Sequence through);
Status ResetPartition(Gateway& gateway, Input partition, storage::Sequence after);
// Imports `count` new events that another gateway's HTTP source numbered from `first`.
Status Import(Gateway& gateway, storage::Sequence first, std::int64_t count);
// Sends the lane's oldest kept block again, if it has one.
Status Replay(Gateway& gateway, const storage::Lane& lane);

}  // namespace forebay::simulation
