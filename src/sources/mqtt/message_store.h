// Turns a source's messages into offers: events, losses, and the state that goes with them. It
// leaves out copies, and adds what Sparkplug births say. For one thread.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "relay/intake/port.h"
#include "relay/intake/pull_intake.h"
#include "sources/mqtt/copies.h"
#include "sources/mqtt/nodes.h"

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
  MessageStore(const relay::Port& port, relay::PullIntake& intake, Nodes::Options nodes,
               EncodeMessage encode);
  // Call it first.
  Status Load();

  // Takes a message, unless it is a copy of one that is stored. One that is not `wanted` only
  // counts as received.
  void Add(MqttMessage message, bool wanted);
  // Offers what was added. Once the intake has settled, all of QoS 1 or 2 is on disk.
  void Flush();
  // Offers a loss of unknown size.
  void RecordLoss(std::string reason, relay::StateChanges state = {});

  Copies& copies() { return copies_; }
  Nodes& nodes() { return nodes_; }

 private:
  void Report(const Nodes::News& news);

  const relay::Port port_;
  relay::PullIntake& intake_;
  Copies copies_;
  Nodes nodes_;
  std::vector<std::string> events_;  // that are yet to be offered
  std::size_t bytes_ = 0;            // of those
  bool told_of_births_ = false;
};

}  // namespace forebay::mqtt
