// The Publish loop of one subscription. It gives the messages in the order of their numbers, has
// the server send again those that did not arrive, and acknowledges only what the log has synced.
#pragma once

#include <map>

#include "sources/opcua/gaps.h"

namespace forebay::opcua {

class Feed {
 public:
  struct Next {
    Notification message;
    bool republished = false;
  };

  Feed(const Clock& clock, Server& server, Memory& memory, Gaps& gaps)
      : clock_(clock), server_(server), memory_(memory), gaps_(gaps) {}

  // The requests of the last connection will get no answers.
  void OnConnected();
  // Answers may have gone astray, so it asks for the next numbers before anything else.
  void OnTakenBack();
  void OnSubscriptionLost();
  // It has not had its turn for a while, so the server's silence means nothing.
  void OnAway();

  // All three fail with the connection, and with NotFound if the subscription may be gone.
  // Takes in the answers that have come.
  Status Collect();
  // Keeps requests waiting at the server. All that was passed must be synced.
  Status Request();
  // The message to store next, if there is one. It stays the next until Pass.
  Result<Next*> Peek();
  // Moves the position past it.
  void Pass();

  // When it last had an answer, or began to wait for one.
  Instant silent_since() const { return silent_since_; }
  bool holds_message() const { return !held_.empty(); }
  // When Request has something to do, though no answer has come.
  Instant due() const { return requests_ + held_.size() < most_requests_ ? request_at_ : kNever; }

 private:
  Status Take(Notification message);
  // True if the server had it.
  Result<bool> AskAgain(std::uint32_t number);
  Status CloseGap();
  std::uint32_t subscription() const { return memory_.subscription().terms.id; }
  std::uint32_t next_number() const { return memory_.position().next_number; }

  const Clock& clock_;
  Server& server_;
  Memory& memory_;
  Gaps& gaps_;

  std::vector<Next> held_;  // not yet passed
  std::optional<Next> keep_alive_;
  std::set<std::uint32_t> acks_;
  bool recovering_ = false;
  std::map<std::uint32_t, int> failures_;  // how often each Republish has ended the connection
  std::size_t requests_ = 0;
  std::size_t most_requests_ = 0;
  Instant request_at_;
  Instant silent_since_;
};

}  // namespace forebay::opcua
