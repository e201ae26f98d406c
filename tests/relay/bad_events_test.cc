// Floods of bad events, and tables that refuse every row.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using BadEvents = Scenario;

TEST_F(BadEvents, AFloodFromOneDeviceStopsNoOther) {
  StartHealthy();
  Send(kHttp, 1500, "bad");
  Send(kHttp, 5);
  RUN_UNTIL(Delivered() == 9 && Pending() == 0);
  EXPECT_EQ(world.dead_letters.size(), 1500);
}

TEST_F(BadEvents, LettersThatFillTheLogPauseIntakeAndLoseNothing) {
  settings.max_size = 1 << 20;
  world.padding = 6000;
  StartHealthy();
  while (!Printed("dead letters take") && !Printed("no room for another dead letter")) {
    ASSERT_LT(refused_posts, 10'000) << messages;
    Trickle(kHttp, 1, "bad");
  }
  EXPECT_THAT(Losses(), IsEmpty());
  Send(kQueue, 3);
  RUN_UNTIL(Delivered() == 7);
  world.bad_events_fixed = true;
  for (int round = 0; round < 1000 && !DeadLetterIds(*this).empty(); ++round) {
    RetryDeadLetters(*this).IgnoreError();  // it refuses while earlier retries fill the log
    RunFor(5s);
  }
  RUN_UNTIL(Pending() == 0);
  for (const std::string& body : owed) EXPECT_TRUE(world.delivered.contains(body)) << body;
}

TEST_F(BadEvents, ATableThatRefusesEveryRowHoldsThemThoughTheLogIsFull) {
  settings.max_size = 1 << 20;
  world.padding = 60'000;
  StartHealthy();
  table.refuses_all_until = kNever;
  while (refused_posts == 0) Trickle(kHttp, 1);
  RunFor(20min);
  EXPECT_THAT(DeadLetterIds(*this), IsEmpty());
  table.refuses_all_until = {};
  RUN_UNTIL(Pending() == 0);
  EXPECT_THAT(DeadLetterIds(*this), IsEmpty());
}

}  // namespace
}  // namespace forebay::simulation
