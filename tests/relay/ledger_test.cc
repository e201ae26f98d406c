// The life of lanes, loss records and dead letters.
#include <random>
#include <set>
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using Ledger = Scenario;

TEST_F(Ledger, ResetsAndRetriesLeaveNoLaneBehindAndMakeNoCommitCostMore) {
  const auto cost_of_a_post = [this] {
    RunFor(30s);
    const std::int64_t before = disk.written;
    Send(kHttp, 1);
    RunFor(30s);
    return disk.written - before;
  };
  StartHealthy();
  Send(kQueue, 1, "bad");
  const std::int64_t at_first = cost_of_a_post();
  for (int i = 0; i < 300; ++i) {
    ASSERT_OK(ResetPartition(*this, kPartition0, 0));
    ASSERT_OK(RetryDeadLetters(*this));
    RunFor(2s);
  }
  RUN_UNTIL(context().log.Lanes().size() == 4);
  EXPECT_LT(cost_of_a_post(), 2 * at_first);
  EXPECT_EQ(DeadLetterIds(*this).size(), 1);
}

TEST_F(Ledger, AdjacentLossesBecomeOneRecord) {
  StartHealthy();
  table.down_until = kNever;
  Send(kHttp, 200);
  RUN_UNTIL(Pending() == 200);
  for (int through = 1; through <= 200; ++through)
    ASSERT_OK(DropBacklog(*this, LaneOf(kHttp).id, through));
  EXPECT_THAT(Ranges(Losses()), ElementsAre("1 to 200"));
}

TEST_F(Ledger, EachLostEventIsRecordedOnceAndNoRecordIsReadAgain) {
  StartHealthy();
  disk.on_synced = [](auto /*batch*/) {};  // the auditor would find these losses invented
  const storage::Lane lane = LaneOf(kPartition0);
  std::mt19937 random(7);
  std::set<std::int64_t> lost;
  const auto record = [&] {
    const std::int64_t first = random() % 3000;
    const std::int64_t last = first + random() % 20;
    for (std::int64_t sequence = first; sequence <= last; ++sequence) lost.insert(sequence);
    context().log.Stage([&](storage::Change& change) {
      context().ledger.losses.Record(change, {SkipOf(lane, SkipCause::kExpired, {first, last}, 0)});
    });
  };
  for (int start = 0; start < 3; ++start) {
    record();
    int reads = 0;
    disk.read_fault = [&] { return ++reads, Ok(); };
    for (int i = 0; i < 100; ++i) record();
    const relay::LossTotals totals = context().ledger.losses.Totals().at(kHubKind);
    EXPECT_EQ(reads, 0);
    disk.read_fault = [] { return Ok(); };
    ASSERT_OK(context().log.Commit());
    EXPECT_EQ(totals.events, lost.size());
    EXPECT_EQ(totals.records, Losses().size());
    Restart();
  }
}

TEST_F(Ledger, ADropSurvivesAReloadThatRenamesARouteInTheMiddleOfIt) {
  settings.route = 0;
  StartHealthy();
  table.down_until = route_table.down_until = kNever;
  Send(kHttp, 20);
  RUN_UNTIL(Pending() == 20);
  const storage::LaneId lane = LaneOf(kHttp).id;
  bool renamed = false;
  // The drop reads the loss records after it has looked at the cursors, and before it moves them.
  disk.read_fault = [&] {
    if (!std::exchange(renamed, true)) context().log.SetConsumers(kHttpKind, {{"renamed", 1}});
    return Ok();
  };
  const auto losses = context().ledger.cursors.Drop(lane, 20, SkipCause::kDroppedByOperator, 0);
  EXPECT_TRUE(renamed);
  EXPECT_THAT(Ranges(losses.value()), ElementsAre("1 to 20"));
  EXPECT_EQ(LaneOf(kHttp).cursor("renamed").acked.sequence, 20);
}

TEST_F(Ledger, LossRecordsThatCannotMergeStayBoundedAndKeepTheirCount) {
  constexpr int kLosses = 17'000;
  settings.max_size = 1 << 20;
  settings.has_store = false;
  StartHealthy();
  disk.on_synced = [](auto /*batch*/) {};  // the auditor would find these losses invented
  const storage::Lane lane = LaneOf(kPartition0);
  for (int i = 0; i < kLosses; ++i) {
    context().log.Stage([&](storage::Change& change) {
      context().ledger.losses.Record(
          change, {SkipOf(lane, i == 1 ? SkipCause::kSourceRecreated : SkipCause::kExpired,
                          {2 * i, 2 * i}, i)});
    });
    if (i % 20 == 0) Step(3s);
  }
  RunFor(5s);
  EXPECT_LT(disk.total(), settings.max_size / 8);
  std::int64_t events = 0;
  for (const storage::Skip& loss : Losses()) events += loss.events();
  EXPECT_EQ(events, kLosses);
  // The end of the re-created hub is of unknown size.
  EXPECT_EQ(context().ledger.losses.Totals().at(kHubKind).events, kLosses - 1);
  EXPECT_THAT(Ranges(Losses()), ::testing::Contains("33998 to 33998")) << "the newest stay exact";
  EXPECT_THAT(Ranges(Losses()), ::testing::Contains("2 to 2")) << "and so does the end of a hub";
}

