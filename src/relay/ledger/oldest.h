// Chooses the oldest blocks of several lanes, for eviction.
#pragma once

#include <vector>

#include "storage/log/log_reader.h"

namespace forebay::relay {

// Whole blocks of one lane, which cover (after, last].
struct BlockRun {
  storage::Lane lane;
  storage::Sequence after = storage::kBeforeFirst;
  storage::Sequence last = after;
  storage::IndexEntry first;  // of its first block
  std::int64_t bytes = 0;     // what deleting them frees
};

// Extends the runs, which must be empty, one oldest block at a time, until they take `bytes` or the
// lanes end. A run that begins past its lane's acked position begins with the next whole block.
// Returns the runs that free anything.
Result<std::vector<BlockRun>> ChooseOldest(const storage::LogReader& reader,
                                           std::vector<BlockRun> runs, std::int64_t bytes);

}  // namespace forebay::relay
