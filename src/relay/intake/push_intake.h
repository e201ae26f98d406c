// Takes events that a sender pushes into one lane, and tells the sender once they are synced.
// Thread-safe, and never waits for the disk.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "base/mutex.h"
#include "relay/context.h"
#include "relay/ledger/source_state.h"

namespace forebay::relay {

class PushIntake {
 public:
  using Done = std::function<void(const Status&)>;
  // Returns event number `index` of an offer, as the log will hold it.
  using MakeEvent = std::function<std::string(std::size_t index)>;

  PushIntake(const Context& context, const storage::Origin& origin);

  // Why an offer would be refused now, if it would.
  Status Accepting() const;
  // Stores all `count` events or none, and calls `done` once: with Ok only after the sync.
  // DeadlineExceeded means that they may be stored yet. Together they must fit a block. While the
  // space manager is making room, the offer waits for it. `state` is stored with the events.
  void Offer(std::size_t count, const MakeEvent& make, Done done, StateChanges state = {});

  // Call it again by the instant returned, when the log commits, and when there is new room.
  Instant Step();
  // Answers the senders whose events are synced. The thread that commits may call it in place of
  // Step, which spares each answer a change of threads. False means that Step must follow.
  bool AnswerAtOnce();
  void StopIntake();
  // Answers everyone who is still waiting.
  void Close();

 private:
  struct Sender {
    storage::SealedBlock block;  // has only its extent once it is staged
    Instant deadline;
    Done done;
    StateChanges state;
  };

  storage::Sequence LastOffered() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Enqueue(storage::BlockBuilder& block, Sender sender) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StageWaiting(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Answer(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Context context_;
  const storage::Lane opened_;

  mutable Mutex mutex_;
  storage::Sequence staged_ ABSL_GUARDED_BY(mutex_);
  std::deque<Sender> waiting_for_room_ ABSL_GUARDED_BY(mutex_);
  std::int64_t waiting_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::deque<Sender> waiting_for_sync_ ABSL_GUARDED_BY(mutex_);
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace forebay::relay
