// The keys that say which messages a source logs, whether it subscribes or is the broker.
#pragma once

#include "config/section.h"

namespace forebay::mqtt {

struct Logging {
  std::vector<std::string> topics;
  std::optional<Duration> rebirth_interval;  // for each Sparkplug node; nothing to ask for none
  bool operator==(const Logging&) const = default;
};

Logging ReadLogging(config::Section& section);
// `list` is one filter, or an array of up to 256.
std::vector<std::string> ReadFilters(config::Section& section, const config::Node& list);

}  // namespace forebay::mqtt
