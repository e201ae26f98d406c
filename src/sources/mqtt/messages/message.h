#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace forebay::mqtt {

// What a birth said of one metric or template member of a later message. Empty and 0 for what the
// message says itself, or no birth does.
struct KnownMetric {
  std::string name;
  std::uint8_t type = 0;
};

constexpr std::size_t kMaxBodyBytes = 32 << 20;

struct MqttMessage {
  std::string topic;
  std::string body;
  int qos = 0;
  bool retained = false;
  bool too_large = false;  // so it has no body
  std::string content_type;
  std::vector<std::pair<std::string, std::string>> properties;
  // Of the publisher. Only a relay that is the broker knows them.
  std::string client_id;
  std::string user;
  // For each metric of a Sparkplug message, where a template is followed by its members; or empty.
  std::vector<KnownMetric> known;

  // These tell a copy from a new message, and are not stored.
  std::uint16_t packet_id = 0;                  // 0 at QoS 0
  bool resent = false;                          // the DUP flag
  std::vector<std::uint32_t> subscription_ids;  // of the filters that brought it, in MQTT 5
};

}  // namespace forebay::mqtt
