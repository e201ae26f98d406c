// What the broker owes one client, in the order that MQTT wants it sent.
#pragma once

#include <algorithm>
#include <deque>

#include "sources/mqtt/broker/recorder.h"
#include "sources/mqtt/messages/packets.h"

namespace forebay::mqtt::broker {

class RepliesDue {
 public:
  // For CONNACK, SUBACK, UNSUBACK and PUBCOMP. These keep their order, and wait for no event, so
  // that they come while the log is full.
  void Answer(std::string packet, Mark after) { answers_.push_back({std::move(packet), after}); }
  // For PUBACK and PUBREC, which keep the order of their messages.
  void Acknowledge(std::string packet, Mark after) {
    receipts_.push_back({std::move(packet), after});
  }
  void SendNow(std::string_view packet) { ready_ += packet; }

  // Makes ready those whose turn has come. This is the one place where a message is acknowledged.
  void Release(const Recorder& recorder) {
    for (std::deque<Reply>* queue : {&answers_, &receipts_}) {
      for (; !queue->empty() && recorder.IsSynced(queue->front().after); queue->pop_front())
        ready_ += queue->front().packet;
    }
  }
  // Gives up those that are not ready.
  void Abandon() {
    answers_.clear();
    receipts_.clear();
  }

  bool awaits_answer() const { return !answers_.empty(); }
  bool awaits_suback() const {
    return std::ranges::any_of(answers_, [](const Reply& reply) {
      return static_cast<PacketType>(static_cast<unsigned char>(reply.packet.front()) >> 4) ==
             PacketType::kSuback;
    });
  }
  std::size_t waiting() const { return answers_.size() + receipts_.size(); }
  std::size_t ready_bytes() const { return ready_.size(); }
  std::string TakeReady() { return std::exchange(ready_, {}); }

 private:
  struct Reply {
    std::string packet;
    Mark after;
  };

  std::deque<Reply> answers_;
  std::deque<Reply> receipts_;
  std::string ready_;
};

}  // namespace forebay::mqtt::broker
