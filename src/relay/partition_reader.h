// Reads one hub partition into one lane: attaches, paces the hub, fills blocks, and judges gaps.
// Whatever it drops, it reads again, since the hub keeps it. A state machine for one thread.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "base/backoff.h"
#include "config/config.h"
#include "relay/context.h"
#include "relay/hub_link.h"
#include "storage/block.h"

namespace forebay::relay {

// What HubIntake keeps for all of its partitions.
struct HubState {
  Context context;
  config::EventHubs options;
  HubLink* link = nullptr;  // null while disconnected
  // Facts answer a doubt only if they were asked for after it arose; this count orders the two.
  std::int64_t describes_begun = 0;
  std::int64_t partitions = 1;
};

class PartitionReader {
 public:
  PartitionReader(const HubState& hub, storage::LaneId lane, storage::Origin origin,
                  storage::Sequence after);

  const storage::Origin& origin() const { return origin_; }
  // The last sequence number taken in.
  storage::Sequence position() const { return block_.last(); }
  bool WantsFacts() const;

  // Answers describe number `describes_begun`.
  void OnFacts(std::int64_t created_at_ms, const PartitionFacts& facts);
  void OnAttached();
  void OnEvent(storage::Sequence sequence, std::string_view bytes);
  void OnDetached(const Status& cause);
  void OnDisconnected();

  // Call it again by the instant returned, after any On... call, and when `room` may have changed.
  Instant Step(storage::Room room);
  // Stages what it has and lets go of the partition.
  void Close();

 private:
  // An event that came after a hole, kept until the hub has said what the hole means.
  struct Held {
    storage::Sequence sequence;
    std::string bytes;
    std::int64_t describes_begun;
  };

  void Take(storage::Sequence sequence, std::string_view bytes);
  void Seal();
  void JudgeHeld(const PartitionFacts& facts);
  void OnExpired(storage::Sequence through);
  void Detach(const Status& cause, Duration pause);
  void Forget();
  void TopUpCredit();

  const HubState& hub_;
  const storage::LaneId lane_;
  const storage::Origin origin_;
  const std::string name_;

  storage::BlockBuilder block_;
  storage::Sequence staged_;
  Instant seal_at_ = kNever;
  std::deque<Held> held_;

  enum class Link { kNeedsFacts, kMayAttach, kAttached, kStopped };
  Link link_ = Link::kNeedsFacts;
  std::int64_t detached_at_describe_;
  bool gap_likely_ = false;
  bool seen_behind_us_ = false;
  Backoff backoff_;
  Instant attach_at_;
  std::int64_t credit_ = 0;
  std::int64_t recent_event_bytes_ = 0;
  Instant heard_at_;
  std::optional<Instant> owed_since_;  // the hub has had more, and credit to send it
};

}  // namespace forebay::relay
