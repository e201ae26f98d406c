// The status tells the truth about a simulated gateway.
#include "admin/monitor.h"

#include "relay/parts.h"
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class StatusReport : public Scenario {
 protected:
  void Watch() {
    admin::Monitor::Setting setting;
    for (const std::string& name : settings.sources()) setting.sources.push_back({name, "table"});
    monitor_.emplace(context(), setting);
    second_ = world.Now();
    context().health.Fine(relay::SourcePart(kHttpKind));
  }
  // Each second, every one of `inputs` gets so many events, and the monitor takes a sample.
  void Flow(int seconds, const std::vector<Input>& inputs = {}, int events = 0) {
    for (int i = 0; i < seconds; ++i) {
      for (const Input input : inputs) Send(input, events);
      for (second_ += 1s; world.Now() < second_;) Step(100ms);
      monitor_->Step();
    }
  }
  admin::Report Report() { return monitor_->Latest(); }
  admin::SourceReport Http() { return Report().sources.back(); }

  void ExpectATrueForecast(const std::vector<Input>& inputs) {
    settings.max_size = 16 << 20;
    world.padding = 1000;
    StartHealthy();
    Watch();
    Flow(70, inputs, 50);
    EXPECT_EQ(Report().verdict(), "ok");
    table.down_until = kNever;
    Flow(15, inputs, 50);
    const double forecast = Http().seconds_until_full.value_or(0);
    EXPECT_THAT(Report().warnings, Contains(HasSubstr("will be full in")));
    int seconds = 0;
    for (; refused_posts == 0 && seconds < 3600; ++seconds) Flow(1, inputs, 50);
    EXPECT_NEAR(forecast, seconds, seconds / 4.0);
  }

  std::optional<admin::Monitor> monitor_;
  Instant second_;
};

TEST_F(StatusReport, FullInIsRightFifteenSecondsIntoAnOutage) { ExpectATrueForecast({kHttp}); }

TEST_F(StatusReport, FullInAllowsForAnotherSourceThatSharesTheRoom) {
  ExpectATrueForecast({kHttp, kPartition0});
}

TEST_F(StatusReport, AShrinkingBacklogSaysWhenItWillBeDrained) {
  settings.max_bandwidth = 300;
  StartHealthy();
  Watch();
  table.down_until = kNever;
  Flow(100, {kHttp}, 20);
  table.down_until = {};
  Flow(20, {kHttp}, 5);
  EXPECT_FALSE(Http().seconds_until_full);
  const double forecast = Http().seconds_to_drain.value_or(0);
  int seconds = 0;
  for (; Http().backlog.events > 10 && seconds < 3600; ++seconds) Flow(1, {kHttp}, 5);
  EXPECT_NEAR(forecast, seconds, seconds / 4.0);
}

TEST_F(StatusReport, ATableThatStopsAcknowledgingShowsWithinTenSeconds) {
  settings.batching.ack_timeout = 60s;
  StartHealthy();
  Watch();
  table.silent_until = kNever;
  Flow(10, {kHttp}, 1);
  EXPECT_EQ(Http().state, "waiting");
  EXPECT_THAT(Http().cause, HasSubstr("is not acknowledging rows; the oldest was sent"));
  EXPECT_EQ(Report().verdict(), "warning");
}

TEST_F(StatusReport, WaitingForAFullerBatchDoesNotHideAFault) {
  settings.batching.max_batch_delay = 30s;
  StartHealthy();
  Watch();
  table.refusal_code = Code::kUnavailable;
  table.refuses_all_until = kNever;
  Send(kHttp, 1);
  Flow(35);
  for (int look = 0; look < 12; ++look) {
    Flow(7);
    EXPECT_EQ(Http().state, "waiting");
  }
}

TEST_F(StatusReport, ARelayThatHasNeverConnectedIsNotWell) {
  table.silent_until = kNever;
  Boot();
  Watch();
  Flow(2);
  EXPECT_EQ(Http().state, "starting");
  EXPECT_THAT(Report().warnings, Contains("source http: it has not connected to Zerobus yet"));
}

TEST_F(StatusReport, DropOldestSaysThatEventsAreBeingLostAndHowMany) {
  settings.max_size = 16 << 20;
  settings.drop_oldest = true;
  world.padding = 100'000;
  StartHealthy();
  Watch();
  table.down_until = kNever;
  Flow(60, {kHttp}, 5);
  EXPECT_EQ(Report().verdict(), "attention");
  EXPECT_THAT(Http().cause, HasSubstr(fmt::format("being lost: {} so far", Http().lost_events)));
  EXPECT_FALSE(Http().seconds_to_drain);
}

TEST_F(StatusReport, RefusedRequestsShowUntilThereHasBeenNoneForAWhile) {
  StartHealthy();
  Watch();
  for (const int status : {503, 401}) {
    context().shared.Count(kHttpKind, [=](auto& counters) { ++counters.refused_requests[status]; });
    Flow(20);
    EXPECT_THAT(Http().cause, HasSubstr(fmt::format("refused with {}", status)));
    Flow(20);
    EXPECT_EQ(Report().verdict(), "ok");
  }
}

TEST_F(StatusReport, LikeFaultsAreGroupedAndHideNoOther) {
  StartHealthy();
  Watch();
  for (int id = 0; id < 32; ++id) {
    context().health.Trouble(relay::PartitionPart({kHubKind, kHubKind, {}, std::to_string(id + 5)}),
                             Fail(Code::kDataLoss, "sequence {} has expired", id * 100));
  }
  context().health.Trouble(relay::kLogReadsPart, Fail(Code::kUnavailable, "slow"));
  const std::vector<admin::TroubleGroup> groups = monitor_->Current().trouble_groups;
  ASSERT_EQ(groups.size(), 2);
  EXPECT_EQ(groups[0].parts.size(), 32);
  EXPECT_THAT(groups[1].parts, ElementsAre("log reads"));
}

}  // namespace
}  // namespace forebay::simulation
