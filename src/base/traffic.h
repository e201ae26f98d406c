// Counts the bytes that this process sends and receives on each hop. Thread-safe.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace forebay {

// The way to one service, or from one set of senders.
struct NetworkHop {
  std::string kind;  // "source", "listener", "zerobus", "workspace" or "lakebase"; empty for none
  std::string name;  // the source, the address, or the target's section
  bool is_local = false;  // it stays on the site, and so is no part of the uplink
  auto operator<=>(const NetworkHop&) const = default;
};

// With TLS, TCP and IP headers, as a carrier counts them.
struct WireBytes {
  std::int64_t sent = 0;
  std::int64_t received = 0;

  std::int64_t total() const { return sent + received; }
};

void CountTraffic(const NetworkHop& hop, WireBytes more);
// The hop is no longer in use.
void ForgetTraffic(const NetworkHop& hop);
// These two count from the start of the process.
WireBytes TrafficOn(const NetworkHop& hop);
std::map<NetworkHop, WireBytes> TrafficByHop();

}  // namespace forebay
