#include <ranges>
#include "tests/simulation/reducing_gateway.h"

namespace forebay::simulation {
namespace {

class Windows : public ::testing::Test, public ReducingGateway {
 protected:
  Windows() { source.rows.reducing->window = {.every = 1min}; }

  // One sample of each series, whose time is so many seconds into the device's day.
  void PostSecond(std::int64_t second, int series = 2) {
    std::vector<Measurement> event;
    event.reserve(series);
    for (int i = 0; i < series; ++i)
      event.push_back({fmt::format("s{}", i), second * 1'000'000, 1});
    Post(event);
  }
  std::set<std::int64_t> Sizes() const {
    std::set<std::int64_t> sizes;
    for (const ReducedRow& row : rows) sizes.insert(row.samples);
    return sizes;
  }
};

TEST_F(Windows, NoKillSendsHalfOfOneAndTheCursorWaitsForItsRow) {
  Boot();
  for (int second = 0; second < 300; ++second) {
    PostSecond(second);
    for (const Instant next = world.Now() + 800ms;
         world.Now() < next || lane().durable.sequence < second;)
      Step();
    if (second == 59) {
      EXPECT_EQ(lane().acked(), storage::kBeforeFirst);
    }
    if (second % 17 == 0) Boot();
  }
  Drain();
  EXPECT_EQ(rows.size(), 10);
  EXPECT_THAT(Sizes(), ::testing::ElementsAre(60));
}

TEST_F(Windows, SamplesThatASourceHeldWhileTheRelayWasDownJoinTheirWindow) {
  Boot();
  for (int second = 0; second < 30; ++second) PostSecond(second);
  RunFor(5s);
  world.clock.now += 1h;
  Boot();
  RunFor(5s);
  for (int second = 30; second < 60; ++second) PostSecond(second);
  Drain();
  EXPECT_THAT(Sizes(), ::testing::ElementsAre(60));
}

TEST_F(Windows, ABacklogOfMoreThanThePlanHoldsGivesWholeOnes) {
  source.rows.reducing->window->every = 2s;
  table.down_until = kNever;
  Boot();
  for (int second = 0; second < 100; ++second, Step()) PostSecond(second, 1000);
  table.down_until = {};
  Drain();
  EXPECT_EQ(rows.size(), 50'000);
  EXPECT_THAT(Sizes(), ::testing::ElementsAre(2));
}

TEST_F(Windows, ADamagedBlockCostsOnlyItsOwnSamples) {
  Boot();
  PostSecond(0);
  while (stored.empty()) Step();
  RunFor(3s);
  // The windows' first samples are read by now, and their rows wait.
  for (auto& [key, value] : disk.current[storage::BlockSpace(source.name)]) {
    if (storage::TagOf(key) == storage::Tag::kBlock) ++value.front();
  }
  disk.synced = disk.current;
  for (const int second : {1, 2}) PostSecond(second);
  Drain();
  EXPECT_TRUE(IsLost(0));
  EXPECT_EQ(rows.size(), 2);
  EXPECT_THAT(Sizes(), ::testing::ElementsAre(2));
}

TEST_F(Windows, DamageInsideOneThatWasClosedBeforeAKillDoesNotStopTheLane) {
  table.down_until = kNever;
  source.target.batching.max_batch_rows = 1;
  Boot();
  for (const int second : {0, 1, 2}) {
    PostSecond(second);
    RunFor(3s);
  }
  // The first row goes, and the second row keeps the cursor in front of both windows.
  table.down_until = {};
  while (rows.empty()) Step();
  table.down_until = kNever;
  Boot();
  auto& blocks = disk.current[storage::BlockSpace(source.name)];
  for (auto& [key, value] : blocks | std::views::reverse) {
    if (storage::TagOf(key) != storage::Tag::kBlock) continue;
    ++value.front();
    break;
  }
  disk.synced = disk.current;
  table.down_until = {};
  RunFor(2min);
  EXPECT_TRUE(lane().drained());
  EXPECT_TRUE(IsLost(2));
}

TEST_F(Windows, TheSamplesOfARefusedRowGoWithoutWaitingForALaterWindow) {
  Boot();
  for (int second = 0; second < 5; ++second)
    Post({{"s", second * std::int64_t{1'000'000}, second == 2 ? Measurement::kRefused : 1}});
  Drain();
  EXPECT_EQ(rows.size(), 4);
  EXPECT_THAT(DeadRecords(), ::testing::ElementsAre(relay::RecordId{2}));
}

TEST_F(Windows, TheirMarksLeaveTheLogWithTheirEvents) {
  const auto memos = [this] {
    return std::ranges::count_if(disk.current[storage::kMetaSpace], [](const auto& entry) {
      return storage::TagOf(entry.first) == storage::Tag::kMemo;
    });
  };
  Boot();
  RunFor(3s);
  const auto before = memos();
  for (int second = 0; second < 200; ++second, RunFor(1s)) PostSecond(second);
  Drain();
  EXPECT_EQ(memos(), before);
}

TEST(Changes, ATricklesFewRowsShareOneRequest) {
  ReducingGateway gateway;
  gateway.source.rows.reducing->on_change.emplace();
  gateway.source.target.batching.max_batch_delay = 20min;
  gateway.Boot();
  gateway.RunFor(5s);
  for (int event = 0; event < 3000; ++event, gateway.Step())
    gateway.Post({{"level", gateway.WallMicros() + event, event / 1000}});
  EXPECT_EQ(gateway.rows.size(), 0);
  while (gateway.rows.empty()) gateway.Step();
  EXPECT_EQ(gateway.rows.size(), 3);
}

}  // namespace
}  // namespace forebay::simulation
