// Connects to a server again and again, takes its subscription back or makes a new one, and stores
// what that sends. A state machine for one thread, which is given its clock and its server.
//
// A step does nothing with the subscription until all that was offered to the log is synced.
#pragma once

#include "sources/opcua/backfill.h"
#include "sources/opcua/feed.h"

namespace forebay::opcua {

SubscriptionTerms WantedTerms(const Options& options);

class Subscriber {
 public:
  // `memory` must be loaded. `server` must outlive it.
  Subscriber(const relay::Port& port, Options options, Server& server, Memory memory,
             std::string run_id);

  // Call it again by the instant returned, when the log commits, when there is new room, and while
  // listening(), when the server has sent something.
  Instant Step();
  bool listening() const {
    return phase_ == Phase::kReceiving && intake_.settled() &&
           port_.vacancy() == relay::Vacancy::kSome;
  }
  // It stores what has arrived, and leaves the subscription for the next start. Keep calling Step
  // until stopped().
  void Stop();
  bool stopped() const { return phase_ == Phase::kStopped; }

 private:
  enum class Phase { kResting, kTakingBack, kSubscribing, kReceiving, kStopped };

  // Each of these does the work of one phase, and returns when more is due.
  Result<Instant> Advance();
  Result<Instant> Connect();
  Result<Instant> TakeBack();
  Result<Instant> Subscribe();
  Result<Instant> Receive();

  // True if there was a message.
  Result<bool> StoreNext();
  Result<Instant> WaitForRoom();
  Status RenewTerms();
  Status Abandon(Unrecorded::Cause cause);
  void OnFailure(const Status& cause);
  Instant Finish();
  bool stopping() const { return give_up_at_ != kNever; }

  const relay::Port port_;
  const Clock& clock_;
  const Options options_;
  Server& server_;
  relay::PullIntake intake_;
  Memory memory_;
  Dictionary dictionary_;
  Store store_;
  Items items_;
  Gaps gaps_;
  Feed feed_;
  Backfill backfill_;
  Backoff backoff_;

  Phase phase_ = Phase::kResting;
  Instant retry_at_;
  Instant served_at_;             // when the Publish loop last had its turn
  Instant renew_at_;              // while it has no room, and so sends no Publish request
  Instant give_up_at_ = kNever;   // once it is stopping
  int fruitless_recoveries_ = 0;  // since the subscription last sent anything
  bool drained_ = false;          // the last message left the server's queues empty
  bool reported_fine_ = false;
};

}  // namespace forebay::opcua
