// Sparkplug B's topics and payloads.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay::sparkplug {

class Metric;
class Payload;

constexpr std::string_view kSparkplugRoot = "spBv1.0/";

// spBv1.0/GROUP/TYPE/NODE[/DEVICE]; or spBv1.0/STATE/HOST, whose host is given as the node.
struct SparkplugTopic {
  std::string_view group;
  std::string_view type;
  std::string_view node;
  std::string_view device;

  bool is_state() const { return type == "STATE"; }
  bool is_birth() const { return type == "NBIRTH" || type == "DBIRTH"; }
  // GROUP/NODE/DEVICE, where a node's own key has no device. So it begins those of its devices.
  std::string key() const { return node_key().append(device); }
  std::string node_key() const { return fmt::format("{}/{}/", group, node); }
};

// The result points into `topic`. Nothing if that is not Sparkplug's.
std::optional<SparkplugTopic> ParseSparkplugTopic(std::string_view topic);
// It unzips a compressed payload. A failure quotes nothing.
Status ParseSparkplugPayload(std::string_view body, Payload& payload);

// True for an instance of a template that has members. A definition's members are no readings.
bool HasMembersToSplit(const Metric& metric);

// Signed integers travel in unsigned fields, extended to any width. True if the integer that
// `holder` has would be negative under some type, so that it cannot be read without its type.
template <typename Holder>
bool SignDependsOnType(const Holder& holder) {
  if (!holder.has_int_value()) return holder.long_value() >> 63 != 0;
  const std::uint32_t bits = holder.int_value();
  return bits >> 7 == 1 || bits >> 15 == 1 || bits >> 31 == 1;
}

}  // namespace forebay::sparkplug
