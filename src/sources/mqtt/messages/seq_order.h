// Puts the messages of one Sparkplug node in the order of their seq, and finds the gaps. A message
// that is ahead of its turn waits briefly for those before it. A state machine for one thread.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "sources/mqtt/messages/message.h"

namespace forebay::mqtt {

class SeqOrder {
 public:
  static constexpr Duration kLongestWait = 2s;

  struct Item {
    MqttMessage message;
    std::uint8_t seq = 0;
    std::uint64_t sent_at_ms = 0;  // by the node's clock; 0 if the message does not say
    bool is_node_birth = false;
    bool is_device_birth = false;
    Instant arrived_at;
    bool is_stored = false;  // for the caller
  };
  // A message whose turn has come.
  struct Turn {
    Item item;
    int missed = 0;     // at least this many before it never came
    bool late = false;  // messages that were sent after it have had their turns
  };

  explicit SeqOrder(std::optional<std::uint8_t> next = std::nullopt) : next_(next) {}

  // Returns the turns that come of it. If its own is not among them, it is now last in `waiting`.
  std::vector<Turn> Add(Item item);
  // Stops waiting for what is missing before the messages that arrived by `arrived_by`.
  std::vector<Turn> GiveUp(Instant arrived_by = kNever);
  // After this, no message can be late for one that came before.
  void ForgetTimes() { last_sent_at_ms_ = 0; }

  std::optional<std::uint8_t> next() const { return next_; }
  std::vector<Item>& waiting() { return waiting_; }

 private:
  int Ahead(const Item& item) const { return static_cast<std::uint8_t>(item.seq - *next_); }
  bool IsOfALaterRound(const Item& item) const;
  bool IsRepeat(const Item& item) const;
  void AddNodeBirth(Item birth, std::vector<Turn>& turns);
  void Pass(Item item, std::vector<Turn>& turns);
  void PassWaiting(Instant arrived_by, std::vector<Turn>& turns);

  std::optional<std::uint8_t> next_;
  std::uint64_t last_sent_at_ms_ = 0;
  std::size_t last_hash_ = 0;
  bool has_counted_ = false;  // seq has changed since the birth
  int late_in_a_row_ = 0;
  std::vector<Item> waiting_;  // in the order of arrival
};

}  // namespace forebay::mqtt