TEST_F(Ledger, ManyLossesAtOneMomentStayExactUntilAQueueCanHaveSeenThem) {
  settings.max_size = 256 << 10;
  settings.has_store = false;
  StartHealthy();
  disk.on_synced = [](auto /*batch*/) {};  // the auditor would find these losses invented
  std::vector<storage::Skip> losses(5000);
  for (int i = 0; i < std::ssize(losses); ++i)
    losses[i] = SkipOf(LaneOf(kQueue), SkipCause::kEvicted, {100 + 2 * i, 100 + 2 * i}, 1);
  context().log.Stage(
      [&](storage::Change& change) { context().ledger.losses.Record(change, losses); });
  ASSERT_OK(context().ledger.losses.Bound());
  EXPECT_EQ(Losses().size(), losses.size());
}

TEST_F(Ledger, ALossThatIsReportedAgainOverwritesNoOtherRecord) {
  StartHealthy();
  disk.on_synced = [](auto /*batch*/) {};  // the auditor would find these losses invented
  const storage::Lane lane = LaneOf(kHttp);
  const auto record = [&](storage::Range range) {
    context().log.Stage([&](storage::Change& change) {
      context().ledger.losses.Record(change, {SkipOf(lane, SkipCause::kDamaged, range, 1)});
    });
  };
  record({1, 2});
  record({6, 8});
  record({6, 8});
  ASSERT_OK(context().log.Commit());
  Boot();
  record({6, 8});
  ASSERT_OK(context().log.Commit());
  EXPECT_THAT(Ranges(Losses()), ElementsAre("1 to 2", "6 to 8"));
}

TEST_F(Ledger, LossesThatALaneStillReachesOverAreNotSummarised) {
  settings.max_size = 256 << 10;
  settings.has_store = false;
  StartHealthy();
  table.down_until = kNever;
  Send(kQueue, 3);
  RUN_UNTIL(Pending() == 3);
  disk.on_synced = [](auto /*batch*/) {};  // the auditor would find these losses invented
  std::vector<storage::Skip> losses(5000);
  for (int i = 0; i < std::ssize(losses); ++i)
    losses[i] = SkipOf(LaneOf(kQueue), SkipCause::kEvicted, {2 + 2 * i, 2 + 2 * i}, i);
  context().log.Stage(
      [&](storage::Change& change) { context().ledger.losses.Record(change, losses); });
  ASSERT_OK(context().ledger.losses.Bound());
  EXPECT_LT(Losses().size(), losses.size());
  EXPECT_THAT(Ranges(Losses()), ::testing::Contains("2 to 2"));
}

TEST_F(Ledger, DroppingARetryLaneNamesOnlyItsOwnEventsAndTellsTheStore) {
  StartHealthy();
  for (int sequence = 1; sequence <= 900; ++sequence)
    Send(kHttp, 1, sequence == 5 || sequence == 900 ? "bad" : "good");
  RUN_UNTIL(Delivered() == 902 && Pending() == 0 && store.skips.size() == 2);
  table.down_until = kNever;
  world.bad_events_fixed = true;
  ASSERT_OK(RetryDeadLetters(*this));
  ASSERT_OK(DropBacklog(*this, context().log.Lanes().back().id, storage::kLastPossible));
  EXPECT_THAT(Ranges(Losses()), ElementsAre("5 to 5", "900 to 900"));
  RUN_UNTIL(Ranges(store.skips) == Ranges(Losses()));
}

TEST_F(Ledger, LossesOfImportsAndReplaysReachTheStore) {
  settings.keep_delivered = 1h;
  StartHealthy();
  table.down_until = kNever;
  ASSERT_OK(Import(*this, 70, 3));
  ASSERT_OK(Replay(*this, LaneOf(kQueue)));
  for (const storage::Lane& lane : context().log.Lanes())
    ASSERT_OK(DropBacklog(*this, lane.id, storage::kLastPossible));
  RUN_UNTIL(Ranges(store.skips) == std::vector<std::string>{"70 to 72", "0 to 0"});
}

class Rename : public Scenario, public ::testing::WithParamInterface<relay::StartMode> {};

TEST_P(Rename, AHubSourceWithANewNameTakesOverTheBacklogAndThePosition) {
  settings.has_store = false;
  StartHealthy();
  table.down_until = kNever;
  Send(kPartition0, 10);
  Send(kPartition0, 1, "bad");
  RUN_UNTIL(Pending() == 11);
  RunFor(3s);
  settings.hub_source = "renamed";
  settings.hub.start_mode = GetParam();
  Boot();
  Send(kPartition0, 10);
  table.down_until = {};
  RUN_UNTIL(Delivered() == 24 && Pending() == 0);
  EXPECT_EQ(Rows(), 24);
  EXPECT_EQ(context().ledger.dead_letters.CountBySource().value().at("renamed").letters, 1);
}

INSTANTIATE_TEST_SUITE_P(All, Rename,
                         ::testing::Values(relay::StartMode::kEarliest, relay::StartMode::kLatest));

}  // namespace
}  // namespace forebay::simulation
