// What the broker should be keeping for this source, and what follows when it is not. A state
// machine for one thread, whose memory the caller stores.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"
#include "sources/mqtt/message.h"

namespace forebay::mqtt {

class Subscriptions {
 public:
  struct Request {
    std::string filter;
    bool subscribe = true;
    bool wants_retained = false;
  };
  struct Plan {
    std::optional<std::string> loss;  // what to record, if the broker has forgotten us
    std::vector<Request> requests;
  };

  // `memory` is what memory() gave in an earlier run, or empty.
  Subscriptions(const std::vector<std::string>& wanted, const Clock& clock,
                const std::string& memory);

  // Store the loss and the memory before sending the requests.
  Plan OnConnected(bool session_present);
  // `code` is a QoS, or a refusal of 128 or more.
  void OnAnswer(const Request& request, int code);
  // Call it after each read from the broker, once its messages are stored. `quiet` says that it
  // waited and none came.
  void OnRead(bool quiet);
  // `evicted` says that the broker has named another client as the cause.
  void OnDisconnected(bool evicted);
  // The relay has disconnected by its own choice.
  void OnLeft();

  // True for a retained message that only our subscribing again has brought.
  bool IsRepeat(const MqttMessage& message) const;
  bool all_answered() const { return unanswered_ == 0; }
  // What a person must fix at the broker, if anything.
  Status Refusals() const;
  // True while connections keep being ended soon after they are made.
  bool being_evicted() const;

  // Changes only now and then, so that it can be stored whenever it has.
  std::string memory() const;

 private:
  const std::set<std::string> wanted_;
  const Clock& clock_;

  // These are the memory.
  std::set<std::string> asked_;    // the broker may have these
  std::set<std::string> granted_;  // it has said so
  std::set<std::string> settled_;  // and their retained messages are stored
  std::int64_t heard_at_us_ = 0;

  std::int64_t last_read_at_us_ = 0;
  std::optional<Instant> connected_at_;
  Instant answered_at_;
  int unanswered_ = 0;
  std::map<std::string, int> refused_;  // with their codes
  int short_connections_ = 0;
};

}  // namespace forebay::mqtt
