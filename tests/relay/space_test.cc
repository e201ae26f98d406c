// What the space manager does at the cap, on a full volume and with a trickle.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

class Space : public Scenario {
 protected:
  Space() {
    settings.max_size = 1 << 20;
    world.padding = 6000;
  }
  // Sends each of `kinds` in turn to every input, until the HTTP source has been refused.
  void FillTheLog(const std::vector<std::string>& kinds) {
    for (std::size_t i = 0; refused_posts == 0; ++i) Trickle(kHttp, 1, kinds[i % kinds.size()]);
  }
};

enum class Outage { kDown, kSilent, kRefusesAll, kHaltedAtABadEvent };
class DropOldest : public Space, public ::testing::WithParamInterface<std::tuple<Outage, int>> {};

TEST_P(DropOldest, IntakeGoesOnInEveryStateOfTheStream) {
  const auto [outage, streams] = GetParam();
  settings.drop_oldest = true;
  settings.streams = streams;
  settings.bad_events.action = config::OnBadEvent::kStop;
  StartHealthy();
  if (outage == Outage::kDown) table.down_until = kNever;
  if (outage == Outage::kSilent) table.silent_until = kNever;
  if (outage == Outage::kRefusesAll) table.refuses_all_until = kNever;
  for (int i = 0; i < 300; ++i) {
    const bool bad = outage == Outage::kHaltedAtABadEvent && i % 10 == 0;
    for (const Input input : {kHttp, kPartition0, kPartition1})
      Trickle(input, 1, bad ? "bad" : "good");
  }
  RUN_UNTIL(owed.size() == 302 && LaneOf(kPartition0).durable.sequence == 300 &&
            LaneOf(kPartition1).durable.sequence == 300);
  EXPECT_EQ(refused_posts, 0);

  table.down_until = table.silent_until = table.refuses_all_until = {};
  world.bad_events_fixed = true;
  RUN_UNTIL(Pending() == 0);
  std::int64_t lost = 0;
  for (const storage::Skip& loss : Losses()) lost += loss.events();
  EXPECT_EQ(lost + Delivered(), 904) << "each event is either delivered or named as lost";
  EXPECT_GT(Delivered(), 60);
  EXPECT_TRUE(world.delivered.contains(owed.back()));
}

INSTANTIATE_TEST_SUITE_P(All, DropOldest,
                         ::testing::Combine(::testing::Values(Outage::kDown, Outage::kSilent,
                                                              Outage::kRefusesAll,
                                                              Outage::kHaltedAtABadEvent),
                                            ::testing::Values(1, 2)));

TEST_F(Space, AFullBacklogWhoseEveryOtherEventIsBadDrainsUnderTheCap) {
  StartHealthy();
  table.down_until = kNever;
  FillTheLog({"good", "bad"});
  RunFor(30s);
  const std::int64_t backlog = Pending();
  table.down_until = {};
  RUN_UNTIL(Pending() == 0);
  EXPECT_EQ(DeadLetterIds(*this).size(), backlog / 2);
  EXPECT_FALSE(Printed("blocked")) << messages;
}

TEST_F(Space, DeadLettersThatFillTheSourcesPartStopItAndSaySo) {
  StartHealthy();
  for (int i = 0; i < 400; ++i) Trickle(kHttp, 1, "bad");
  RUN_UNTIL(Printed("Intake pauses until `forebay deadletter retry` or `drop`"));
  Send(kQueue, 1);
  RUN_UNTIL(Delivered() == 5);
  world.bad_events_fixed = true;
  ASSERT_OK(RetryDeadLetters(*this));
  RUN_UNTIL(Delivered() == std::ssize(owed) + 2);
  RUN_UNTIL(context().health.state(relay::RoomPart(kHttpKind)) == State::kOk);
}

TEST_F(Space, ALogThatOtherRecordsHaveFilledStillDrainsPastItsBadEvents) {
  StartHealthy();
  table.down_until = kNever;
  FillTheLog({"bad", "good"});
  RunFor(30s);
  // As the lanes of many retries can, these take the room that is kept for dead letters.
  disk.bytes["other records"] = context().space.budget().RoomForDeadLetters() + 10'000;
  RunFor(30s);
  table.down_until = {};
  RUN_UNTIL(Pending() == 0);
}

TEST_F(Space, OneSourceCannotTakeWhatIsReservedForTheOthers) {
  StartHealthy();
  table.down_until = kNever;
  FillTheLog({"good"});
  const std::int64_t backlog = Pending();
  Send(kPartition0, 15);
  Send(kQueue, 15);
  RUN_UNTIL(Pending() >= backlog + 30);
}

TEST_F(Space, OnAFullVolumeTheBacklogDrainsAndIntakeComesBack) {
  StartHealthy();
  table.down_until = kNever;
  Trickle(kHttp, 50);
  RUN_UNTIL(Pending() == 50);
  disk.volume = 0;
  RUN_UNTIL(Printed("the log's volume is full"));
  Send(kHttp, 1);
  EXPECT_EQ(refused_posts, 1);
  table.down_until = {};
  RUN_UNTIL(Delivered() == 54);
  disk.volume = 1 << 30;
  RunFor(2s);
  Send(kHttp, 1);
  RUN_UNTIL(Delivered() == 55);
}

TEST_F(Space, ATrickleIsRepackedOnceAndStillArrivesInOrder) {
  settings.max_size = 64 << 20;
  world.padding = 0;
  StartHealthy();
  table.down_until = kNever;
  const auto cost_of_a_thousand = [this] {
    const std::int64_t before = disk.written;
    Trickle(kHttp, 1000);
    return disk.written - before;
  };
  const std::int64_t first = cost_of_a_thousand();
  cost_of_a_thousand();
  EXPECT_LT(cost_of_a_thousand(), first * 11 / 10) << "a larger backlog costs no more writes";
  RUN_UNTIL(Pending() == 3000);
  EXPECT_LT(disk.current[storage::BlockSpace(kHttpKind)].size(), 2 * 300)
      << "an index entry and a block each";
  table.down_until = {};
  RUN_UNTIL(Delivered() == 3004);
  EXPECT_TRUE(std::equal(owed.rbegin(), owed.rbegin() + 3000, table.first_copies.rbegin()));
}

TEST_F(Space, MinSyncIntervalGathersCommits) {
  settings.min_sync_interval = 1s;
  world.padding = 0;
  StartHealthy();
  const int syncs = disk.syncs;
  const Instant began = world.Now();
  Trickle(kHttp, 400);
  EXPECT_LE(disk.syncs - syncs, 1 + (world.Now() - began) / 1s);
  RUN_UNTIL(Delivered() == 404);
}

}  // namespace
}  // namespace forebay::simulation
