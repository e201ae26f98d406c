// Copies acked positions to the checkpoint store, asks it where hubs should start, and gives it to
// each Ownership in turn. Nothing else talks to the store, so nothing else can be held up by it.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/backoff.h"
#include "relay/checkpoint_store.h"
#include "relay/fleet/ownership.h"

namespace forebay::relay {

class Checkpointer {
 public:
  // With no `store`, the log is the only checkpoint. `wake` must bring about a Step, and wake
  // whoever has asked.
  Checkpointer(const Context& context, CheckpointStore* store, Duration interval,
               std::function<void()> wake, std::vector<Ownership*> shared_hubs = {});

  // For one thread; these wait for the store.
  Instant Step();
  // Writes the last checkpoints, and releases the leases.
  Status Finish();

  // For any thread; these do not wait. A new question replaces the source's last.
  bool has_store() const { return store_ != nullptr; }
  void Ask(const std::string& source, std::vector<StartProposal> proposals);
  std::optional<std::vector<Checkpoint>> TakeAnswer(const std::string& source);
  bool unreachable() const;

 private:
  Status Answer();
  Status Advance();
  // Returns when to do so again.
  Result<Instant> TendLeases();
  Result<Move> NextMove(const storage::Lane& lane, storage::Sequence through);

  const Context context_;
  CheckpointStore* const store_;
  const Duration interval_;
  const std::function<void()> wake_;
  const std::vector<Ownership*> shared_hubs_;

  Backoff backoff_;
  Instant due_;
  Instant retry_refused_at_;
  bool reached_ = false;  // since the last failure
  // What this run has written. A store that was added or restored meanwhile gets every lane once.
  std::map<storage::LaneId, storage::Sequence> written_;

  mutable std::mutex mutex_;  // guards the rest
  std::map<std::string, std::vector<StartProposal>> questions_;
  std::map<std::string, std::vector<Checkpoint>> answers_;
  bool unreachable_ = false;
};

}  // namespace forebay::relay
