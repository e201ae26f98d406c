// Sharing a link between sources, and a hub between relays.
#include "relay/delivery/throttle.h"
#include "relay/fleet/balance.h"
#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

// Each source sends requests of its own size, a millisecond at a time, from when it starts.
std::map<std::string, std::int64_t> Sent(const std::map<std::string, std::int64_t>& sizes,
                                         const std::map<std::string, Duration>& starts = {}) {
  relay::Throttle throttle(100'000);
  std::map<std::string, std::int64_t> sent;
  std::map<std::string, Instant> ask_at;
  const Instant zero(1h);
  for (const auto& [source, start] : starts) ask_at[source] = zero + start;
  for (Instant now = zero; now < zero + 100s; now += 1ms) {
    for (const auto& [source, size] : sizes) {
      while (now >= ask_at[source] && (ask_at[source] = throttle.Turn(source, 0, now)) == now) {
        throttle.Charge(source, size, now);
        sent[source] += size;
        if (size == 0) ask_at[source] = now + 20ms;
      }
    }
  }
  return sent;
}

TEST(Throttle, HoldsTheRateAndSharesItByBytes) {
  EXPECT_NEAR(Sent({{"a", 12'500}, {"idle", 0}})["a"], 10'000'000, 200'000);
  for (const auto& [source, bytes] : Sent({{"a", 2000}, {"b", 12'500}, {"c", 200'000}})) {
    EXPECT_NEAR(bytes, 3'333'000, 250'000) << source;
  }
  EXPECT_NEAR(Sent({{"a", 12'500}, {"late", 12'500}}, {{"late", 50s}})["late"], 2'500'000, 100'000);
}

TEST(Balance, ALeaseIsInheritedOnceAndNeverTakenWhileItLasts) {
  relay::HubRecords records{
      .now_ms = 5,
      .members = {{"old", "disk"}, {"other", "elsewhere"}},
      .leases = {{"0", "old", 70, 9s}, {"1", "other", 80, 9s}, {"2", "dead", 90, -1s}}};
  relay::LeaseRequest request{{"new", "disk"}, 9s, {"0", "1", "2"}, {{"0", 70}, {"1", 60}}};
  request.joining = true;
  const relay::LeaseDecision first = DecideLeases(request, records);
  EXPECT_EQ(first.held, (relay::Epochs{{"0", 71}}));
  EXPECT_THAT(first.changes.departed, ElementsAre("old"));
  request.may_take_expired = true;
  EXPECT_EQ(DecideLeases(request, records).held, (relay::Epochs{{"0", 71}, {"2", 91}}));

  records.leases[0] = first.changes.leases.at(0);
  request.self.relay = "clone";
  EXPECT_FALSE(DecideLeases(request, records).held.contains("0"));
}

}  // namespace
}  // namespace forebay::testing
