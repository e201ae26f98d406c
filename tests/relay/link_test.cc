// Reading a hub over a link that is thin or keeps failing.
#include "relay/intake/read_pacer.h"
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using HubLink = Scenario;

class ThinHubLink : public Scenario, public ::testing::WithParamInterface<std::tuple<int, int>> {};

TEST_P(ThinHubLink, MostOfItBecomesStoredEventsAndRepliesStillGetThrough) {
  const auto [kilobits, partitions_with_backlog] = GetParam();
  hub.partitions = 8;
  settings.hub = {};
  Boot();
  RunFor(1min);
  table.down_until = kNever;
  world.padding = 1400;
  world.latency = 600ms;
  world.bytes_per_second = kilobits * 1000 / 8;
  for (int i = 0; i < 12 * kilobits; ++i) {
    Hub::Partition& partition = hub.partition(std::to_string(i % partitions_with_backlog));
    partition.events[++partition.last] = world.NewBody();
  }
  for (const Instant end = world.Now() + 90s; world.Now() < end;) Step(20ms);
  std::int64_t stored = 0;
  for (const std::string& body : world.synced) stored += std::ssize(world.EventOf(body));
  EXPECT_GT(stored, 90 * world.bytes_per_second * 8 / 10);
  EXPECT_LT(hub.longest_wait_for_a_description, 10s);
}

INSTANTIATE_TEST_SUITE_P(, ThinHubLink,
                         ::testing::Combine(::testing::Values(128, 1000), ::testing::Values(1, 8)));

TEST_F(HubLink, ConnectionsThatDieAtAttachBackOffAndAreNotOk) {
  StartHealthy();
  hub.closes_at_attach = true;
  DisconnectHub({});
  Send(kPartition0, 5);
  RunFor(155s);
  EXPECT_LT(hub_connections, 20);
  EXPECT_EQ(testing::CountOf(messages, "source eventhubs: ok"), 1);
  hub.closes_at_attach = false;
  RUN_UNTIL(Delivered() == 9);
  EXPECT_EQ(context().health.state(relay::SourcePart(kHubKind)), State::kOk);
}

TEST_F(HubLink, APartitionThatCannotBeDescribedHoldsOnlyItself) {
  StartHealthy();
  hub.partition("1").undescribable = true;
  Boot();
  Send(kPartition0, 5);
  Send(kPartition1, 5);
  RunFor(5min);
  EXPECT_EQ(Delivered(), 9);
  EXPECT_TRUE(Printed("partition 1: waiting: it cannot be described"));
  hub.partition("1").undescribable = false;
  RUN_UNTIL(Delivered() == 14);
}

TEST_F(HubLink, NorDoesItHoldTheFirstStart) {
  hub.partition("1").undescribable = true;
  Send(kPartition0, 5);
  Send(kPartition1, 5);
  Boot();
  RUN_UNTIL(Delivered() == 5);
  hub.partition("1").undescribable = false;
  RUN_UNTIL(Delivered() == 10);
}

TEST_F(HubLink, AndEarliestStillMeansItsOldestEventAfterARestart) {
  settings.hub.on_gap = relay::OnGap::kStop;
  hub.partition("1") = {.begin = 7, .last = 6, .undescribable = true};
  Send(kPartition0, 5);
  Send(kPartition1, 5);
  Boot();
  RUN_UNTIL(Delivered() == 5);
  Boot();
  hub.partition("1").undescribable = false;
  RUN_UNTIL(Delivered() == 10 && store.hub["1"].sequence == 11);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST(ReadPacer, PausesOnlyBetweenTheReadsOfATrickle) {
  relay::ReadPacer pacer({});
  Instant now(1h);
  const auto pause_at = [&](int events_a_read, std::size_t bytes) {
    Duration pause{};
    for (int read = 0; read < 20; ++read) {
      for (int i = 0; i < events_a_read; ++i) pacer.OnEvent(bytes);
      pause = pacer.PauseAfterRead(now += 20ms);
    }
    return pause;
  };
  EXPECT_EQ(pause_at(20, 1000), 20ms);
  EXPECT_EQ(pause_at(300, 100), 0s);
  EXPECT_EQ(pause_at(1, 100'000), 0s);
  EXPECT_EQ(pause_at(0, 0), 0s);
}

}  // namespace
}  // namespace forebay::simulation
