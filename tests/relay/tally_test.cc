// A lane's tally counts every row that its numbers have in the table, or else says that it may not.
#include "relay/ledger/tallies.h"
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

class Tally : public Scenario {
 protected:
  storage::Outcomes Counted(Input input = kHttp, const std::string& route = "") {
    return LaneOf(input).cursor(route).outcomes;
  }
  bool Exact(Input input = kHttp) {
    RunFor(2s);
    return relay::TalliesAreExact(context().log, LaneOf(input).id);
  }
  void RetryOnceThereAre(std::size_t letters) {
    RUN_UNTIL(DeadLetterIds(*this).size() == letters && Pending() == 0);
    world.bad_events_fixed = true;
    ASSERT_OK(RetryDeadLetters(*this));
    RUN_UNTIL(Pending() == 0);
  }
};

TEST_F(Tally, ARetriedLetterCountsAsDeliveredAndOutlivesARestart) {
  StartHealthy();
  Send(kHttp, 3, "bad");
  RetryOnceThereAre(3);
  EXPECT_TRUE(Exact());
  Boot();
  EXPECT_EQ(Counted(), (storage::Outcomes{.delivered = 4}));
  EXPECT_EQ(Counted(kQueue), (storage::Outcomes{.delivered = 1}));
}

TEST_F(Tally, ALetterThatIsStillBadOrIsDroppedChangesNothing) {
  StartHealthy();
  Send(kHttp, 2, "bad");
  RUN_UNTIL(DeadLetterIds(*this).size() == 2);
  ASSERT_OK(RetryDeadLetters(*this));
  RUN_UNTIL(DeadLetterIds(*this).size() == 2);
  ASSERT_OK(DropDeadLetters(*this));
  EXPECT_TRUE(Exact());
  EXPECT_EQ(Counted(), (storage::Outcomes{.delivered = 1, .dead_letters = 2}));
}

TEST_F(Tally, ARetriedLetterOfARouteCountsForThatRoute) {
  settings.route = 0;
  StartHealthy();
  const std::int64_t before = Counted(kHttp, kRoute).delivered;
  Send(kHttp, 3, "bad");
  RetryOnceThereAre(3);
  EXPECT_TRUE(Exact());
  EXPECT_EQ(Counted(kHttp, kRoute).delivered, before + 1);
  EXPECT_EQ(Counted().delivered + Counted(kHttp, kRoute).delivered, 4);
}

TEST_F(Tally, AnEventThatMayHaveHadARowIsNotCountedTwice) {
  StartHealthy();
  Produce(kHttp, world.NewEvent({"good", "bad"}));
  RetryOnceThereAre(1);
  EXPECT_EQ(Counted().delivered, 2);
  EXPECT_FALSE(Exact());
  EXPECT_TRUE(Exact(kQueue));
}

TEST_F(Tally, EventsThatAreFetchedAgainCountAsDelivered) {
  StartHealthy();
  table.down_until = kNever;
  Send(kPartition0, 4);
  RUN_UNTIL(Pending() == 4);
  DamageBlocks(kHubKind, [](storage::Sequence last) { return last > 0; });
  table.down_until = {};
  Boot();
  RUN_UNTIL(Delivered() == 8 && Pending() == 0);
  EXPECT_TRUE(Exact(kPartition0));
  EXPECT_EQ(Counted(kPartition0).delivered, 5);
}

TEST_F(Tally, AnImportUnderTheLanesNumbersMakesItInexact) {
  StartHealthy();
  ASSERT_OK(Import(*this, 0, 2));
  RUN_UNTIL(Delivered() == 6 && Pending() == 0);
  EXPECT_FALSE(Exact());
}

}  // namespace
}  // namespace forebay::simulation
