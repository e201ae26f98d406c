// How relays that share a hub hand partitions over, and when they do not.
#include "tests/simulation/fleet.h"

namespace forebay::simulation {
namespace {

class HandOver : public ::testing::Test, public Fleet {
 protected:
  // Events keep coming meanwhile.
  void RunFor(Duration time) {
    for (const Instant end = world.Now() + time; world.Now() < end; Step()) Produce();
  }
  void ExpectAllDelivered() {
    for (int tick = 0; tick < 300; ++tick) Step();
    std::size_t events = 0;
    for (const std::string& id : hub.ids()) events += hub.partition(id).events.size();
    EXPECT_EQ(world.delivered.size(), events) << messages;
  }
  static void ExpectDrained(const Box& box, std::int64_t stream) {
    testing::MemoryDisk disk = box.disk;
    for (const storage::Lane& lane :
         storage::Log::Open(std::make_unique<testing::MemoryEngine>(disk), {}).value()->Lanes())
      EXPECT_EQ(lane.drained(), relay::StreamOf(lane.origin.partition, 2) == stream)
          << lane.origin.partition;
  }
};

TEST_F(HandOver, ABacklogThatCannotDrainIsNotMovedForBalance) {
  Box& first = AddBox();
  RunFor(30s);
  first.tables[0].down_until = kNever;
  RunFor(5s);
  AddBox();
  RunFor(2min);
  EXPECT_EQ(Split(), std::multiset{7});
  first.tables[0].down_until = {};
  RunFor(1min);
  EXPECT_EQ(Split(), (std::multiset{3, 4}));
  ExpectAllDelivered();
  for (const auto& [body, copies] : world.delivered) EXPECT_EQ(copies, 1) << body;
}

TEST_F(HandOver, AStopWaitsForEveryStreamThatCanDeliver) {
  for (const std::int64_t working : {0, 1}) {
    Box& box = AddBox(2);
    RunFor(1min);
    box.tables[1 - working].down_until = kNever;
    RunFor(20s);
    box.Stop(world.Now());
    EXPECT_TRUE(box.process->ownership->handing_over());
    while (box.process) RunFor(1ms);
    box.idle_until = kNever;
    ExpectDrained(box, working);
  }
}

TEST_F(HandOver, ARelayFrozenPastItsLeaseIsFencedOff) {
  Box& frozen = AddBox();
  AddBox();
  RunFor(1min);
  frozen.idle_until = kNever;
  RunFor(1min);
  EXPECT_EQ(Split(), std::multiset{7});
  frozen.idle_until = {};
  RunFor(1min);
  EXPECT_EQ(Split(), (std::multiset{3, 4}));
  EXPECT_THAT(messages, ::testing::HasSubstr("another reader has taken it"));
  ExpectAllDelivered();
}

TEST_F(HandOver, ARelayThatCannotReachTheHubGivesItsLeasesToOneThatCan) {
  Box& cut_off = AddBox();
  AddBox();
  RunFor(1min);
  cut_off.hub_cut_until = kNever;
  RunFor(1min);
  EXPECT_EQ(Split(), std::multiset{7});
  ExpectAllDelivered();
  cut_off.hub_cut_until = {};
  RunFor(1min);
  EXPECT_EQ(Split(), (std::multiset{3, 4}));
}

TEST_F(HandOver, WhileNoRelayCanReachTheHubNoLeaseMoves) {
  AddBox();
  AddBox();
  RunFor(1min);
  for (Box& box : boxes) box.hub_cut_until = kNever;
  RunFor(5min);
  EXPECT_EQ(Split(), (std::multiset{3, 4}));
}

TEST_F(HandOver, WhileTheStoreIsDownEachKeepsWhatItHasEvenOverARestart) {
  Box& restarted = AddBox();
  const Box& other = AddBox();
  RunFor(1min);
  const auto partitions_of_the_other = [&] {
    std::set<std::string> held;
    for (const auto& [partition, lease] : store.leases) {
      if (lease.first.owner == other.process->context.log.id()) held.insert(partition);
    }
    return held;
  };
  const std::set<std::string> before = partitions_of_the_other();
  store.down_until = kNever;
  restarted.process.reset();
  RunFor(3 * kLease);
  ExpectAllDelivered();
  store.down_until = {};
  RunFor(1min);
  EXPECT_EQ(Split(), (std::multiset{3, 4}));
  EXPECT_EQ(partitions_of_the_other(), before);
}

}  // namespace
}  // namespace forebay::simulation
