#pragma once

#include "storage/log/log.h"

namespace forebay::relay {

// For a source whose events have no numbers of their own: its latest lane, opened if need be.
// A lane that has just been opened is as it will be once committed.
inline storage::Lane OwnLane(storage::Log& log, const storage::Origin& origin) {
  const std::vector<storage::Lane> lanes = log.Lanes(origin.source);
  for (auto lane = lanes.rbegin(); lane != lanes.rend(); ++lane) {
    if (!lane->resend && lane->origin == origin) return *lane;
  }
  return {.id = log.OpenLanes({{origin}}).front(), .origin = origin};
}

}  // namespace forebay::relay
