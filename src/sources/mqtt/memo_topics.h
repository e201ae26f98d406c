// What an MQTT source remembers across restarts. Memos are stored under these names.
#pragma once

#include <string_view>

namespace forebay::mqtt {

constexpr std::string_view kBirthsTopic = "births";
constexpr std::string_view kNodesTopic = "nodes";
constexpr std::string_view kPacketsTopic = "packets";
constexpr std::string_view kSubscriptionsTopic = "subscriptions";

}  // namespace forebay::mqtt
