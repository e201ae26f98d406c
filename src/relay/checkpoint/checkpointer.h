// Copies acked positions and skips to the checkpoint store, asks it where hubs should start, and
// runs each Ownership's lease renewals. No other part uses the store, so a slow store delays no
// other part.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/backoff.h"
#include "base/mutex.h"
#include "relay/checkpoint_store.h"
#include "relay/fleet/ownership.h"
#include "relay/ledger/ledger.h"

namespace forebay::relay {

class Checkpointer {
 public:
  using SharedHubs = std::vector<std::shared_ptr<Ownership>>;

  // With no `store`, the log is the only checkpoint. `wake` must bring about a Step, and wake
  // whoever has asked.
  Checkpointer(const Context& context, CheckpointStore* store, Duration interval,
               std::function<void()> wake, SharedHubs shared_hubs = {});

  // For one thread; these wait for the store.
  Instant Step();
  // Writes the last checkpoints, and releases the leases.
  Status Finish();
  // Before the first Step. It needs them only to name the losses of an earlier log.
  void SetSources(std::vector<storage::Origin> sources) { sources_ = std::move(sources); }
  // After a reload.
  void SetSharedHubs(SharedHubs shared_hubs);

  // For any thread; these do not wait. A new question replaces the source's last.
  bool has_store() const { return store_ != nullptr; }
  void Ask(const std::string& source, std::vector<StartProposal> proposals);
  std::optional<std::vector<Checkpoint>> TakeAnswer(const std::string& source);
  // The source has stopped, so what it has asked gets no answer.
  void Forget(const std::string& source);
  bool unreachable() const;

 private:
  Status AnswerQuestions();
  // Returns when to do so again.
  Result<Instant> RenewLeases();
  Status WriteCheckpoints();
  // Returns the lane of each move that it adds.
  std::vector<storage::Lane> AddMoves(std::vector<storage::Lane> lanes, Update& update);
  void OnWritten(const std::vector<storage::Lane>& lanes, const Update& update,
                 const std::vector<bool>& applied);
  void OnRolledBack();

  const Context context_;
  CheckpointStore* const store_;
  const Duration interval_;
  const std::function<void()> wake_;
  SharedHubs shared_hubs_;
  std::vector<storage::Origin> sources_;

  Backoff backoff_;
  Instant due_;
  Instant retry_refused_at_;
  Instant verify_at_;
  bool connected_ = false;  // a write has succeeded since the last failure
  // What this run has written. Each run writes every lane once.
  struct Written {
    storage::Sequence through = storage::kBeforeFirst;
    bool refused = false;
  };
  std::map<storage::LaneId, Written> written_;
  std::int64_t store_writes_;  // the store's count of this log's writes, as last seen

  mutable Mutex mutex_;
  std::map<std::string, std::vector<StartProposal>> questions_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::vector<Checkpoint>> answers_ ABSL_GUARDED_BY(mutex_);
  std::string answering_ ABSL_GUARDED_BY(mutex_);  // the source whose question the store has
  bool unreachable_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace forebay::relay
