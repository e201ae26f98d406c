#include "relay/delivery/uplink.h"

#include <set>

namespace forebay::relay {
namespace {

// TCP and TLS handshakes with a chain of certificates, HTTP/2's settings, and the token.
constexpr WireBytes kToOpenAStream = {3000, 6000};
// Its framing, its ack, and TCP's acks of both.
constexpr WireBytes kForEachRequest = {150, 200};

}  // namespace

void Uplink::Configure(const config::Target& target, const std::vector<config::Source>& sources) {
  throttle_.SetRate(target.max_bandwidth);
  budget_.SetLimit(target.data_budget);
  std::set<std::int64_t> priorities;
  bool fresh_first = false;
  for (const config::Source& source : sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      if (to->target.section != target.section) continue;
      priorities.insert(to->priority);
      fresh_first |= to->drain_order == config::DrainOrder::kFreshFirst;
    }
  }
  needs_short_queue_ = fresh_first || priorities.size() > 1;
}

void Uplink::OnOpened(std::int64_t priority, std::int64_t streams, std::int64_t descriptor_bytes) {
  Count(priority,
        {streams * (kToOpenAStream.sent + descriptor_bytes), streams * kToOpenAStream.received});
}

// A packet carries about 1,400 bytes in 52 of headers, and every second one is acknowledged.
void Uplink::OnSent(std::int64_t priority, std::int64_t message_bytes) {
  Count(priority, {kForEachRequest.sent + message_bytes + message_bytes / 25,
                   kForEachRequest.received + message_bytes / 50});
}

void Uplink::Count(std::int64_t priority, WireBytes bytes) {
  CountTraffic(hop_, bytes);
  budget_.Spend(priority, bytes.total());
}

}  // namespace forebay::relay
