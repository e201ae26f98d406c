// A clock that is wrong at boot, or that steps, leaves no wrong time in a row and holds nothing up.
#include "relay/timekeeper.h"
#include "sources/http/recent_requests.h"
#include "storage/log/inspect.h"
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

constexpr std::int64_t kFiveYearsUs = 5 * 365 * 24h / 1us;
constexpr std::int64_t kTrueOffsetUs = kEarliestPossibleUs + 200 * 24h / 1us;

class WrongClock : public Scenario {
 protected:
  void SetUp() override { SetClockOffBy(0); }

  void SetClockOffBy(std::int64_t error_us) {
    world.clock.wall_offset_us = kTrueOffsetUs + error_us;
  }
  std::int64_t TrueTime() const { return kTrueOffsetUs + world.Now().time_since_epoch() / 1us; }
  void HearFromTheServer() { server_time = {world.Now(), TrueTime(), 1s}; }

  void BootOffline(std::int64_t error_us) {
    SetClockOffBy(error_us);
    table.down_until = kNever;
    Boot();
  }
  // One event from each input, and an hour of waiting.
  void Receive() {
    for (const Input input : kInputs)
      sent_at_us_[Produce(input, world.NewBody("good"))] = TrueTime();
    RunFor(20s);
    world.clock.now += 1h;
    RunFor(10s);
  }
  void DeliverAndExpectTrueTimes() {
    table.down_until = {};
    RUN_UNTIL(Delivered() == std::ssize(sent_at_us_));
    for (const auto& [body, sent_at_us] : sent_at_us_)
      EXPECT_LT(std::abs(world.received_at_us.at(body) - sent_at_us), 20s / 1us) << body;
  }
  void SpendTheBudget() {
    settings.data_budget = {60'000, config::DataBudget::Period::kMonth};
    StartHealthy();
    while (!Printed("data budget of eventhubs: waiting") && world.Now() < Instant(2h))
      Trickle(kPartition0, 1);
    Send(kPartition0, 10);
    RunFor(10s);
  }

  std::map<std::string, std::int64_t> sent_at_us_;
};

TEST_F(WrongClock, EventsOfABootThatBeganYearsBehindAreCorrectedOnceTheClockIsSet) {
  BootOffline(-kFiveYearsUs);
  Receive();
  SetClockOffBy(0);
  Receive();
  DeliverAndExpectTrueTimes();
}

TEST_F(WrongClock, AlsoIfItIsSetWhileTheRelayIsStoppedAndTheBoxThenBootsAgain) {
  BootOffline(-kFiveYearsUs);
  Receive();
  Restart();
  Receive();
  SetClockOffBy(0);
  Restart();
  Receive();
  Boot();
  Receive();
  HearFromTheServer();
  DeliverAndExpectTrueTimes();
}

TEST_F(WrongClock, AClockThatIsNeverSetIsCorrectedByTheServer) {
  BootOffline(-3h / 1us);
  Receive();
  HearFromTheServer();
  Receive();
  DeliverAndExpectTrueTimes();
  EXPECT_TRUE(Printed("behind the workspace's"));
}

TEST_F(WrongClock, ACorrectionLeavesTheEventsOfAnEarlierBootAlone) {
  BootOffline(0);
  Receive();
  BootOffline(-1h / 1us);
  Receive();
  SetClockOffBy(0);
  RunFor(2min);
  DeliverAndExpectTrueTimes();
}

TEST_F(WrongClock, ATrickleIsStillRightAfterItIsRepacked) {
  BootOffline(-kFiveYearsUs);
  for (int i = 0; i < 600; ++i) {
    if (i == 300) SetClockOffBy(0);
    if (i == 450) Boot();
    sent_at_us_[Produce(kHttp, world.NewBody("good"))] = TrueTime();
    RunFor(2s);
  }
  EXPECT_GT(LaneOf(kHttp).contents.repack_saved_bytes, 0);
  DeliverAndExpectTrueTimes();
}

TEST_F(WrongClock, AStepToAWrongTimeSpoilsNoRightOne) {
  for (const std::int64_t error_us : {kFiveYearsUs, -kFiveYearsUs, -3h / 1us}) {
    BootOffline(0);
    Receive();
    SetClockOffBy(error_us);
    Receive();
    Receive();
    HearFromTheServer();
    DeliverAndExpectTrueTimes();
  }
}

TEST_F(WrongClock, NorDoesItIfTheBoxBootsBeforeItReachesAServer) {
  BootOffline(0);
  Receive();
  SetClockOffBy(kFiveYearsUs);
  Receive();
  Receive();
  BootOffline(0);
  RunFor(5s);
  Restart();
  HearFromTheServer();
  DeliverAndExpectTrueTimes();
}

TEST_F(WrongClock, OnceAServerHasAgreedAStepIsNotBelievedEvenAfterARestart) {
  BootOffline(0);
  HearFromTheServer();
  Receive();
  SetClockOffBy(kFiveYearsUs);
  Receive();
  EXPECT_TRUE(context().timekeeper.in_doubt());
  Restart();
  Receive();
  DeliverAndExpectTrueTimes();
}

TEST_F(WrongClock, AMachineThatWasFrozenKeepsItsEarlierTimesAndCorrectsItsLaterOnes) {
  constexpr std::int64_t kFrozenUs = 5h / 1us;
  BootOffline(0);
  HearFromTheServer();
  Receive();
  SetClockOffBy(kFrozenUs);
  RunFor(2s);
  const std::int64_t sent_at_us = TrueTime() + kFrozenUs;
  sent_at_us_[Produce(kHttp, world.NewBody("good"))] = sent_at_us;
  RunFor(10s);
  server_time = {world.Now(), TrueTime() + kFrozenUs, 1s};
  DeliverAndExpectTrueTimes();
  EXPECT_FALSE(context().timekeeper.in_doubt());
}

TEST_F(WrongClock, DailyStepsThatMakeUpForDriftMoveNoEarlierEvent) {
  BootOffline(0);
  Receive();
  for (int day = 1; day <= 30; ++day) {
    SetClockOffBy(day * 2s / 1us);
    RunFor(2s);
  }
  const std::int64_t sent_at_us = TrueTime() + 60s / 1us;
  sent_at_us_[Produce(kHttp, world.NewBody("good"))] = sent_at_us;
  DeliverAndExpectTrueTimes();
}

TEST_F(WrongClock, DriftThatOnlyTheServerShowsMovesNoEarlierEvent) {
  BootOffline(0);
  HearFromTheServer();
  Receive();
  server_time = {world.Now(), TrueTime() + 60s / 1us, 1s};
  RunFor(2s);
  const std::int64_t sent_at_us = TrueTime() + 60s / 1us;
  sent_at_us_[Produce(kHttp, world.NewBody("good"))] = sent_at_us;
  DeliverAndExpectTrueTimes();
}

TEST_F(WrongClock, ASearchByTimeAndAnExportGoByTheCorrectedTimes) {
  BootOffline(0);
  Receive();
  const std::int64_t first_us = TrueTime();
  Receive();
  BootOffline(-kFiveYearsUs);  // this boot never learns the time
  for (int i = 0; i < 4; ++i) Receive();
  BootOffline(-kFiveYearsUs);
  Receive();
  const std::int64_t second_us = TrueTime();
  Receive();
  SetClockOffBy(0);
  RunFor(2s);

  const storage::Log& log = context().log;
  const storage::Lane lane = log.Find(LaneOf(kHttp).id).value();
  EXPECT_EQ(storage::SeekTime(log, lane, first_us).value(), 0);
  EXPECT_EQ(storage::SeekTime(log, lane, second_us).value(), 6);
  storage::Block block;
  ASSERT_OK(storage::Walk(log, lane, 6, 7, [&](const storage::SealedBlock& exported) {
    return block.Open(exported).ok();
  }));
  EXPECT_EQ(block.After(6).front().received_at_us, second_us);
}

TEST_F(WrongClock, SecondsOfAClockThatIsYearsAheadNeitherRenewNorExtendTheBudget) {
  SpendTheBudget();
  const std::int64_t held = Pending();
  SetClockOffBy(kFiveYearsUs);
  RunFor(20s);
  SetClockOffBy(0);
  RunFor(5min);
  EXPECT_EQ(Pending(), held);
  SetClockOffBy(31 * 24h / 1us);
  RUN_UNTIL(Pending() == 0);
}

TEST_F(WrongClock, NorDoesABootWithSuchAClock) {
  SpendTheBudget();
  BootOffline(kFiveYearsUs);
  RunFor(20s);
  SetClockOffBy(0);
  RunFor(2min);
  Boot();
  const std::int64_t held = Pending();
  table.down_until = {};
  RunFor(5min);
  EXPECT_EQ(Pending(), held);
  EXPECT_FALSE(Printed("until 2031"));
  SetClockOffBy(31 * 24h / 1us);
  RUN_UNTIL(Pending() == 0);
}

TEST_F(WrongClock, AnIdempotencyKeyLastsForItsWindowWhateverTheClockDoes) {
  using Seen = http::RecentRequests::Seen;
  std::optional<http::RecentRequests> recent;
  const auto boot = [&] {
    recent.reset();
    Boot();
    ASSERT_OK(recent.emplace(relay::SourceState(context().log, kHttpKind), context().clock, 1h, 100)
                  .Load());
  };
  storage::Mutation memo;
  boot();
  ASSERT_EQ(recent->Begin(4, memo), Seen::kNever);
  context().log.Stage([&](storage::Change& change) { change.Write(memo); });
  recent->Finish(4, context().log.Commit());

  SetClockOffBy(kFiveYearsUs);
  RunFor(2min);
  EXPECT_EQ(recent->Begin(4, memo), Seen::kStored);
  boot();
  EXPECT_EQ(recent->Begin(4, memo), Seen::kStored);
  world.clock.now += 1h;
  EXPECT_EQ(recent->Begin(4, memo), Seen::kNever);
}

}  // namespace
}  // namespace forebay::simulation
