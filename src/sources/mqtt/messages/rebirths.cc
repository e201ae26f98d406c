#include "sources/mqtt/messages/rebirths.h"

#include "formats/sparkplug/sparkplug.pb.h"
#include "sources/mqtt/messages/sparkplug.h"

namespace forebay::mqtt {
namespace {

// A birth is large, and a plant's network may be slow.
constexpr Duration kBetweenAnyRequests = 1s;
constexpr Duration kRefusalComesWithin = 2s;
constexpr Duration kRestAfterRefusals = 1h;
constexpr Duration kLongestWait = 1h;
constexpr Duration kForgetNodesAfter = 1h;
constexpr std::uint32_t kBooleanType = 11;

MqttMessage RequestTo(const std::string& node_key, std::int64_t now_ms) {
  sparkplug::Payload command;
  command.set_timestamp(now_ms);
  sparkplug::Metric& metric = *command.add_metrics();
  metric.set_name("Node Control/Rebirth");
  metric.set_datatype(kBooleanType);
  metric.set_boolean_value(true);
  return {TopicOf(node_key, "NCMD"), command.SerializeAsString()};
}

}  // namespace

void Rebirths::Want(const std::string& node_key) {
  if (!interval_) return;
  Node& node = nodes_[node_key];
  node.wanted = true;
  node.may_ask_at = std::min(node.may_ask_at, node.asked_at + *interval_);
  node.wait = {};
}

void Rebirths::WantPatiently(const std::string& node_key) {
  if (interval_) nodes_[node_key].wanted = true;
}

void Rebirths::Cancel(const std::string& node_key) {
  if (const auto node = nodes_.find(node_key); node != nodes_.end()) node->second.wanted = false;
}

std::optional<MqttMessage> Rebirths::TakeRequest() {
  const Instant now = clock_.Now();
  if (nodes_.empty() || now < look_again_at_) return std::nullopt;
  look_again_at_ = now + kBetweenAnyRequests;
  std::erase_if(nodes_, [&](const auto& node) {
    return !node.second.wanted && now >= node.second.may_ask_at + kForgetNodesAfter;
  });
  // The node that was asked longest ago goes first, so those that never answer keep no other
  // waiting.
  auto chosen = nodes_.end();
  for (auto node = nodes_.begin(); node != nodes_.end(); ++node) {
    if (node->second.wanted && now >= node->second.may_ask_at &&
        (chosen == nodes_.end() || node->second.may_ask_at < chosen->second.may_ask_at))
      chosen = node;
  }
  if (chosen == nodes_.end()) return std::nullopt;
  const Duration wait = std::max(*interval_, std::min(2 * chosen->second.wait, kLongestWait));
  chosen->second = {.asked_at = now, .may_ask_at = now + wait, .wait = wait};
  asked_at_ = now;
  return RequestTo(chosen->first, clock_.WallMicros() / 1000);
}

bool Rebirths::OnDisconnected() {
  const std::optional<Instant> asked_at = std::exchange(asked_at_, std::nullopt);
  if (!asked_at) return false;
  const Instant now = clock_.Now();
  disconnects_in_a_row_ = now < *asked_at + kRefusalComesWithin ? disconnects_in_a_row_ + 1 : 0;
  if (disconnects_in_a_row_ < 2) return false;
  look_again_at_ = now + kRestAfterRefusals;
  return true;
}

}  // namespace forebay::mqtt
