// Delivery through outages, and around rows that the table refuses.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using Delivery = Scenario;

TEST_F(Delivery, IntakeGoesOnWhileTheTableIsDownAndTheOutageIsReportedOnce) {
  StartHealthy();
  table.down_until = kNever;
  Send(kPartition0, 200);
  RUN_UNTIL(Pending() == 200);
  RunFor(10min);
  EXPECT_EQ(testing::CountOf(messages, "zerobus for eventhubs: waiting"), 1);
  table.down_until = {};
  RUN_UNTIL(store.hub["0"].sequence == 200);
  EXPECT_EQ(Rows(), 204);
}

TEST_F(Delivery, TheBacklogDrainsWhileTheSourceIsDown) {
  StartHealthy();
  table.down_until = kNever;
  Send(kPartition0, 200);
  RUN_UNTIL(Pending() == 200);
  DisconnectHub(kNever);
  Send(kPartition0, 10);
  table.down_until = {};
  RUN_UNTIL(Pending() == 0);
  EXPECT_EQ(Delivered(), 204);
  DisconnectHub({});
  RUN_UNTIL(Delivered() == 214);
}

TEST_F(Delivery, ASilentStreamTimesOutAndIsReplaced) {
  StartHealthy();
  table.silent_until = kNever;
  Send(kHttp, 10);
  RUN_UNTIL(Printed("no ack from"));
  table.silent_until = {};
  RUN_UNTIL(Delivered() == 14);
}

TEST_F(Delivery, ATableThatRefusesEverythingMakesNoDeadLetter) {
  StartHealthy();
  table.refuses_all_until = kNever;
  Send(kPartition0, 40);
  RunFor(10min);
  EXPECT_TRUE(Printed("No later row has been accepted"));
  EXPECT_EQ(Pending(), 40);
  table.refuses_all_until = {};
  RUN_UNTIL(Pending() == 0);
  EXPECT_EQ(Rows(), 44);
}

TEST_F(Delivery, ARefusedLastRowWaitsForALaterOne) {
  StartHealthy();
  Send(kPartition0, 1, "poison");
  RUN_UNTIL(Printed("No later row has been accepted"));
  EXPECT_THAT(DeadLetterIds(*this), IsEmpty());
  Send(kPartition1, 1);
  RUN_UNTIL(DeadLetterIds(*this).size() == 1 && Pending() == 0);
  EXPECT_EQ(Rows(), 5);
}

TEST_F(Delivery, TheSearchForARefusedRowIsNotReportedAsOk) {
  StartHealthy();
  Send(kHttp, 1, "poison");
  Send(kHttp, 5);
  const Part part = relay::RefusalsPart(kHttpKind, "", 0);
  RUN_UNTIL(DeadLetterIds(*this).size() == 1);
  EXPECT_EQ(context().health.state(part), State::kWaiting);
  RunFor(2min);
  EXPECT_EQ(context().health.state(part), State::kOk);
}

TEST_F(Delivery, RefusalsOpenAtMostSixtyStreamsAMinute) {
  StartHealthy();
  world.latency = 1ms;
  for (int i = 0; i < 200; ++i) {
    for (const Input input : {kPartition0, kHttp}) Send(input, 1, i % 2 == 0 ? "poison" : "good");
  }
  for (const Instant end = world.Now() + 1min; world.Now() < end;) Step(20ms);
  EXPECT_THAT(table.refusals, ::testing::AllOf(::testing::Gt(40), ::testing::Le(60)));
}

TEST_F(Delivery, TheSearchEndsThoughEachRefusalBlocksTheTableForLong) {
  StartHealthy();
  table.pause_after_each_stream = 90s;
  Send(kHttp, 1, "poison");
  Send(kHttp, 5);
  RUN_UNTIL(DeadLetterIds(*this).size() == 1 && Pending() == 0);
}

TEST_F(Delivery, ARowThatAlwaysGetsAnInternalErrorBecomesADeadLetter) {
  StartHealthy();
  table.refusal_code = Code::kInternal;
  Send(kHttp, 1, "poison");
  RUN_UNTIL(Printed("zerobus for http: blocked"));
  Send(kHttp, 5);
  RUN_UNTIL(DeadLetterIds(*this).size() == 1 && Pending() == 0);
  EXPECT_EQ(Rows(), 9);
}

TEST_F(Delivery, RowsDeliveredPastARefusedOneDoNotHoldTheQueuesPlaces) {
  settings.queue.delete_after = relay::DeleteAfter::kAck;
  settings.queue.batch_size = settings.queue.max_in_flight = 3;
  StartHealthy();
  for (const char* kind : {"poison", "good", "good"}) Send(kQueue, 1, kind);
  // Twice, a later row is accepted and the power fails before the refused row is tried again.
  for (const int delivered : {5, 6}) {
    RUN_UNTIL(Delivered() == delivered);
    table.down_until = kNever;
    RunFor(5s);
    Boot();
    RunFor(1min);  // so that the messages in the log are received again
    table.down_until = {};
  }
  Send(kQueue, 1);
  RUN_UNTIL(Delivered() == 7 && DeadLetterIds(*this).size() == 1);
}

TEST_F(Delivery, OnBadEventStopHaltsOnlyThatPartitionAtTheEvent) {
  settings.bad_events.action = config::OnBadEvent::kStop;
  StartHealthy();
  for (const char* kind : {"good", "bad", "good"}) Send(kPartition0, 1, kind);
  RUN_UNTIL(Printed("partition 0: blocked: held at sequence 2"));
  for (const char* kind : {"good", "poison", "good"}) Send(kPartition1, 1, kind);
  Send(kHttp, 1);
  RUN_UNTIL(Printed("partition 1: blocked: held at sequence 2"));
  RunFor(1min);
  EXPECT_EQ(Delivered(), 4 + 3);
  EXPECT_THAT(DeadLetterIds(*this), IsEmpty());
}

}  // namespace
}  // namespace forebay::simulation
