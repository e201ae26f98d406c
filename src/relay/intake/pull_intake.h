// Stores what a source has read for itself, in one lane and in the order offered. No offer is
// refused: it waits for room and for the disk, however long that takes. So a source must read no
// more, and release nothing, until settled(). A state machine for one thread.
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

  // Call it after each offer, by the instant returned, when the log commits, and when there is
  // new room.
  Instant Step();
  // As of the last Step: every event and loss that was offered is synced.
  bool settled() const { return unstaged_.empty() && durable_ >= offered_; }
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
