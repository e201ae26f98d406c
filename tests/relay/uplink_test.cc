// What goes over a short link, and when: fresh data first, priorities, the data budget and pauses.
#include "relay/delivery/attempts.h"
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

class ShortLink : public Scenario {
 protected:
  // An outage leaves about two minutes of sending behind, and then ends.
  void BuildBacklog(Input input) {
    table.down_until = kNever;
    for (int i = 0; i < 300; ++i) {
      Send(input, 10);
      Step();
    }
    RUN_UNTIL(Pending() == 3000);
    table.down_until = {};
    const std::int64_t before = Delivered();
    RUN_UNTIL(Delivered() > before);
  }
  void StartOnAThinLink() {
    world.padding = 1000;
    StartHealthy();
    world.bytes_per_second = 25'000;
  }
  Duration TimeToDeliver(Input input) {
    const Instant began = world.Now();
    const std::string body = Produce(input, world.NewBody("good"));
    while (!world.delivered.contains(body) && world.Now() < began + 1h) Step(20ms);
    return world.Now() - began;
  }
};

TEST_F(ShortLink, FreshEventsOvertakeABacklogAndARestartDoesNotSendThemAgain) {
  settings.drain_order = config::DrainOrder::kFreshFirst;
  StartOnAThinLink();
  BuildBacklog(kHttp);
  for (int i = 0; i < 10; ++i) {
    EXPECT_LT(TimeToDeliver(kHttp), 2s);
    RunFor(1s);
  }
  const std::string last = Produce(kHttp, world.NewBody("good"));
  RunFor(5s);
  EXPECT_GT(Pending(), 1000);
  EXPECT_LT(store.others[kHttpKind].sequence, 2000);
  Boot();
  RUN_UNTIL(Pending() == 0);
  EXPECT_EQ(Delivered(), 3015);
  EXPECT_EQ(world.delivered[last], 1);
}

TEST_F(ShortLink, SkippingToFreshEventsRepeatsNoRecordOfAnEventThatIsPartlySent) {
  settings.drain_order = config::DrainOrder::kFreshFirst;
  settings.batching.max_batch_rows = 3;
  StartOnAThinLink();
  for (int i = 0; i < 100; ++i) {
    for (int event = 0; event < 30; ++event)
      Produce(kHttp, world.NewEvent(std::vector<std::string>(4, "good")));
    RunFor(300ms);
  }
  RUN_UNTIL(Delivered() == 3004);
  RunFor(1min);
  EXPECT_EQ(Rows(), Delivered());
}

TEST_F(ShortLink, AStreamThatEndsInsideAFreshEventRepeatsNoAcknowledgedRecord) {
  settings.drain_order = config::DrainOrder::kFreshFirst;
  settings.batching.max_batch_rows = 3;
  StartOnAThinLink();
  table.acks_part_one_in = 10;
  for (int i = 0; i < 100; ++i) {
    for (int event = 0; event < 30; ++event)
      Produce(kHttp, world.NewEvent(std::vector<std::string>(4, "good")));
    RunFor(300ms);
  }
  RUN_UNTIL(Delivered() == 3004);
  RunFor(1min);
  EXPECT_EQ(Rows(), Delivered());
}

TEST_F(ShortLink, AFreshRowThatIsRefusedDoesNotHoldTheBacklog) {
  settings.drain_order = config::DrainOrder::kFreshFirst;
  StartOnAThinLink();
  BuildBacklog(kHttp);
  Send(kHttp, 1, "poison");
  RUN_UNTIL(Pending() == 0);
  EXPECT_EQ(world.dead_letters.size(), 1);
}

TEST_F(ShortLink, ByDefaultTheOldestGoFirst) {
  StartOnAThinLink();
  BuildBacklog(kHttp);
  EXPECT_GT(TimeToDeliver(kHttp), 1min);
}

TEST_F(ShortLink, AHigherPriorityGetsTheBandwidthFirst) {
  settings.priorities = {{kHttpKind, 7}};
  settings.max_bandwidth = 500;
  StartHealthy();
  table.down_until = kNever;
  Send(kPartition0, 2000);
  Send(kHttp, 2000);
  RUN_UNTIL(Pending() == 4000);
  table.down_until = {};
  RUN_UNTIL(LaneOf(kHttp).drained());
  EXPECT_LT(LaneOf(kPartition0).acked(), 400);
  EXPECT_TRUE(Printed("busy with rows of a higher priority"));
  RUN_UNTIL(Pending() == 0);
}

