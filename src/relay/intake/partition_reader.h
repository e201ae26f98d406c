// Reads one hub partition into one lane: attaches, paces the hub, fills blocks, and decides about
// gaps. It may discard what it has not staged, since the hub can send that again. For one thread.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "base/backoff.h"
#include "relay/context.h"
#include "relay/intake/credit_window.h"
#include "relay/intake/hub_link.h"
#include "relay/intake/options.h"
#include "relay/space/space_manager.h"
#include "storage/log/block.h"

namespace forebay::relay {

// A connection or link that has failed counts as working again once it has carried an event, or has
// lasted this long.
constexpr Duration kSettlesIn = 5s;

// What HubIntake keeps for all of its partitions.
struct HubState {
  Context context;
  HubOptions options;
  HubLink* link = nullptr;  // null while disconnected
  // To explain a gap, a reader needs a description of the hub that was requested after it saw the
  // gap. This counter tells it which descriptions those are.
  std::int64_t describes_begun = 0;
  std::int64_t partitions = 1;
  std::int64_t events_taken = 0;
  // Blocks that are not full end together, so that one sync covers all partitions.
  Instant seal_at;
  storage::LaneId seal_at_set_by = 0;
  // By partition, where they are leased; otherwise empty.
  std::map<std::string, std::int64_t> epochs;
  bool leases_confirmed = false;  // by the store, in this run
  bool replicated = false;
};

class PartitionReader {
 public:
  // Reads on from the lane's durable position. For a refetch lane, it stops at the end of the
  // damaged range.
  PartitionReader(HubState& hub, const storage::Lane& lane);

  storage::LaneId lane() const { return lane_; }
  bool done() const { return staged_ >= through_; }
  // True once it has staged all that the partition held when it was first described.
  bool caught_up() const { return first_end_ && staged_ >= *first_end_; }
  // True once another reader has taken the leased partition. This reader has then stopped for good.
  bool evicted() const { return evicted_; }
  const Part& part() const { return part_; }
  // Set while the reader needs to know where this time lies in its partition, to start there.
  std::optional<std::int64_t> start_at_ms() const { return start_at_ms_; }
  // The last sequence number taken in.
  storage::Sequence position() const { return block_.last(); }
  // True if it waits for a description of its partition, or of the hub alone.
  bool WantsFacts() const;
  bool WantsHubFacts() const { return !held_.empty(); }

  // These take the answer to the latest Describe. `described` is null if the hub has no such
  // partition.
  void OnFacts(std::int64_t created_at_ms, const PartitionFacts* described);
  void OnHubFacts(std::int64_t created_at_ms);
  void OnDescribeFailed(const Status& cause);
  // For a new reader. If these older facts show nothing amiss, it attaches without asking again.
  void OnEarlierFacts(std::int64_t created_at_ms, const PartitionFacts& facts);
  void OnAttached();
  void OnEvent(storage::Sequence sequence, std::string_view bytes);
  // Part of a large event has come.
  void OnProgress() { heard_at_ = kNever; }
  void OnDetached(const Status& cause);
  void OnDisconnected();

  // Call it again by the instant returned, after any On... call, and when `room` may have changed.
  Instant Step(Room room);
  // Stages its events and detaches from the partition.
  void Close();
  // Records the loss of all that is still to be fetched again.
  void GiveUp(storage::SkipCause cause);

 private:
  // An event that came after a hole or an attach. It is held until a new description of the hub
  // shows why the hole is there, and that the hub has not been re-created.
  struct Held {
    storage::Sequence sequence;
    std::string bytes;
    std::int64_t describes_begun;
  };

  void Take(storage::Sequence sequence, std::string_view bytes);
  // Of the event at the position; 0 if that is not known.
  std::uint64_t LastFingerprint() const;
  // True if this is the event that the attachment asked for again, and it is unchanged.
  bool IsLastEventAgain(storage::Sequence sequence, std::string_view bytes) const;
  void OnLastEventChanged();
  void Attach();
  bool refetching() const { return through_ != storage::kLastPossible; }
  void Seal(const std::optional<storage::Skip>& loss = std::nullopt);
  void PassThrough(storage::Sequence through, std::optional<storage::SkipCause> lost_because);
  void CountHole(std::int64_t numbers);
  // True if events may have been lost between the position and this one.
  bool MayFollowLoss(storage::Sequence sequence) const;
  void NoteEnd(storage::Sequence last);
  // `facts` is null if only the hub was described.
  void ResolveHeld(const PartitionFacts* facts);
  void TakePastHole(storage::Sequence sequence, std::string_view bytes);
  void LookForOldest();
  void OnOldest(storage::Sequence oldest);
  void ReportWorking();
  void OnExpired(storage::Sequence through);
  void OnRecreated(std::int64_t created_at_ms);
  // The hub has lost events that this lane has read, or seems to have.
  void OnHubIsBehind(const PartitionFacts& facts);
  // Hands the partition to a new lane, of which only created_at_ms and the start are given.
  void BeginAgain(NewLane next, storage::Sequence lost_through);
  void Detach(const Status& cause, Duration pause);
  void Forget();
  void TopUpCredit(Instant now);

  HubState& hub_;
  const storage::LaneId lane_;
  const storage::Origin origin_;
  const Part part_;
  const storage::Sequence through_;
  const storage::LaneId original_lane_;
  const bool file_deleted_;  // why a refetch is needed, if not for damage
  const std::optional<std::int64_t> start_at_ms_;
  bool renumbered_;  // the hub was seen to lose what this lane has

  storage::BlockBuilder block_;
  storage::Sequence staged_;
  std::uint64_t staged_fingerprint_;
  Instant seal_at_ = kNever;
  std::deque<Held> held_;
  // Events after a hole. While there are any, the link only looks for the partition's oldest event.
  std::deque<Held> parked_;
  storage::Sequence oldest_seen_ = 0;

  enum class Link { kNeedsFacts, kMayAttach, kAttached, kStopped };
  Link link_ = Link::kNeedsFacts;
  std::int64_t detached_at_describe_;
  bool confirmed_ = false;  // this attachment is to the hub that the lane was read from
  bool joined_up_ = false;  // this attachment has shown that the hub has kept the position
  // An attachment first reads the last event again, to see that a fail-over has not given its
  // number to another. This is what that event should be, or 0 if there is nothing to check.
  std::uint64_t expected_fingerprint_ = 0;
  // Attachments in a row that carried only that event, though the hub had more.
  int fruitless_checks_ = 0;
  Instant settled_at_ = kNever;
  storage::Sequence hub_last_ = storage::kBeforeFirst;
  std::optional<storage::Sequence> first_end_;
  std::int64_t holes_ = 0;
  Instant next_hole_report_;
  bool evicted_ = false;
  bool gap_likely_ = false;
  bool seen_behind_us_ = false;
  Backoff backoff_;
  Instant attach_at_;
  std::int64_t credit_ = 0;
  CreditWindow window_;
  Instant heard_at_;
  std::optional<Instant> owed_since_;  // the hub has had more, and credit to send it
};

}  // namespace forebay::relay
