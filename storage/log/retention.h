// Decides how far a lane may be truncated, when delivered events are to be kept for a while.
#pragma once

#include "storage/log/lane.h"

namespace forebay::storage {

// A mark of this time has always expired.
constexpr std::int64_t kLongAgo = std::numeric_limits<std::int64_t>::min() / 2;

struct Retention {
  std::int64_t keep_us = 0;
  std::int64_t now_us = 0;
  bool short_of_space = false;  // the older half of what is kept goes, whatever its age
};

// Notes in `lane.kept` that all up to `acked` is delivered by now, forgets the marks that are too
// old, and returns the position to truncate to.
Sequence Retain(Lane& lane, Sequence acked, const Retention& retention);

// True if time alone has made something of the lane due for truncation.
bool Expired(const Lane& lane, const Retention& retention);

}  // namespace forebay::storage
