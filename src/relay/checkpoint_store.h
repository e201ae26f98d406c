// Where positions and leases are kept, away from the box.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"
#include "relay/event_label.h"
#include "storage/log/skips.h"

namespace forebay::relay {

struct Checkpoint {
  std::string partition;
  storage::Generation generation;
  storage::Sequence sequence = storage::kBeforeFirst;
  // Each event after this, up to `sequence`, was acknowledged or is among the store's skips.
  storage::Sequence vouches_after = storage::kLastPossible;
  // As in Lane::Reading.
  std::uint64_t fingerprint = 0;
  std::optional<std::int64_t> start_at_ms;
};

// Where a partition should start if the store has no checkpoint for it.
struct StartProposal {
  storage::Origin origin;
  storage::Sequence if_hub_is_new = storage::kBeforeFirst;  // no partition of it has a checkpoint
  storage::Sequence otherwise = storage::kBeforeFirst;
  // If the hub is new and this partition could not be described, as in Lane::Reading.
  std::optional<std::int64_t> start_at_ms;
};

// A lane that began after `start` has been delivered as far as `through`. The store has been given
// every skip that the lane has passed since `skips_after`.
struct Move {
  storage::Origin origin;
  storage::Sequence start = storage::kBeforeFirst;
  storage::Sequence through = storage::kBeforeFirst;
  EventLabel label;
  storage::Sequence skips_after = storage::kBeforeFirst;
};

struct Update {
  std::int64_t writes_so_far = 0;    // as an earlier UpdateResult gave it
  std::vector<storage::Skip> skips;  // any may have been written before, in whole or in part
  std::vector<Move> moves;
};

// How far a log that this gateway had before had come in a source that cannot be read again.
struct EarlierLog {
  std::string id;
  storage::Origin origin;  // without the source's name; its scope has three parts, in lower case
  storage::Sequence delivered_through = storage::kBeforeFirst;
  std::int64_t at_us = 0;
};

struct UpdateResult {
  // The store has lost earlier writes, as after a restore. Nothing was written.
  bool rolled_back = false;
  std::int64_t writes = 0;               // of this log, with this one
  std::vector<bool> applied;             // for each move; false if a gap kept it from applying
  std::vector<EarlierLog> earlier_logs;  // that this one has replaced; given once in each run
};

struct Lease {
  std::string partition;
  std::string owner;  // empty once it is released
  std::int64_t epoch = 0;
  Duration left{};  // by the store's clock; not positive once it has expired
};

// A running relay that wants its share of a hub.
struct Member {
  std::string relay;  // differs between any two runs
  std::string store_id;
};

// What the store has on one hub and consumer group.
struct HubRecords {
  std::int64_t now_ms = 0;
  std::vector<Member> members;  // those that have not expired
  std::vector<Lease> leases;
  std::vector<Checkpoint> checkpoints;
};

struct LeaseChanges {
  std::vector<Lease> leases;     // each is written, to last for its `left`
  std::optional<Member> member;  // likewise, for `member_for`
  Duration member_for{};
  std::vector<std::string> departed;  // members to remove
};

// Used from one thread. Each call is one transaction and returns within a bounded time. A call
// that fails may have taken effect.
class CheckpointStore {
 public:
  virtual ~CheckpointStore() = default;

  // Stores the proposals for one hub where it has nothing, and returns all its checkpoints.
  virtual Result<std::vector<Checkpoint>> Adopt(const std::vector<StartProposal>& proposals) = 0;

  // Stores the skips, and applies the moves in order. A checkpoint only goes forward: to a newer
  // generation, or over a range that joins up with it.
  virtual Result<UpdateResult> Write(const Update& update) = 0;

  // Writes what `decide` makes of the hub's records, with no other relay doing so meanwhile.
  // `decide` may be called more than once, and then its last answer counts.
  virtual Status UpdateLeases(const storage::Origin& hub,
                              const std::function<LeaseChanges(const HubRecords&)>& decide) = 0;

  // The first `limit` skips, of any relay, that reach into `range`.
  virtual Result<std::vector<storage::Range>> Skipped(const storage::Origin& origin,
                                                      storage::Range range, std::size_t limit) = 0;
};

}  // namespace forebay::relay