TEST_F(ShortLink, ASpentBudgetHoldsAllButUrgentRowsThroughARestartUntilItRenews) {
  settings.data_budget = {600'000, config::DataBudget::Period::kDay};
  world.padding = 4000;
  settings.priorities = {{kHttpKind, 9}};
  StartHealthy();
  while (!Printed("data budget of eventhubs: waiting") && world.Now() < Instant(2h))
    Trickle(kPartition0, 1);
  Send(kPartition0, 10);
  RunFor(10s);
  Boot();
  RunFor(1min);
  const std::int64_t held = Pending();
  EXPECT_GE(held, 10);
  EXPECT_LT(TimeToDeliver(kHttp), 5s);
  RunFor(1min);
  EXPECT_EQ(Pending(), held);
  world.clock.wall_offset_us += 86'400'000'000;
  RUN_UNTIL(Pending() == 0);
}

TEST_F(ShortLink, UrgentRowsStopOnceTheyHavePassedTheBudgetByATenth) {
  settings.data_budget = {200'000, config::DataBudget::Period::kMonth};
  settings.priorities = {{kHttpKind, 9}};
  world.padding = 1000;
  const std::int64_t before = TrafficOn(relay::ZerobusHop("")).total();
  StartHealthy();
  for (int i = 0; i < 400; ++i, RunFor(1s)) Send(kHttp, 1);
  EXPECT_TRUE(Printed("data budget of http: waiting"));
  EXPECT_NEAR(TrafficOn(relay::ZerobusHop("")).total() - before, 220'000, 4000);
}

TEST_F(ShortLink, ADayOfOutageCostsLessThanADaysShareOfTheBudget) {
  settings.data_budget = {50'000'000, config::DataBudget::Period::kMonth};
  StartHealthy();
  table.down_until = kNever;
  Send(kHttp, 1);
  const std::int64_t before = TrafficOn(relay::ZerobusHop("")).total();
  for (const Instant end = world.Now() + 24h; world.Now() < end;) Step(1min);
  const std::int64_t spent = TrafficOn(relay::ZerobusHop("")).total() - before;
  EXPECT_LT(spent, 50'000'000 / 31 * 2 / 3);
  EXPECT_GT(spent, 50'000'000 / 31 / 3);
  table.down_until = {};
  for (const Instant end = world.Now() + 2h; world.Now() < end && Pending() > 0;) Step(1min);
  EXPECT_EQ(Pending(), 0);
}

TEST_F(ShortLink, UpkeepThatFailsSlowsDownAndAllOfItStopsPastTheBudget) {
  StartHealthy();
  relay::Uplink uplink(context(), "upkeep", /*with_lakebase=*/true);
  uplink.budget().SetLimit({1'000'000, config::DataBudget::Period::kMonth});
  relay::Attempts attempts(uplink);
  int tries = 0;
  const auto attempt = [&](const Status& outcome) {
    world.clock.now += 30s;
    return attempts.TryUpkeep([&] {
      CountTraffic(++tries % 2 == 0 ? relay::LakebaseHop() : NetworkHop{"workspace", "upkeep"},
                   {1000, 3000});
      return outcome;
    });
  };
  const Status refused = Fail(Code::kPermissionDenied, "no grant");
  for (int i = 0; i < 2880; ++i) EXPECT_EQ(attempt(refused).code(), refused.code());
  EXPECT_THAT(Message(attempt(refused)), testing::HasSubstr("no grant. To spare the data_budget"));
  EXPECT_NEAR(tries, 5, 1);
  for (int i = 0; i < 2880; ++i) attempt(Ok()).IgnoreError();
  EXPECT_NEAR(uplink.budget().balance().spent, 1'050'000, 4000);
  EXPECT_EQ(uplink.budget().balance().spent, 4000 * tries);
}

TEST_F(ShortLink, RowsWaitForAFullerBatchButNoLongerThanTheDelay) {
  settings.batching.max_batch_delay = 30s;
  StartHealthy();
  const Duration waited = TimeToDeliver(kHttp);
  EXPECT_GT(waited, 29s);
  EXPECT_LT(waited, 32s);
}

TEST_F(ShortLink, ABatchThatIsFullInBytesDoesNotWait) {
  settings.batching.max_batch_delay = 10min;
  world.padding = 36'000;
  Boot();
  Send(kHttp, 10);
  RunFor(1min);
  EXPECT_EQ(Delivered(), 0);
  Send(kHttp, 20);
  RunFor(1min);
  EXPECT_EQ(Delivered(), 30);
}

TEST_F(ShortLink, NorDoesOneWhoseLogIsShortOfRoom) {
  settings.batching.max_batch_delay = 10min;
  settings.batching.max_batch_bytes = 8 << 20;
  settings.max_size = 2 << 20;
  world.padding = 36'000;
  Boot();
  for (int i = 0; i < 200; ++i) {
    Send(kHttp, 1);
    RunFor(2s);
  }
  EXPECT_EQ(refused_posts, 0);
  EXPECT_GT(Delivered(), 150);
}

TEST_F(ShortLink, WaitingForABatchNeverMakesDropOldestLoseEvents) {
  settings.batching.max_batch_delay = 30s;
  settings.max_size = 16 << 20;
  settings.drop_oldest = true;
  world.padding = 36'000;
  Boot();
  Trickle(kHttp, 1);
  for (int i = 0; i < 300; ++i) {
    Send(kHttp, 3);
    RunFor(100ms);
  }
  RUN_UNTIL(Pending() == 0);
  EXPECT_THAT(Losses(), IsEmpty());
  EXPECT_EQ(Delivered(), 901);
}

TEST_F(ShortLink, SeveralStreamsCarryOneLaneFaster) {
  const auto time_to_drain = [&](std::int64_t stripes) {
    settings.stripes = stripes;
    Boot();
    BuildBacklog(kHttp);
    const Instant began = world.Now();
    EXPECT_TRUE(RunUntil([&] { return Pending() == 0; }));
    return world.Now() - began;
  };
  settings.batching.max_batch_rows = 20;
  StartOnAThinLink();
  const Duration one = time_to_drain(1);
  EXPECT_LT(time_to_drain(4), one / 2);
}

TEST_F(ShortLink, APauseHoldsOneStageOfOneSourceAndOutlivesARestart) {
  StartHealthy();
  context().ledger.pauses.Pause(kHttpKind, relay::Pauses::kDelivery, 0);
  context().ledger.pauses.Pause(kQueueKind, relay::Pauses::kIntake, 0);
  RunFor(5s);
  Boot();
  for (const Input input : kInputs) Send(input, 1);
  RunFor(1min);
  EXPECT_EQ(Delivered(), 6);
  EXPECT_EQ(Pending(), 1);
  context().ledger.pauses.Resume(kHttpKind, relay::Pauses::kDelivery);
  context().ledger.pauses.Resume(kQueueKind, relay::Pauses::kIntake);
  RUN_UNTIL(Delivered() == 8);
}

}  // namespace
}  // namespace forebay::simulation
