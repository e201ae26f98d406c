// Remembers which requests have been stored, so that a sender's retry is not stored again.
#pragma once

#include <deque>
#include <unordered_map>

#include "base/clock.h"
#include "base/mutex.h"
#include "relay/ledger/source_state.h"

namespace forebay::http {

// A request is known by a digest. Thread-safe.
class RecentRequests {
 public:
  enum class Seen { kNever, kStored, kBeingStored };

  // Past `most` requests it forgets the oldest early.
  RecentRequests(const relay::SourceState& state, const Clock& clock, Duration window,
                 std::size_t most);
  // Call it first.
  Status Load();

  // After kNever the request counts as being stored: store `memo` with its events, and call Finish.
  Seen Begin(std::uint64_t digest, storage::Mutation& memo);
  // `outcome` is as PushIntake gives it.
  void Finish(std::uint64_t digest, const Status& outcome);

 private:
  enum class State { kBeingStored, kStaged, kStored };
  struct Request {
    Instant at;
    State state = State::kStored;
  };

  void ForgetOld(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const relay::StateTopic memos_;
  const Clock& clock_;
  const Duration window_;
  const std::size_t most_;

  Mutex mutex_;
  std::unordered_map<std::uint64_t, Request> requests_ ABSL_GUARDED_BY(mutex_);  // by memo name
  std::deque<std::pair<Instant, std::uint64_t>> by_age_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::http
