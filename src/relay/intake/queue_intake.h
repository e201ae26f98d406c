// Reads a queue into one lane, and decides when its messages may be deleted. A state machine for
// one thread.
#pragma once

#include <deque>
#include <string>

#include "base/backoff.h"
#include "relay/intake/queue_holds.h"

namespace forebay::relay {

class QueueIntake {
 public:
  // `link` must not call back once this is destroyed.
  QueueIntake(const Context& context, const storage::Origin& origin, const QueueOptions& options,
              QueueLink& link);

  // Call it again by the instant returned, after any callback, and when the log commits.
  Instant Step();

  void StopReceiving() { receiving_ = false; }
  // Gives back what will not be deleted soon. Keep calling Step until closed().
  void Close();
  bool closed() const { return closing_ && receives_ == 0 && holds_.size() == 0; }

 private:
  Status RememberRecentMessages(const storage::Lane& lane);
  void Receive();
  void OnReceived(std::int64_t asked, Instant asked_at,
                  const Result<std::vector<QueueMessage>>& messages);
  void Stage();
  Status FollowLane(const storage::Lane& lane);

  const Context context_;
  const std::string source_;
  const QueueOptions options_;
  QueueLink& link_;
  const storage::Lane opened_;
  QueueHolds holds_;

  storage::BlockBuilder block_;
  std::deque<storage::SealedBlock> unstaged_;  // waiting for room in the log
  storage::Sequence staged_;
  storage::Sequence losses_seen_through_;

  Backoff backoff_;
  Instant receive_at_;
  int receives_ = 0;
  int most_receives_ = 1;
  std::int64_t batch_size_ = options_.batch_size;
  std::int64_t asked_ = 0;  // by the receives under way
  bool receiving_ = true;
  bool found_empty_ = false;
  bool closing_ = false;
  bool read_failed_ = false;

  Duration last_receive_took_{};
  std::atomic<Instant> waiting_since_ = kNever;
  const Health::Watch silence_{context_.health, SourcePart(source_), "the queue has not answered",
                               waiting_since_};
};

}  // namespace forebay::relay
