// A hub that fails over can lose its newest events, and give their numbers to others.
#include "tests/simulation/commands.h"
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

class FailOver : public Scenario {
 protected:
  void SetUp() override {
    // The auditor takes each number of a hub to stand for one event.
    store.on_advance = [] {};
    auditor.allowed_causes.insert(SkipCause::kUnknownCount);
  }
  void ReadTwenty() {
    StartHealthy();
    Send(kPartition0, 20);
    RUN_UNTIL(store.hub["0"].sequence == 20);
    RunFor(5s);
  }
  // The last five go, and ten others come.
  void LoseTheTailAndRefill() {
    DisconnectHub(kNever);
    Hub::Partition& partition = hub.partition("0");
    partition.events.erase(partition.events.upper_bound(15), partition.events.end());
    partition.last = 15;
    Send(kPartition0, 10);
    DisconnectHub({});
  }
  void ExpectEveryNewEventAndARecord() {
    RUN_UNTIL(Delivered() == 34 && store.hub["0"].sequence == 25);
    ASSERT_EQ(Losses().size(), 1);
    EXPECT_EQ(Losses().front().cause, SkipCause::kUnknownCount);
    EXPECT_THAT(Losses().front().reason, testing::HasSubstr("after sequence 20"));
  }
};

TEST_F(FailOver, IsNoticedAtAReconnect) {
  ReadTwenty();
  LoseTheTailAndRefill();
  ExpectEveryNewEventAndARecord();
}

TEST_F(FailOver, IsNoticedAfterARestartThoughTheLogNoLongerHasTheEvent) {
  ReadTwenty();
  RUN_UNTIL(LaneOf(kPartition0).truncated.sequence == 20);
  RunFor(5s);
  LoseTheTailAndRefill();
  Boot();
  ExpectEveryNewEventAndARecord();
}

TEST_F(FailOver, IsNoticedByABoxThatHasOnlyTheCheckpoint) {
  ReadTwenty();
  LoseTheTailAndRefill();
  disk.synced.clear();
  disk.unsynced.clear();
  Boot();
  ExpectEveryNewEventAndARecord();
}

TEST_F(FailOver, StopsOnlyItsPartitionByDefaultUntilAReset) {
  settings.hub.on_gap = relay::OnGap::kStop;
  ReadTwenty();
  LoseTheTailAndRefill();
  RUN_UNTIL(Printed("no longer has the event that was read as sequence 20"));
  RunFor(5s);
  Boot();
  Send(kPartition1, 1);
  RunFor(5min);
  EXPECT_EQ(Delivered(), 25);
  EXPECT_EQ(context().health.state(relay::PartitionPart(OriginOf(kPartition0))), State::kBlocked);

  ASSERT_OK(ResetPartition(*this, kPartition0, 15));
  RUN_UNTIL(Delivered() == 35);
  EXPECT_EQ(Losses().size(), 1);
}

TEST_F(FailOver, TheEventThatIsReadAgainIsNotStoredAgain) {
  ReadTwenty();
  for (int round = 0; round < 5; ++round) {
    DisconnectHub({});
    Send(kPartition0, round % 2);
    RunFor(1min);
  }
  EXPECT_EQ(Rows(), 26);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FailOver, TheCheckDoesNotStarveALinkThatCarriesOneEventAtATime) {
  ReadTwenty();
  DisconnectHub(kNever);
  Send(kPartition0, 4);
  hub.events_on_a_link = 1;
  DisconnectHub({});
  RUN_UNTIL(Delivered() == 28);
}

}  // namespace
}  // namespace forebay::simulation
