// Merges the small blocks of a trickle into large ones, once. An event that is compressed alone
// takes most of its size, and an index entry of its own that every compaction rewrites.
#pragma once

#include <map>

#include "storage/log/log.h"

namespace forebay::relay {

// For one thread, which must also be the only one that truncates or evicts.
class Repacker {
 public:
  // With `keeps_delivered`, it also repacks events that are delivered and not yet truncated.
  Repacker(storage::Log& log, bool keeps_delivered)
      : log_(log), keeps_delivered_(keeps_delivered) {}

  // Repacks about `max_bytes` of blocks at most. It only stages the new ones.
  Status Step(std::int64_t max_bytes);

 private:
  // Takes the bytes that it repacks off `allowance`.
  Status RepackLane(const storage::Lane& lane, storage::Sequence after, std::int64_t enough_bytes,
                    std::int64_t& allowance);

  storage::Log& log_;
  const bool keeps_delivered_;
  // Where each lane ended when its last blocks were too few to repack.
  std::map<storage::LaneId, storage::Sequence> too_few_at_;
};

}  // namespace forebay::relay
