// One relay's share of a hub: renews its leases, hands partitions over, and tells intake what to
// read. Leases only divide the work. Two other things keep the data safe: the hub disconnects a
// reader with an older epoch, and a checkpoint never moves over a gap.
#pragma once

#include "base/mutex.h"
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
  bool has_its_share = false;                   // otherwise more partitions are to come
};

struct SharedHub {
  storage::Origin origin;  // without a partition
  bool compacted = false;
  std::int64_t streams = 1;
  std::vector<std::string> consumers = {""};  // the source's own table, and its routes
};

class Ownership {
 public:
  // `relay` must differ between any two runs, on any box. `wake` must bring about a Step, and wake
  // intake.
  Ownership(const Context& context, const SharedHub& hub, const std::string& relay, Duration lease,
            std::function<void()> wake);

  // For the thread that has the store. Call Step again by the instant returned.
  Result<Instant> Step(CheckpointStore& store);
  void OnStoreFailure();
  // While this is so, checkpoints should follow acks at once.
  bool releasing() const { return !releases_.empty(); }
  // Releases everything, drained or not.
  Status ReleaseAll(CheckpointStore& store);
  Duration lease() const { return lease_; }
  // The lanes whose accepted checkpoints the store no longer had, at the last renewal.
  std::vector<storage::LaneId> TakeLanesAheadOfStore() {
    return std::exchange(ahead_of_store_, {});
  }

  // For any thread; these do not wait. Each of `partitions` must have a checkpoint in the store.
  void SetPartitions(std::vector<std::string> partitions);
  std::optional<Grants> TakeGrants();
  // All that was read of partitions outside these grants is staged.
  void OnApplied(std::int64_t version);
  void OnEvicted(const std::string& partition, std::int64_t epoch);
  // Begins to drain and release everything.
  void Leave();
  // After Leave: true while it holds a partition whose stream is able to deliver.
  bool handing_over() const;
  // True once it is known what others have delivered of this log's backlog.
  bool has_read_store() const;

 private:
  struct Release {
    std::int64_t version;  // the first grants without it
    Instant give_up_at;
  };
  // What other threads have told it.
  struct Inbox {
    std::vector<std::string> partitions;
    std::int64_t applied = 0;
    Epochs evicted;
    bool leaving = false;
  };

  Inbox ReadInbox() const;
  Status Renew(CheckpointStore& store, const Inbox& inbox, std::set<std::string> to_release);
  LeaseRequest RequestAt(Instant now, const Inbox& inbox);
  Status NoteDeliveredElsewhere(CheckpointStore& store, const HubRecords& records);
  // Returns the partitions that are ready to be released.
  std::set<std::string> AdvanceReleases(const Inbox& inbox);
  void BeginReleases(const Inbox& inbox);
  std::vector<storage::Lane> LanesOf(const std::string& partition) const;
  bool FullyCheckpointed(const std::string& partition) const;
  bool StreamWorks(const std::string& partition) const;
  void FindLanesAheadOfStore();
  bool CanDrain(const std::string& partition) const;
  void Publish();

  const Context context_;
  const storage::Origin hub_;
  const bool compacted_;
  const std::int64_t streams_;
  const std::vector<std::string> consumers_;
  const Member self_;
  const Duration lease_;
  const std::function<void()> wake_;
  Epochs inherited_;

  LeaseDecision decision_;
  std::vector<Checkpoint> checkpoints_;
  std::map<std::string, Release> releases_;
  std::set<std::string> held_before_leaving_;
  std::vector<storage::LaneId> ahead_of_store_;
  std::int64_t version_ = 0;
  std::size_t partitions_seen_ = 0;
  bool failed_ = false;
  std::optional<Instant> renewed_at_;
  std::optional<Instant> hub_down_since_;
  Instant renew_at_;
  Instant retry_claims_until_;
  Instant take_released_at_;
  Instant take_expired_at_;
  Instant next_release_at_;

  mutable Mutex mutex_;
  Inbox inbox_ ABSL_GUARDED_BY(mutex_);
  std::optional<Grants> grants_ ABSL_GUARDED_BY(mutex_);
  bool has_read_store_ ABSL_GUARDED_BY(mutex_) = false;
  Epochs held_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
