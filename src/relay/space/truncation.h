// Deletes the blocks that every cursor has passed, except those that `keep_delivered` keeps.
#pragma once

#include "storage/log/log.h"

namespace forebay::relay {

struct Retention {
  std::int64_t keep_us = 0;
  std::int64_t now_us = 0;
  bool short_of_space = false;  // the older half of what is kept goes, whatever its age
};

// It only stages the deletes, and their room returns with the next compaction. For one thread.
void Truncate(storage::Log& log, const Retention& retention);

// True if some lane keeps delivered events; with `expired_only`, past their time.
bool KeepsDelivered(const std::vector<storage::Lane>& lanes, const Retention& retention,
                    bool expired_only);

}  // namespace forebay::relay
