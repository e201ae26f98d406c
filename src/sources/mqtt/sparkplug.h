// Sparkplug B's topics and payloads.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay::sparkplug {
class Payload;
}  // namespace forebay::sparkplug

namespace forebay::mqtt {

// spBv1.0/GROUP/TYPE/NODE[/DEVICE]; or spBv1.0/STATE/HOST, whose host is given as the node.
struct SparkplugTopic {
  std::string_view group;
  std::string_view type;
  std::string_view node;
  std::string_view device;

  bool is_state() const { return type == "STATE"; }
  bool is_birth() const { return type == "NBIRTH" || type == "DBIRTH"; }
};

// The result points into `topic`. Nothing if that is not Sparkplug's.
std::optional<SparkplugTopic> ParseSparkplugTopic(std::string_view topic);
// It unzips a compressed payload. A failure quotes nothing.
Status ParseSparkplugPayload(std::string_view body, sparkplug::Payload& payload);

}  // namespace forebay::mqtt
