// One relay's share of a hub: renews its leases, hands partitions over, and tells intake what to
// read. Leases only say who should read. The hub's epochs do the fencing, and the rule that a
// checkpoint moves only over a range that joins up with it does the rest.
#pragma once

#include <mutex>

#include "config/config.h"
#include "relay/context.h"
#include "relay/fleet/balance.h"

namespace forebay::relay {

struct Grant {
  std::int64_t epoch = 0;
  Checkpoint checkpoint;
};

// All that intake should read from now on.
struct Grants {
  std::int64_t version = 0;
  std::map<std::string, Grant> partitions;
  // Those that it has a lease for, or had when it began to leave. The others are another relay's.
  std::set<std::string> held;
  std::vector<std::string> without_checkpoint;  // the store has lost theirs
};

class Ownership {
 public:
  // `relay` must differ between any two runs, on any box. `wake` must bring about a Step, and wake
  // intake.
  Ownership(const Context& context, const std::string& source, const config::EventHubs& options,
            const std::string& relay, Duration lease, std::function<void()> wake);

  // For the thread that has the store. Call Step again by the instant returned.
  Result<Instant> Step(CheckpointStore& store);
  void OnStoreFailure();
  // While this is so, checkpoints should follow acks at once.
  bool yielding() const { return !yields_.empty(); }
  // Releases everything, drained or not.
  Status Quit(CheckpointStore& store);
  Duration lease() const { return lease_; }

  // For any thread; these do not wait. Each of `partitions` must have a checkpoint in the store.
  void SetPartitions(std::vector<std::string> partitions);
  std::optional<Grants> TakeGrants();
  // All that was read of partitions outside these grants is staged.
  void OnApplied(std::int64_t version);
  void OnEvicted(const std::string& partition, std::int64_t epoch);
  // Begins to drain and release everything.
  void Leave();
  bool handing_over() const;
  // True once it is known what others have delivered of this log's backlog.
  bool has_looked() const;

 private:
  struct Yield {
    std::int64_t version;  // the first grants without it
    Instant give_up_at;
  };
  // What other threads have said.
  struct News {
    std::vector<std::string> partitions;
    std::int64_t applied = 0;
    Epochs evicted;
    bool leaving = false;
  };

  Status Look(CheckpointStore& store, const News& news, std::set<std::string> to_release);
  Standing StandingAt(Instant now, const News& news);
  Status NoteDeliveredElsewhere(CheckpointStore& store, const HubRecords& records);
  // Returns the partitions that are ready to be released.
  std::set<std::string> TendYields(const News& news);
  void BeginYields(const News& news);
  std::vector<storage::Lane> LanesOf(const std::string& partition) const;
  bool Settled(const std::string& partition) const;
  bool CanDrain(const std::string& partition) const;
  void Publish();

  const Context context_;
  const storage::Origin hub_;
  const bool compacted_;
  const Member self_;
  const Duration lease_;
  const std::function<void()> wake_;
  Epochs inherited_;

  Balance balance_;
  std::vector<Checkpoint> checkpoints_;
  std::map<std::string, Yield> yields_;
  std::set<std::string> held_before_leaving_;
  std::int64_t version_ = 0;
  std::size_t partitions_seen_ = 0;
  bool failed_ = false;
  std::optional<Instant> renewed_at_;
  Instant look_at_;
  Instant eager_until_;
  Instant take_released_at_;
  Instant take_expired_at_;
  Instant yield_at_;

  mutable std::mutex mutex_;  // guards the rest
  News news_;
  std::optional<Grants> grants_;
  bool has_looked_ = false;
  bool holds_any_ = false;
};

}  // namespace forebay::relay
