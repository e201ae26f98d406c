// Events of several records, and sources with a route.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using ::testing::Each;
using ::testing::Pair;

class Records : public Scenario {
 protected:
  // Returns its records.
  std::vector<std::string> SendEvent(const std::vector<std::string>& kinds, Input input = kHttp) {
    return RecordsOf(Produce(input, world.NewEvent(kinds)));
  }
  void ExpectNoCopies() const { EXPECT_THAT(world.rows, Each(Pair(::testing::_, 1))); }
  std::int64_t Letters() { return std::ssize(DeadLetterIds(*this)); }
};

TEST_F(Records, AnEventSpansRequestsAndARestartGoesOnInsideIt) {
  settings.batching.max_batch_rows = 2;
  settings.batching.max_in_flight_bytes = 1;
  StartHealthy();
  SendEvent(std::vector<std::string>(60, "good"));
  RUN_UNTIL(world.rows.size() >= 30);
  table.down_until = world.Now() + 1min;
  RunFor(30s);
  ASSERT_OK(context().log.Commit(storage::Sync::kWithWitness));
  EXPECT_EQ(LaneOf(kHttp).acked(), 0);
  Boot();
  RUN_UNTIL(Pending() == 0);
  EXPECT_EQ(world.rows.size(), 64);
  ExpectNoCopies();
}

TEST_F(Records, BadRecordsMakeOneLetterAndARetrySendsOnlyThose) {
  settings.batching.max_batch_rows = 2;
  StartHealthy();
  const auto records = SendEvent({"good", "bad", "good", "noise", "good", "bad", "good"});
  RUN_UNTIL(Letters() == 1 && Pending() == 0);
  EXPECT_THAT(world.dead_records, ::testing::UnorderedElementsAre(records[1], records[5]));
  EXPECT_EQ(world.rows.size(), 8);
  EXPECT_EQ(context().shared.counters(kHttpKind).filtered, 1);

  world.bad_events_fixed = true;
  ASSERT_OK(RetryDeadLetters(*this));
  RUN_UNTIL(world.rows.size() == 10 && Pending() == 0);
  EXPECT_EQ(Letters(), 0);
  EXPECT_EQ(context().shared.counters(kHttpKind).filtered, 1);
  ExpectNoCopies();
}

TEST_F(Records, OnlyTheRecordThatTheTableRefusesIsMissing) {
  StartHealthy();
  std::vector<std::string> kinds(100, "good");
  kinds[40] = "poison";
  const auto records = SendEvent(kinds);
  RUN_UNTIL(Letters() == 1 && Pending() == 0);
  EXPECT_THAT(world.dead_records, ElementsAre(records[40]));
  EXPECT_EQ(world.rows.size(), 4 + 99);
  ExpectNoCopies();
}

class Routes : public Records {
 protected:
  Routes() { settings.route = 0; }

  std::string NewRecord(const std::string& kind, bool routed) {
    std::string record;
    while (record.empty() || IsRouted(record, settings.route) != routed)
      record = world.NewBody(kind);
    return record;
  }
  // The route's table goes down for good, and then a third of 30 hub events wait for it.
  void FallBehind() {
    StartHealthy();
    route_table.down_until = kNever;
    Trickle(kPartition0, 30);
    RUN_UNTIL(LaneOf(kPartition0).cursor("").acked.sequence == 30);
    RunFor(10s);
    ASSERT_OK(context().log.Commit(storage::Sync::kWithWitness));
    ASSERT_EQ(Delivered(), 4 + 20);
  }
};

TEST_F(Routes, ATableThatIsDownHoldsOnlyItsRouteAndTheCheckpoint) {
  FallBehind();
  EXPECT_LE(store.hub["0"].sequence, 2);
  EXPECT_LE(LaneOf(kPartition0).truncated.sequence, 2);
  Boot();
  route_table.down_until = {};
  RUN_UNTIL(Delivered() == 34 && store.hub["0"].sequence == 30);
  ExpectNoCopies();
}

TEST_F(Routes, WhatARemovedRouteHadNotDeliveredGoesToTheSourcesTable) {
  FallBehind();
  settings.route.reset();
  Boot();
  RUN_UNTIL(Delivered() == 34 && Pending() == 0);
}

TEST_F(Routes, AChangedRouteLeavesNoRecordToNeitherTable) {
  FallBehind();
  settings.route = 1;
  route_table.down_until = {};
  Boot();
  RUN_UNTIL(Delivered() == 34 && Pending() == 0);
}

TEST_F(Routes, ANewRouteTakesItsShareOfTheBacklog) {
  settings.route.reset();
  StartHealthy();
  table.down_until = kNever;
  Send(kHttp, 30);
  RUN_UNTIL(Pending() == 30);
  settings.route = 0;
  Boot();
  RUN_UNTIL(route_table.first_copies.size() == 10);
  table.down_until = {};
  RUN_UNTIL(Delivered() == 34);
  ExpectNoCopies();
}

TEST_F(Routes, EachTableHasItsOwnLetterForAnEvent) {
  StartHealthy();
  SendEvent({"bad", "bad", "bad", "good", "good", "good"});
  RUN_UNTIL(Letters() == 2 && Pending() == 0);
  world.bad_events_fixed = true;
  ASSERT_OK(RetryDeadLetters(*this));
  RUN_UNTIL(world.rows.size() == 10 && Pending() == 0);
  ExpectNoCopies();
}

