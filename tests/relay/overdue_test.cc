// A part that waits for an answer which does not come cannot say so itself.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

class Overdue : public Scenario {
 protected:
  std::vector<std::string> Troubles() {
    std::vector<std::string> troubles;
    for (const Condition& condition : context().health.Conditions()) {
      if (condition.state != State::kOk)
        troubles.push_back(condition.part.name + ": " + Message(condition.last_error));
    }
    return troubles;
  }
};

TEST_F(Overdue, ASyncThatHangsIsReportedWithinTenSecondsAndNotAfterItEnds) {
  StartHealthy();
  std::vector<std::vector<std::string>> seen;
  disk.fault = [&] {
    for (const Duration more : {3s, 6s}) {
      world.clock.now += more;
      seen.push_back(Troubles());
    }
    return Ok();
  };
  Send(kHttp, 1);
  ASSERT_OK(context().log.Commit());
  EXPECT_THAT(seen, ElementsAre(IsEmpty(), ::testing::Contains(testing::HasSubstr(
                                               "log: the disk has not finished a write for 9"))));
  EXPECT_TRUE(Printed("log: waiting"));
  EXPECT_THAT(Troubles(), testing::Not(::testing::Contains(::testing::StartsWith("log"))));
  EXPECT_TRUE(Printed("log: ok: working again"));
}

TEST_F(Overdue, AQueueThatStopsAnsweringIsReportedBeforeItsTimeOut) {
  StartHealthy();
  queue.Reconnect();
  RUN_UNTIL((queue.Reconnect(), !Troubles().empty()));
  EXPECT_THAT(Troubles(), ElementsAre(testing::HasSubstr("the queue has not answered for 7")));
}

}  // namespace
}  // namespace forebay::simulation
