// Looks into a log that may be in use. What is deleted meanwhile is left out, and is no failure.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "storage/log/log.h"
#include "storage/log/skips.h"

namespace forebay::storage {

struct LaneBacklog {
  Lane lane;
  Backlog backlog;
  std::vector<std::int64_t> pending_by_cursor;  // events
};

// Costs a seek or two for each cursor.
Result<std::vector<LaneBacklog>> Backlogs(const Log& log);

// The position before the lane's first event that was received at `since_us` or later. Older events
// can follow that one, if the box has booted since with a clock that was behind.
Result<Sequence> SeekTime(const Log& log, const Lane& lane, std::int64_t since_us);

// Visits the blocks that reach into (after, through], with their times corrected, until `visit`
// returns false. A damaged block is passed on as it is stored, and a missing one has no bytes.
Status Walk(const Log& log, const Lane& lane, Sequence after, Sequence through,
            const std::function<bool(SealedBlock)>& visit);

// Reads all that is pending and the engine's own files, and reports each block that is damaged.
Status Verify(
    const Log& log, const std::function<Status(const Skip&)>& on_damage,
    const std::function<Status(int percent)>& on_progress = [](int) { return Ok(); });

}  // namespace forebay::storage
