#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace forebay::mqtt {

// What a birth said of one metric of a later message. Empty and 0 for what the message says itself,
// or no birth does.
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
  std::vector<KnownMetric> known;  // for each metric of a Sparkplug message, or empty
};

}  // namespace forebay::mqtt
