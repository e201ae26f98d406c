#include "base/text.h"
#include "config/connection_string.h"
#include "config/readers.h"

namespace forebay::config {

EventHubs ReadEventHubs(Section& section) {
  EventHubs hubs;
  std::string hub;
  section.Read("event_hub_name", hub);
  section.Read("allow_plaintext", hubs.allow_plaintext);
  if (const auto text = section.Require("connection_string")) {
    if (auto access = ParseHubAccess(*text, hub, hubs.allow_plaintext); access.ok()) {
      hubs.access = *std::move(access);
    } else {
      section.Mistake("connection_string", Message(access.status()));
    }
  }
  section.ReadFileName("ca_file", hubs.ca_file);
  section.Read("consumer_group", hubs.consumer_group);
  if (EqualIgnoringCase(hubs.consumer_group, "$Default")) {
    hubs.consumer_group = "$Default";
  } else if (!IsWord(hubs.consumer_group, "._-")) {
    section.Mistake("consumer_group", "has only letters, digits, dots, hyphens and underscores");
  }
  section.Read("start_mode", {"earliest", "latest"}, hubs.start_mode);
  section.Read("on_gap", {"stop", "continue"}, hubs.on_gap);
  section.Read("compacted", hubs.compacted);
  section.Read("exclusive", hubs.exclusive);
  section.Read("max_batch_size", {1, 8000}, hubs.max_batch_size);
  section.ReadMillis("poll_timeout_ms", {1, 5000}, hubs.poll_timeout);
  section.Read("prefetch_count", {1, 8000}, hubs.prefetch_count);
  if (hubs.prefetch_count < hubs.max_batch_size) {
    section.Mistake("prefetch_count", fmt::format("is {}, and must be at least max_batch_size ({})",
                                                  hubs.prefetch_count, hubs.max_batch_size));
  }
  section.ReadMillis("partition_refresh_ms", {100, 3'600'000}, hubs.partition_refresh);
  section.ReadSeconds("token_lifetime_seconds", {2, 86'400}, hubs.token_lifetime);
  section.ReadMillis("operation_timeout_ms", {100, 600'000}, hubs.operation_timeout);
  return hubs;
}

}  // namespace forebay::config
