// An operator's move of a hub partition to another position.
#pragma once

#include <cstdint>
#include <vector>

#include "storage/log/log.h"

namespace forebay::relay {

// The cause in the loss record of a hub that was re-created before it had been read to its end.
inline const std::string kRecreatedCause =
    "the hub was re-created; these and any later ones of the old hub, if it had any, were not read";

// The lanes that have read the latest generation of `origin`'s partition, oldest first.
std::vector<storage::Lane> CurrentLanes(const storage::Log& log, const storage::Origin& origin);
// Azure's names ignore case.
bool SameScope(const storage::Origin& a, const storage::Origin& b);

// Stages a lane that reads after `to.start`. Its generation's created_at_ms is the hub's present
// one, or 0 if that is not known. Returns the losses: what the move passes that was never read.
Result<std::vector<storage::Skip>> ResetPartition(storage::Log& log, const storage::NewLane& to,
                                                  std::int64_t now_us);

}  // namespace forebay::relay
