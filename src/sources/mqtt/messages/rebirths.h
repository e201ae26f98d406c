// Decides when to ask which Sparkplug node for a rebirth. For one thread.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/clock.h"
#include "sources/mqtt/messages/message.h"

namespace forebay::mqtt {

class Rebirths {
 public:
  // `interval` is the least time between two requests to one node; nothing, to ask for none.
  Rebirths(const Clock& clock, std::optional<Duration> interval)
      : clock_(clock), interval_(interval) {}

  // Keys are those of SparkplugTopic.
  void Want(const std::string& node_key);
  // For a metric that no birth describes. The node may never describe it, so each such request
  // doubles the wait before the next, up to an hour.
  void WantPatiently(const std::string& node_key);
  void Cancel(const std::string& node_key);
  // The request to publish now, if one is due.
  std::optional<MqttMessage> TakeRequest();
  // Some brokers end the connection of a client that publishes what it may not. True if that seems
  // so here, and it will therefore ask for nothing for an hour.
  bool OnDisconnected();

 private:
  struct Node {
    bool wanted = false;
    Instant asked_at;
    Instant may_ask_at;
    Duration wait{};  // after the last request
  };

  const Clock& clock_;
  const std::optional<Duration> interval_;
  std::map<std::string, Node> nodes_;
  Instant look_again_at_;
  std::optional<Instant> asked_at_;  // last, on this connection
  int disconnects_in_a_row_ = 0;     // each right after a request
};

}  // namespace forebay::mqtt
