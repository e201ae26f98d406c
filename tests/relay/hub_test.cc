// Where a partition starts, and what happens when the hub no longer has its next event.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

class HubGaps : public Scenario {
 protected:
  // While the relay cannot reach it, the hub gets events 1 to 10 and loses the first five.
  void MissFiveOfTen() {
    DisconnectHub(kNever);
    Send(kPartition1, 10);
    hub.partition("1").begin = 6;
    DisconnectHub({});
  }
};

TEST_F(HubGaps, EarliestBeginsAtTheOldestEventKept) {
  hub.partition("0") = {.begin = 7, .last = 6};
  Send(kPartition0, 3);
  Boot();
  RUN_UNTIL(Delivered() == 3);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(HubGaps, AHoleInTheNumberingIsPassed) {
  settings.hub.on_gap = relay::OnGap::kStop;
  StartHealthy();
  hub.partition("0").last += 5;
  Send(kPartition0, 2);
  RUN_UNTIL(Delivered() == 6 && store.hub["0"].sequence == 7);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(HubGaps, EventsThatExpiredAreALossThoughTheDescribedBeginningLags) {
  StartHealthy();
  auditor.allowed_causes.insert(SkipCause::kExpired);
  hub.partition("1").begin_lags_by = 6;
  MissFiveOfTen();
  RUN_UNTIL(Delivered() == 9 && Pending() == 0);
  EXPECT_THAT(Ranges(Losses()), ElementsAre("1 to 5"));
}

TEST_F(HubGaps, OnGapStopAppliesThoughTheDescribedBeginningLags) {
  settings.hub.on_gap = relay::OnGap::kStop;
  StartHealthy();
  hub.partition("1").begin_lags_by = 5;
  MissFiveOfTen();
  RUN_UNTIL(Printed("retention removed sequence 1 to 5"));
  RunFor(5min);
  EXPECT_EQ(Delivered(), 4);
  EXPECT_FALSE(Printed("partition 1: ok"));
}

TEST_F(HubGaps, ExpiredEventsStopOnlyTheirPartitionUntilAReset) {
  settings.hub.on_gap = relay::OnGap::kStop;
  StartHealthy();
  MissFiveOfTen();
  RUN_UNTIL(Printed("run `forebay partition reset eventhubs 1 --to earliest`"));
  Send(kPartition0, 3);
  RunFor(5min);
  EXPECT_EQ(Delivered(), 7);
  ASSERT_OK(ResetPartition(*this, kPartition1, 5));
  RUN_UNTIL(Delivered() == 12);
  EXPECT_EQ(context().health.state(relay::PartitionPart(OriginOf(kPartition1))), State::kOk);
  EXPECT_THAT(Ranges(Losses()), ElementsAre("1 to 5"));
}

TEST_F(HubGaps, InACompactedHubAGapIsCountedAndIsNoLoss) {
  settings.hub.compacted = true;
  StartHealthy();
  MissFiveOfTen();
  RUN_UNTIL(Delivered() == 9 && Printed("passed 5 sequence numbers that have no event"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(HubGaps, ARecreatedHubStopsAndItsOldBacklogDrains) {
  settings.hub.on_gap = relay::OnGap::kStop;
  StartHealthy();
  table.down_until = kNever;
  Send(kPartition0, 10);
  RUN_UNTIL(Pending() == 10);
  hub.generations[++hub.created_at_ms];
  Send(kPartition0, 30);
  RUN_UNTIL(context().health.state(relay::PartitionPart(OriginOf(kPartition0))) == State::kBlocked);
  table.down_until = {};
  RunFor(5min);
  EXPECT_EQ(Delivered(), 14);
}

TEST_F(HubGaps, AResetKeepsTheBacklogAndHoldsAcrossARestartAndAStoreOutage) {
  StartHealthy();
  table.down_until = store.down_until = kNever;
  Send(kPartition0, 10);
  RUN_UNTIL(Pending() == 10);
  ASSERT_OK(ResetPartition(*this, kPartition0, 5));
  RUN_UNTIL(Pending() == 15);
  DisconnectHub(kNever);
  Send(kPartition0, 10);
  ASSERT_OK(ResetPartition(*this, kPartition0, 20));
  Send(kPartition0, 1);
  Boot();
  DisconnectHub({});
  table.down_until = store.down_until = {};
  RUN_UNTIL(store.hub["0"].sequence == 21);
  EXPECT_EQ(Rows(), 4 + 15 + 1);
  EXPECT_THAT(Ranges(store.skips), ElementsAre("11 to 20"));
}

TEST_F(HubGaps, OfADamagedBlockOnlyWhatTheHubNoLongerHasIsLost) {
  StartHealthy();
  table.down_until = kNever;
  Send(kPartition0, 5);
  RUN_UNTIL(Pending() == 5);
  DamageBlocks(kHubKind, [](storage::Sequence /*last*/) { return true; });
  hub.partition("0").begin = 3;
  auditor.allowed_causes.insert(SkipCause::kDamagedAndExpired);
  Boot();
  table.down_until = {};
  RUN_UNTIL(store.hub["0"].sequence == 5);
  EXPECT_EQ(Delivered(), 4 + 3);
  EXPECT_THAT(Ranges(store.skips), ElementsAre("1 to 2"));
}

}  // namespace
}  // namespace forebay::simulation
