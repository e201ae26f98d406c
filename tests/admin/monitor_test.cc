// The status tells the truth about a simulated gateway.
#include "admin/monitor.h"

#include "admin/verdict.h"
#include "app/registry.h"
#include "base/worker.h"
#include "relay/parts.h"
#include "sources/http/receiver.h"
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class StatusReport : public Scenario {
 protected:
  void Watch() {
    admin::Monitor::Setting setting{.counters_of_kinds = app::CountersOfKinds()};
    for (const std::string& name : settings.sources())
      setting.sources.push_back({name, "table", {.batching = settings.batching}});
    monitor_.emplace(context(), setting);
    second_ = world.Now();
    context().health.Fine(relay::SourcePart(kHttpKind));
  }
  // Each second, every one of `inputs` gets so many events, and the monitor takes a sample.
  void Flow(int seconds, const std::vector<Input>& inputs = {}, int events = 0) {
    for (int i = 0; i < seconds; ++i) {
      for (const Input input : inputs) Send(input, events);
      sent_ += events * static_cast<int>(inputs.size());
      for (second_ += 1s; world.Now() < second_;) Step(100ms);
      monitor_->Step();
    }
  }
  admin::Report Report() { return monitor_->Latest(); }
  admin::SourceReport OfHub() { return Report().sources.front(); }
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

  // Goes on until all is delivered. Most seconds must have a figure, and each must be within 25%.
  // The last seconds are left out, since a step of the simulation is a large part of those.
  void ExpectTrueDrainTimes(const std::function<admin::SourceReport()>& source,
                            const std::vector<Input>& inputs = {}, int events = 0) {
    std::vector<std::optional<double>> figures;
    const auto behind = [&] { return sent_ - Delivered(); };
    for (; behind() > 3 * events && figures.size() < 600; Flow(1, inputs, events))
      figures.push_back(source().seconds_to_drain);
    ASSERT_GT(figures.size(), 40);
    std::size_t given = 0;
    for (std::size_t i = 0; i + 20 < figures.size(); ++i) {
      if (!figures[i]) continue;
      ++given;
      const auto left = static_cast<double>(figures.size() - i);
      ASSERT_NEAR(*figures[i], left, left / 4) << "after " << i << " s";
    }
    EXPECT_GT(given, (figures.size() - 20) * 2 / 3);
  }
  void RecordLoss(SkipCause cause, storage::Range range) {
    disk.on_synced = [](auto /*batch*/) {};  // the auditor would find this loss invented
    const storage::Skip loss = SkipOf(LaneOf(kHttp), cause, range, world.clock.WallMicros());
    context().log.Stage(
        [&](storage::Change& change) { context().ledger.losses.Record(change, {loss}); });
    Flow(2);
  }

  int sent_ = 4;  // StartHealthy sends so many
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

TEST_F(StatusReport, DrainedInCountsWhatTheHubHoldsOnceTheLogHasFilled) {
  settings.max_size = 1 << 20;
  settings.max_bandwidth = 500;
  settings.hub.prefetch_count = 100;
  world.padding = 2000;
  StartHealthy();
  Watch();
  table.down_until = kNever;
  Flow(1, {kPartition0, kPartition1}, 900);
  Flow(40);
  ASSERT_TRUE(OfHub().full);
  ASSERT_GT(OfHub().lag_events, 2 * OfHub().backlog.events);
  table.down_until = {};
  ExpectTrueDrainTimes([this] { return OfHub(); });
}

TEST_F(StatusReport, DrainedInAllowsForWhatKeepsComingToTheHub) {
  settings.max_size = 1 << 20;
  settings.max_bandwidth = 500;
  settings.hub.prefetch_count = 100;
  world.padding = 2000;
  StartHealthy();
  Watch();
  table.down_until = kNever;
  Flow(200, {kPartition0, kPartition1}, 3);
  ASSERT_TRUE(OfHub().full);
  table.down_until = {};
  ExpectTrueDrainTimes([this] { return OfHub(); }, {kPartition0, kPartition1}, 3);
}

TEST_F(StatusReport, AnOutageUnderDropOldestNeverSaysWhenItWillBeDrained) {
  settings.max_size = 16 << 20;
  settings.drop_oldest = true;
  world.padding = 100'000;
  StartHealthy();
  Watch();
  Flow(10, {kHttp}, 5);
  table.down_until = kNever;
  for (int second = 0; second < 100; ++second) {
    Flow(1, {kHttp}, second < 25 ? 10 : 1);
    EXPECT_EQ(Http().seconds_to_drain.value_or(0), 0) << "after " << second << " s";
  }
  EXPECT_GT(Http().lost_events, 0);
}

TEST_F(StatusReport, EventsThatWaitForTheirBatchHaveNoDrainTime) {
  settings.batching.max_batch_delay = 30s;
  StartHealthy();
  Watch();
  for (int second = 0; second < 150; ++second) {
    // Events keep coming while a batch goes, so no sample finds the log empty.
    for (second_ += 1s; world.Now() < second_; Step(100ms)) Send(kHttp, 1);
    monitor_->Step();
    EXPECT_EQ(Http().seconds_to_drain.value_or(0), 0) << "after " << second << " s";
  }
}

TEST_F(StatusReport, AHopThatHasStoppedHasNoRate) {
  StartHealthy();
  Watch();
  Flow(20, {kHttp}, 10);
  EXPECT_GT(Http().delivered_per_second, 5);
  table.down_until = kNever;
  Flow(6, {kHttp}, 10);
  EXPECT_EQ(Http().delivered_per_second, 0);
  EXPECT_GT(Http().received_per_second, 5);
  context().ledger.pauses.Pause(kHttpKind, relay::Pauses::kIntake, 0);
  Flow(6);
  EXPECT_EQ(Http().received_per_second, 0);
}

TEST_F(StatusReport, OneSourcesFullLogMarksNoOther) {
  settings.max_size = 1 << 20;
  world.padding = 6000;
  StartHealthy();
  Watch();
  table.down_until = kNever;
  while (refused_posts == 0) Flow(1, {kHttp}, 10);
  Flow(3, {kHttp}, 10);
  EXPECT_EQ(Http().log.state, "waiting");
  EXPECT_EQ(OfHub().log.state, "ok");
}

TEST_F(StatusReport, ALossOfUnknownSizeIsNeverCountedAsAnEvent) {
  StartHealthy();
  Watch();
  RecordLoss(SkipCause::kUnknownCount, {10, 10});
  RecordLoss(SkipCause::kSourceRecreated, {20, 20});
  EXPECT_THAT(Report().warnings, Contains(HasSubstr("an unknown number of events in all")));
  const std::string metrics = ToMetrics(Report());
  EXPECT_THAT(metrics, HasSubstr("forebay_lost_events_total{source=\"http\"} 0\n"));
  EXPECT_THAT(metrics, HasSubstr("forebay_losses_of_unknown_size_total{source=\"http\"} 2\n"));
  RecordLoss(SkipCause::kEvicted, {30, 32});
  EXPECT_THAT(Report().warnings, Contains(HasSubstr("an unknown number of events (at least 3)")));
}

TEST_F(StatusReport, ItSaysThatMostEventsAreBadUntilMostAreGoodAgain) {
  StartHealthy();
  Watch();
  Send(kHttp, 15, "bad");
  Flow(70, {kHttp}, 30);
  EXPECT_FALSE(Http().mostly_bad);
  Flow(70);
  Send(kHttp, 100, "bad");
  Flow(300);
  EXPECT_EQ(Http().state, "blocked");
  EXPECT_THAT(Report().attention.at(0), HasSubstr("MOST EVENTS ARE BAD: 100 of the last 100"));
  EXPECT_TRUE(Printed("most events are bad"));
  monitor_.reset();
  Boot();
  Watch();
  Flow(5);
  EXPECT_TRUE(Http().mostly_bad) << "a restart does not hide it";
  Flow(70, {kHttp}, 1);
  EXPECT_FALSE(Http().mostly_bad);
}

TEST_F(StatusReport, ABurstOfBadEventsAtTheFirstStartIsSeenToo) {
  Boot();
  Watch();
  monitor_->Step();
  Send(kHttp, 100, "bad");
  Send(kHttp, 5);
  RunFor(10s);
  monitor_->Step();
  EXPECT_TRUE(Http().mostly_bad);
}

TEST_F(StatusReport, DeadLettersThatWillFillTheLogAreForecast) {
  settings.max_size = 16 << 20;
  world.padding = 1000;
  StartHealthy();
  Watch();
  const auto second_of_bad_events = [this] { Send(kHttp, 100, "bad"), Flow(1); };
  for (int second = 0; second < 30; ++second) second_of_bad_events();
  const double forecast = Http().seconds_until_full.value_or(0);
  int seconds = 0;
  for (; refused_posts == 0 && seconds < 3600; ++seconds) second_of_bad_events();
  EXPECT_NEAR(forecast, seconds, seconds / 4.0);
}

TEST_F(StatusReport, AnyPartWhoseAnswerIsOverdueMakesItNotOk) {
  StartHealthy();
  Watch();
  Flow(2);
  for (const Part& part : {relay::kLogPart, relay::kLakebasePart, relay::SourcePart(kHubKind)}) {
    ASSERT_EQ(monitor_->Current().verdict(), "ok");
    context().health.Trouble(part, Fail(Code::kDeadlineExceeded, "no answer yet"));
    EXPECT_NE(monitor_->Current().verdict(), "ok");
    EXPECT_THAT(Problems(monitor_->Current()), ElementsAre(part.name + ": no answer yet"));
    context().health.Fine(part);
  }
}

TEST_F(StatusReport, ADiskThatHangsHoldsUpNoReport) {
  StartHealthy();
  Watch();
  table.down_until = kNever;
  Flow(3, {kHttp}, 1);
  world.clock.now += 8s;
  context().health.Trouble(relay::kLogPart, Fail(Code::kDeadlineExceeded, "a sync is overdue"));
  Latch disk_answers;
  disk.read_fault = [&] { return disk_answers.WaitUntil(Now() + 2min), Ok(); };
  for (const admin::Report& report : {monitor_->Current(), monitor_->Latest()}) {
    EXPECT_THAT(report.attention,
                ElementsAre("log: a sync is overdue", HasSubstr("figures are 8")));
    EXPECT_EQ(report.sources.back().state, "waiting");
  }
  disk_answers.Set();
  EXPECT_FALSE(monitor_->Current().figures_are_old);
  monitor_.reset();
  disk.read_fault = [] { return Ok(); };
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
    relay::Port(context(), OriginOf(kHttp))
        .Count(http::kRefusedRequests, 1, std::to_string(status));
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
    context().health.Trouble(
        relay::PartitionPart({kHubKind, kHubKind, {}, std::to_string(id == 31 ? 40 : id + 5)}),
        Fail(Code::kDataLoss, "sequence {} has expired", id * 100));
  }
  context().health.Trouble(relay::kLogReadsPart, Fail(Code::kUnavailable, "slow"));
  const std::vector<admin::TroubleGroup> groups = monitor_->Current().trouble_groups;
  ASSERT_EQ(groups.size(), 2);
  EXPECT_EQ(groups[0].parts.size(), 32);
  EXPECT_EQ(groups[0].title, fmt::format("source {} partitions 5 to 35, 40", kHubKind));
  EXPECT_THAT(monitor_->Current().sources.front().cause, HasSubstr("partitions 5 to 35, 40"));
  EXPECT_THAT(groups[1].parts, ElementsAre("log reads"));
}

}  // namespace
}  // namespace forebay::simulation
