#include "base/traffic.h"

#include "base/mutex.h"

namespace forebay {
namespace {

struct Counters {
  Mutex mutex;
  std::map<NetworkHop, WireBytes> by_hop ABSL_GUARDED_BY(mutex);
};

// Never destroyed, so that it outlives every thread.
Counters& TheCounters() {
  static auto* const counters = new Counters;
  return *counters;
}

}  // namespace

void CountTraffic(const NetworkHop& hop, WireBytes more) {
  if (hop.kind.empty()) return;
  Counters& counters = TheCounters();
  const MutexLock lock(counters.mutex);
  WireBytes& sum = counters.by_hop[hop];
  sum.sent += more.sent;
  sum.received += more.received;
}

void ForgetTraffic(const NetworkHop& hop) {
  Counters& counters = TheCounters();
  const MutexLock lock(counters.mutex);
  counters.by_hop.erase(hop);
}

WireBytes TrafficOn(const NetworkHop& hop) {
  Counters& counters = TheCounters();
  const MutexLock lock(counters.mutex);
  const auto found = counters.by_hop.find(hop);
  return found == counters.by_hop.end() ? WireBytes() : found->second;
}

std::map<NetworkHop, WireBytes> TrafficByHop() {
  Counters& counters = TheCounters();
  const MutexLock lock(counters.mutex);
  return counters.by_hop;
}

}  // namespace forebay
