// What a subscriber needs to know of Sparkplug B's topics, besides what its format does.
#pragma once

#include <string>
#include <string_view>

#include "formats/sparkplug/payload.h"

namespace forebay::mqtt {

using sparkplug::HasMembersToSplit;
using sparkplug::kSparkplugRoot;
using sparkplug::ParseSparkplugPayload;
using sparkplug::ParseSparkplugTopic;
using sparkplug::SignDependsOnType;
using sparkplug::SparkplugTopic;

// A Sparkplug-aware broker retains each birth under this, followed by the birth's own topic.
constexpr std::string_view kCertificatesRoot = "$sparkplug/certificates/";

// True if `other` is `key`, or the key of one of that node's devices.
bool KeyIncludes(std::string_view key, std::string_view other);
// The topic on which that node or device has messages of `type`.
std::string TopicOf(std::string_view key, std::string_view type);

}  // namespace forebay::mqtt
