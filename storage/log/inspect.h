// Looks into a log that may be in use. What is deleted meanwhile is left out, and is no failure.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "storage/log/log.h"

namespace forebay::storage {

struct LaneBacklog {
  Lane lane;
  Backlog backlog;
};

// Costs one seek a lane.
Result<std::vector<LaneBacklog>> Backlogs(const Log& log);

// The position after which the lane's blocks were received at `since_us` or later. It bisects, and
// so takes for granted that the clock did not go back.
Result<Sequence> SeekTime(const Log& log, const Lane& lane, std::int64_t since_us);

// Visits the blocks that reach into (after, through], until `visit` returns false. A block is as it
// is stored, and has no bytes if it is missing.
Status Walk(const Log& log, const Lane& lane, Sequence after, Sequence through,
            const std::function<bool(SealedBlock)>& visit);

// Reads all that is pending and every dead letter, and reports each that is damaged.
Status Verify(
    const Log& log, const std::function<Status(const Skip&)>& on_damage,
    const std::function<Status(int percent)>& on_progress = [](int) { return Ok(); });

}  // namespace forebay::storage