TEST_F(Routes, ARefusedRowOfARareRouteIsFoundBehindManyOtherMessages) {
  settings.queue.delete_after = relay::DeleteAfter::kAck;
  StartHealthy();
  Produce(kQueue, NewRecord("poison", /*routed=*/true));
  for (int i = 0; i < 10 * settings.queue.max_in_flight; ++i)
    Produce(kQueue, NewRecord("good", /*routed=*/false));
  Produce(kQueue, NewRecord("good", /*routed=*/true));
  RUN_UNTIL(Letters() == 1 && Pending() == 0 && Delivered() == 305);
}

TEST_F(Routes, ARefusedRowOfARareRouteBecomesALetterOnceTheLogHasNoRoomForALaterOne) {
  settings.max_size = 1 << 20;
  world.padding = 6000;
  StartHealthy();
  for (int i = 0; i < 2; ++i) Produce(kHttp, NewRecord("poison", /*routed=*/true));
  RUN_UNTIL(Printed("No later row has been accepted"));
  while (refused_posts == 0) {
    ASSERT_EQ(Letters(), 0);
    Produce(kHttp, NewRecord("good", /*routed=*/false));
    Step();
  }
  RUN_UNTIL(Letters() == 2 && Pending() == 0);
}

TEST_F(Routes, UnderDropOldestARouteThatIsDownCostsTheOtherTableNothing) {
  settings.max_size = 256 << 10;
  settings.drop_oldest = true;
  world.padding = 2000;
  StartHealthy();
  route_table.down_until = kNever;
  const std::size_t before = table.first_copies.size();
  for (int i = 0; i < 600; ++i) {
    Send(kHttp, 1);
    RunFor(500ms);
  }
  RUN_UNTIL(table.first_copies.size() == before + 400);
  EXPECT_EQ(refused_posts, 0);
  EXPECT_THAT(Losses(), ::testing::Not(IsEmpty()));
}

TEST_F(Routes, ALossIsRecordedOnceWhenBothTablesMeetItBeforeTheDiskTakesTheRecord) {
  StartHealthy();
  table.down_until = route_table.down_until = kNever;
  for (int count = 1; count <= 3; ++count) {
    Send(kHttp, 1);
    RUN_UNTIL(Pending() == count);
  }
  RunFor(10s);  // or else the copy that delivery has opened would still arrive whole
  DamageBlocks(kHttpKind, [](storage::Sequence last) { return last == 2; });
  auditor.allowed_causes.insert(SkipCause::kDamaged);
  disk_fails_until = world.Now() + 1min;
  table.down_until = route_table.down_until = {};
  RunFor(1min);
  RUN_UNTIL(Pending() == 0 && store.others[kHttpKind].sequence == 3);
  EXPECT_THAT(Ranges(store.skips), ElementsAre("2 to 2"));
}

TEST_F(Routes, ADamagedLetterLeavesAloneTheRecordOfWhatARouteLost) {
  StartHealthy();
  route_table.down_until = kNever;
  Produce(kHttp, NewRecord("good", /*routed=*/true));
  RUN_UNTIL(Pending() == 1);
  Produce(kHttp, NewRecord("bad", /*routed=*/false));
  RUN_UNTIL(Letters() == 1);
  ASSERT_OK(DropBacklog(*this, LaneOf(kHttp).id, 2));
  for (auto& [key, value] : disk.current[storage::DeadLetterSpace(kHttpKind)]) {
    if (storage::TagOf(key) == storage::Tag::kDeadLetterGroup) ++value.back();
  }
  ASSERT_OK(DropDeadLetters(*this));
  EXPECT_THAT(Ranges(Losses()), ElementsAre("1 to 2"));
}

TEST_F(Routes, ATableThatIsAheadLeavesRoomForTheDeadLettersOfOneThatIsBehind) {
  settings.max_size = 1 << 20;
  world.padding = 6000;
  StartHealthy();
  route_table.down_until = kNever;
  table.down_until = kNever;
  while (refused_posts == 0) {
    for (const bool routed : {true, false}) {
      for (const char* kind : {"bad", "good"}) Produce(kHttp, NewRecord(kind, routed));
    }
    Step();
  }
  disk.bytes["the other sources"] = context().space.budget().RoomForDeadLetters() - 120'000;
  RunFor(30s);
  table.down_until = {};
  RUN_UNTIL(Printed("no room for its dead letter until the source's older events are delivered"));
  route_table.down_until = {};
  RUN_UNTIL(Pending() == 0);
  EXPECT_FALSE(Printed("no room for another dead letter")) << messages;
}

TEST_F(Routes, AQueueKeepsTheMessageOfALostEventThatAllCursorsHavePassedOutOfTurn) {
  settings.queue.delete_after = relay::DeleteAfter::kAck;
  StartHealthy();
  table.down_until = route_table.down_until = kNever;
  Send(kQueue, 1);
  RUN_UNTIL(Pending() == 1);
  const std::string lost = Produce(kQueue, world.NewBody("good"));
  RUN_UNTIL(Pending() == 2);
  auditor.allowed_causes.insert(SkipCause::kDamaged);
  const storage::Lane lane = LaneOf(kQueue);
  context().log.Stage([&](storage::Change& change) {
    for (storage::Cursor cursor : lane.cursors) {
      cursor.AddAhead({2, 2});
      change.MoveCursor(lane.id, cursor);
    }
    context().ledger.losses.Record(change, {SkipOf(lane, SkipCause::kDamaged, {2, 2}, 1)});
  });
  RunFor(1min);
  EXPECT_TRUE(queue.Has(lost));
}

}  // namespace
}  // namespace forebay::simulation
