// Turns a source's messages into offers: events, losses, and the state that goes with them. It
// adds what Sparkplug births say. For one thread.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "relay/intake/port.h"
#include "relay/intake/pull_intake.h"
#include "sources/mqtt/messages/logging.h"
#include "sources/mqtt/messages/nodes.h"

namespace forebay::mqtt {

inline constexpr relay::Counter kUnresolvedAliases = {
    "unresolved_aliases", "Sparkplug metrics that no known birth names.", "unnamed",
    "Sparkplug metric"};
inline constexpr relay::Counter kUnknownSigns = {
    "unknown_signs", "Sparkplug integers kept as text, since their sign is not known.", "as text",
    "Sparkplug integer"};
inline constexpr relay::Counter kSequenceGaps = {
    "sequence_gaps", "Times that a Sparkplug node's seq skipped.", "skipped", "Sparkplug seq gap"};

// Returns a message as the log will hold it.
using EncodeMessage = std::function<std::string(const MqttMessage&)>;

class MessageStore {
 public:
  // Returns the caller's own state that must be stored with the messages added so far.
  using TakeState = std::function<relay::StateChanges()>;

  MessageStore(const relay::Port& port, relay::PullIntake& intake, const Logging& logging,
               EncodeMessage encode, TakeState take_state);
  // Call it first.
  Status Load() { return nodes_.Load(); }

  // It may flush.
  void Add(MqttMessage message);
  // Offers what was added. Once the intake has settled, all of QoS 1 or 2 is on disk.
  void Flush();
  // Offers a loss of unknown size.
  void RecordLoss(std::string reason, relay::StateChanges state = {});

  Nodes& nodes() { return nodes_; }

 private:
  void Report(const Nodes::News& news);

  const relay::Port port_;
  relay::PullIntake& intake_;
  const TakeState take_state_;
  Nodes nodes_;
  std::vector<std::string> events_;  // that are yet to be offered
  std::size_t bytes_ = 0;            // of those
  bool told_of_births_ = false;
};

}  // namespace forebay::mqtt
