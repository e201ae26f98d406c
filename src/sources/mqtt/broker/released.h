// The QoS 2 messages that a client has released last.
//
// MQTT says that a PUBLISH under a released packet id is a new message. But paho-mqtt forgets its
// PUBREL if an attempt to connect fails, and sends the PUBLISH again. This recognises such a
// repeat, and only where a new message could hardly look the same.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace forebay::mqtt::broker {

class Released {
 public:
  Released() = default;
  explicit Released(std::string_view stored);
  std::string Encode() const;

  void Add(std::uint16_t packet_id, std::uint64_t digest);
  void OnConnected() { may_repeat_ = true; }
  // Call it for each QoS 2 message that is not unreleased. Repeats come before any new message.
  bool IsRepeat(std::uint16_t packet_id, std::uint64_t digest);

 private:
  struct Entry {
    std::uint16_t packet_id = 0;
    std::uint64_t digest = 0;
  };

  std::vector<Entry> last_;  // oldest first
  std::uint8_t rises_ = 0;   // of the ids, in a row; it stops once there are enough
  bool may_repeat_ = false;
};

}  // namespace forebay::mqtt::broker
