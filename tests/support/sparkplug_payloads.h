// Small Sparkplug payloads, for tests of what follows from their order.
#pragma once

#include <string>

#include "formats/sparkplug/sparkplug.pb.h"

namespace forebay::testing {

inline sparkplug::Payload Numbered(int seq, std::uint64_t sent_at_ms) {
  sparkplug::Payload payload;
  payload.set_seq(seq % 256);
  if (sent_at_ms != 0) payload.set_timestamp(sent_at_ms);
  return payload;
}

// It gives the alias 1 to an Int32 of that name.
inline std::string BirthOf(const std::string& name, int seq, std::uint64_t sent_at_ms = 0) {
  sparkplug::Payload payload = Numbered(seq, sent_at_ms);
  sparkplug::Metric& metric = *payload.add_metrics();
  metric.set_name(name);
  metric.set_alias(1);
  metric.set_datatype(3);
  return payload.SerializeAsString();
}

// The alias 1 is -7.
inline std::string Data(int seq, std::uint64_t sent_at_ms = 0) {
  sparkplug::Payload payload = Numbered(seq, sent_at_ms);
  sparkplug::Metric& metric = *payload.add_metrics();
  metric.set_alias(1);
  metric.set_int_value(-7);
  return payload.SerializeAsString();
}

}  // namespace forebay::testing
