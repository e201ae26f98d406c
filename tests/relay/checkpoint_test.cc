// How checkpoints follow acks, and what happens when the checkpoint store fails or forgets.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using Checkpoints = Scenario;

TEST_F(Checkpoints, NeitherTheyNorTruncationPassAnUnacknowledgedRow) {
  StartHealthy();
  table.silent_until = kNever;
  Send(kPartition0, 40);
  RunFor(5min);
  EXPECT_EQ(store.hub["0"].sequence, 0);
  EXPECT_EQ(LaneOf(kPartition0).truncated.sequence, 0);
  EXPECT_EQ(Pending(), 40);
}

TEST_F(Checkpoints, TheStoreHoldsUpNeitherDeliveryNorTruncationEvenOverARestart) {
  StartHealthy();
  store.down_until = kNever;
  Send(kPartition0, 40);
  RUN_UNTIL(Delivered() == 44 && Printed("lakebase: waiting"));
  Boot();
  Send(kPartition0, 40);
  RUN_UNTIL(Delivered() == 84 && LaneOf(kPartition0).truncated.sequence == 80);
  EXPECT_EQ(LaneOf(kPartition0).checkpointed.sequence, 0);
  store.down_until = {};
  RUN_UNTIL(store.hub["0"].sequence == 80);
}

TEST_F(Checkpoints, AnOldCopyOfTheLogResumesFromTheStoreWhenThatIsLater) {
  StartHealthy();
  const testing::MemoryDisk old = disk;
  Send(kPartition0, 40);
  RUN_UNTIL(store.hub["0"].sequence == 40);
  disk = old;
  disk.on_synced = [](auto /*batch*/) {};  // the auditor follows one disk only
  Boot();
  Send(kPartition0, 40);
  RUN_UNTIL(store.hub["0"].sequence == 80);
  EXPECT_EQ(Rows(), 84);
}

TEST_F(Checkpoints, AfterARestoreAnIdleRelayWritesEverythingAgain) {
  StartHealthy();
  const Store::Backup backup = store.tables();
  Send(kPartition1, 1, "bad");
  Send(kPartition1, 9);
  Send(kPartition0, 5);
  RUN_UNTIL(store.hub["1"].sequence == 10 && store.hub["0"].sequence == 5);
  RunFor(1min);
  store.tables() = backup;
  RUN_UNTIL(store.hub["1"].sequence == 10 && store.hub["0"].sequence == 5);
  EXPECT_TRUE(store.Has(OriginOf(kPartition1), 1));
  EXPECT_TRUE(Printed("as after a restore from a backup"));
}

TEST_F(Checkpoints, ARestoreIsNoticedAcrossARestartEvenIfTheLastSkipWasARetry) {
  StartHealthy();
  Send(kHttp, 1, "bad");
  RUN_UNTIL(store.skips.size() == 1);
  const Store::Backup backup = store.tables();
  DisconnectHub(kNever);
  Send(kPartition0, 5);
  ASSERT_OK(ResetPartition(*this, kPartition0, 5));
  ASSERT_OK(RetryDeadLetters(*this));
  RunFor(1min);
  store.tables() = backup;
  Boot();
  RunFor(10s);
  EXPECT_THAT(Ranges(store.skips), ::testing::Contains("1 to 5"));
}

TEST_F(Checkpoints, ARestoreIsNoticedIfAllThatItLostIsTheLossOfAReplay) {
  settings.keep_delivered = 1h;
  StartHealthy();
  const Store::Backup backup = store.tables();
  table.down_until = kNever;
  ASSERT_OK(Replay(*this, LaneOf(kHttp)));
  ASSERT_OK(DropBacklog(*this, context().log.Lanes().back().id, 0));
  RUN_UNTIL(store.skips.size() == 1);
  RunFor(1min);
  store.tables() = backup;
  Boot();
  RUN_UNTIL(store.skips.size() == 1);
}

TEST_F(Checkpoints, AfterItsTablesAreDroppedOneBusyPartitionBringsBackTheIdleOnes) {
  StartHealthy();
  Send(kPartition1, 1, "bad");
  RUN_UNTIL(store.hub["1"].sequence == 1);
  store.tables() = Store::Backup();
  Send(kPartition0, 1);
  RunFor(10s);
  EXPECT_EQ(store.hub.size() + store.others.size(), 4);
  EXPECT_TRUE(store.Has(OriginOf(kPartition1), 1));
}

TEST_F(Checkpoints, ALocalReadErrorIsNotTakenForAnOutageOfTheStore) {
  StartHealthy();
  store.down_until = kNever;
  Send(kPartition0, 1, "bad");
  RUN_UNTIL(Printed("lakebase: waiting"));
  disk.read_fault = [] { return Fail(Code::kUnavailable, "I/O error"); };
  store.down_until = {};
  RUN_UNTIL(Printed("log reads: waiting: checkpoints wait, since the log cannot be read"));
  for (const Condition& condition : context().health.Conditions()) {
    if (condition.part.stage != Part::Stage::kLakebase) continue;
    EXPECT_THAT(Message(condition.last_error), ::testing::Not(::testing::HasSubstr("I/O")));
  }
  disk.read_fault = [] { return Ok(); };
  RUN_UNTIL(store.hub["0"].sequence == 1);
}

}  // namespace
}  // namespace forebay::simulation
