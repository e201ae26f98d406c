// Stores what a source has read for itself, in one lane and in the order offered. No offer is
// refused: it waits for room and for the disk, however long that takes. So a source must read no
// more than it can hold, and release nothing that is not synced. A state machine for one thread.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "relay/context.h"
#include "relay/ledger/source_state.h"
#include "storage/log/skips.h"

namespace forebay::relay {

class PullIntake {
 public:
  PullIntake(const Context& context, const storage::Origin& origin);

  // `state` is stored with the last event, so it never tells of an event that is not stored. With
  // no events, it is synced within about a second, and settled() does not wait for that.
  void Offer(const std::vector<std::string>& events, StateChanges state);
  // A loss record takes one sequence number.
  void OfferLoss(storage::SkipCause cause, std::string reason, StateChanges state);
  // settled() also waits until the state that was offered so far, and the log's id, are synced.
  // The Step that sees to this waits for the disk, so keep it for rare changes.
  void RequireSync();
  // For state that tells of no event. It does not wait behind offers, nor for room. With
  // Sync::kYes, it is synced once IsCommitted is true of the number returned, and the source is
  // woken for that.
  std::uint64_t StoreState(StateChanges state, storage::Sync sync);
  bool IsCommitted(std::uint64_t commit) const { return context_.log.last_commit() >= commit; }

  // Call it after each offer, by the instant returned, when the log commits, and when there is
  // new room.
  Instant Step();
  // As of the last Step: every event and loss that was offered is synced.
  bool settled() const { return unstaged_.empty() && durable_ >= offered_; }
  // For a source that reads on meanwhile: an offer is synced once durable() has reached what
  // offered() was right after it.
  storage::Sequence offered() const { return offered_; }
  storage::Sequence durable() const { return durable_; }
  // As of the last Step: an offer waits for room, or for the disk to catch up.
  bool is_behind() const { return !unstaged_.empty(); }
  // Why an offer is waiting, unless that will soon be over. ResourceExhausted means a full log.
  const Status& obstacle() const { return obstacle_; }

 private:
  struct Item {
    std::optional<storage::SealedBlock> block;
    std::optional<storage::Skip> loss;
    StateChanges state;
    bool sync = false;
  };

  void Enqueue(storage::BlockBuilder& block);
  Status Stage(Item& item);

  const Context context_;
  const storage::Lane opened_;
  storage::Sequence offered_;
  storage::Sequence durable_;
  std::deque<Item> unstaged_;
  Status obstacle_;
};

}  // namespace forebay::relay
