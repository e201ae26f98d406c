// Takes events that a sender pushes into one lane, and tells the sender once they are synced.
// Thread-safe, and never waits for the disk.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "relay/context.h"

namespace forebay::relay {

class PushIntake {
 public:
  using Done = std::function<void(const Status&)>;

  // `run_id` must differ between any two runs, on any box.
  PushIntake(const Context& context, const std::string& source, std::string run_id);

  // Why an offer would be refused now, if it would.
  Status Accepting() const;
  // Stores all of `bodies` or none, and calls `done` once: with Ok only after the sync.
  // DeadlineExceeded means that they may be stored yet. Together they must fit a block.
  void Offer(std::string_view content_type, const std::vector<std::string_view>& bodies, Done done);

  // Call it again by the instant returned, and when the log commits.
  Instant Step();
  void StopIntake();
  // Answers everyone who is still waiting.
  void Close();

 private:
  struct Waiter {
    storage::Sequence last;
    Instant deadline;
    Done done;
  };

  Status Stage(std::string_view content_type, const std::vector<std::string_view>& bodies,
               Done& done);
  void Answer(Instant now);

  const Context context_;
  const std::string run_id_;
  const storage::Lane opened_;

  mutable std::mutex mutex_;  // guards the rest
  storage::Sequence staged_;
  std::deque<Waiter> waiters_;
  bool stopped_ = false;
};

}  // namespace forebay::relay
