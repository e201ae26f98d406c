// Where positions are kept away from the box.
#pragma once

#include <string>
#include <vector>

#include "storage/lane.h"
#include "storage/status.h"

namespace forebay::relay {

struct Checkpoint {
  std::string partition;
  storage::Generation generation;
  storage::Sequence sequence = storage::kBeforeFirst;
};

// Where a partition should start if the store has no checkpoint for it.
struct StartProposal {
  storage::Origin origin;
  storage::Sequence if_hub_is_new = storage::kBeforeFirst;  // no partition of it has a checkpoint
  storage::Sequence otherwise = storage::kBeforeFirst;
};

// A lane that began after `start` has been delivered as far as `through`, but for `skips`.
struct Move {
  storage::Origin origin;
  storage::Sequence start = storage::kBeforeFirst;
  storage::Sequence through = storage::kBeforeFirst;
  std::string label;
  std::vector<storage::Skip> skips;
};

// Used from one thread. Each call is one transaction and returns within a bounded time.
class CheckpointStore {
 public:
  virtual ~CheckpointStore() = default;

  // Stores the proposals for one hub where it has nothing, and returns all its checkpoints.
  virtual Result<std::vector<Checkpoint>> Adopt(const std::vector<StartProposal>& proposals) = 0;

  // Applies the moves in order. A checkpoint only goes forward: to a newer generation, or over a
  // range that joins up with it. For each move, returns false if a gap kept it from applying.
  virtual Result<std::vector<bool>> Advance(const std::vector<Move>& moves) = 0;
};

}  // namespace forebay::relay
