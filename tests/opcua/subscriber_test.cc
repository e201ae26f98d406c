// The decisions of an OPC UA source, against a simulated server.
#include "tests/simulation/plc_gateway.h"

namespace forebay::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class OpcUaSubscriber : public ::testing::Test {
 protected:
  void Start() {
    gateway_.Boot();
    Settle();
  }
  void Settle() {
    ASSERT_TRUE(gateway_.RunUntil([&] { return gateway_.IsFine() && gateway_.HasPresentValues(); }))
        << gateway_.messages;
    gateway_.RunFor(5s);
  }
  // With no turn for the relay.
  void ChangeUnseen(std::uint32_t node, int times) {
    for (int i = 0; i < times; ++i) {
      plc_.Change(node);
      gateway_.world.clock.now += 200ms;
      plc_.Step();
    }
  }
  int Missing() {
    return static_cast<int>(plc_.made.size() - gateway_.live.size() - gateway_.historical.size());
  }

  PlcGateway gateway_;
  Plc& plc_ = gateway_.plc;
};

TEST_F(OpcUaSubscriber, KillsAndStopsOpenNoSecondSessionEvenWhereNothingCanBeTransferred) {
  plc_.habits.transfers = false;
  Start();
  for (int round = 0; round < 20; ++round) {
    ChangeUnseen(0, 10);
    round % 2 == 0 ? gateway_.Boot() : gateway_.Reload();
    Settle();
  }
  EXPECT_EQ(plc_.sessions_opened, 1);
  EXPECT_EQ(Missing(), 0);
  EXPECT_THAT(gateway_.losses, IsEmpty());
}

TEST_F(OpcUaSubscriber, AFullLogKeepsTheSubscriptionAliveLongPastItsLifetime) {
  Start();
  gateway_.FillVolume(true);
  gateway_.RunFor(10s);
  for (int minute = 0; minute < 30; ++minute) {
    plc_.Change(0);
    gateway_.RunFor(1min);
    EXPECT_FALSE(gateway_.IsFine());
  }
  gateway_.FillVolume(false);
  Settle();
  EXPECT_EQ(Missing(), 0);
  EXPECT_THAT(gateway_.losses, IsEmpty());
}

TEST_F(OpcUaSubscriber, AnExpiredSubscriptionIsALossThatHistoryFillsWhereThereIsSome) {
  plc_.habits.nodes_with_history = {0};
  Start();
  plc_.CutLink();
  gateway_.world.clock.now += 1h;
  ChangeUnseen(0, 30);
  ChangeUnseen(1, 30);
  gateway_.Boot();
  Settle();
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("the subscription had expired")));
  EXPECT_EQ(gateway_.historical.size(), 29);
  EXPECT_EQ(Missing(), 29);
}

TEST_F(OpcUaSubscriber, AnOverflowIsALossWhetherOrNotTheServerFlagsIt) {
  for (const auto& [flags, queue] : {std::pair(true, 50), {false, 50}, {true, 1}}) {
    PlcGateway gateway;
    gateway.sampling = 1s;
    gateway.plc.habits.flags_overflow = flags;
    gateway.plc.habits.longest_queue = queue;
    gateway.Boot();
    gateway.RunFor(30s);
    gateway.plc.Change(2);
    gateway.RunFor(30s);
    EXPECT_THAT(gateway.losses, IsEmpty()) << queue;
    const auto first = static_cast<std::int32_t>(gateway.plc.made.size());
    for (int i = 0; i < 60; ++i) {
      gateway.plc.Change(2);
      gateway.world.clock.now += 1s;
    }
    gateway.Boot();
    gateway.RunFor(30s);
    EXPECT_THAT(gateway.losses, ElementsAre(HasSubstr("values of the tag 2 may be missing")));
    for (std::int32_t value = first; value < first + 60; ++value)
      EXPECT_TRUE(gateway.live.contains(value) || gateway.IsInALoss(value)) << value;
  }
}

TEST_F(OpcUaSubscriber, OverflowsThatGoOnShareARecordEachMinute) {
  plc_.habits.longest_queue = 3;
  Start();
  for (const Instant end = gateway_.world.Now() + 150s; gateway_.world.Now() < end;
       gateway_.Step()) {
    for (int i = 0; i < 5; ++i) plc_.Change(0);
  }
  gateway_.RunFor(1min);
  EXPECT_EQ(gateway_.losses.size(), 4);
  for (std::int32_t value = 0; value < std::ssize(plc_.made); ++value)
    ASSERT_TRUE(gateway_.live.contains(value) || gateway_.IsInALoss(value)) << value;
}

TEST_F(OpcUaSubscriber, ASubscriptionThatDiesUnderALiveSocketIsReportedAndReplaced) {
  Start();
  plc_.HangSubscriptions();
  plc_.Change(0);
  gateway_.RunFor(10s);
  for (int i = 0; i < 20; ++i, gateway_.Step()) ASSERT_FALSE(gateway_.IsFine());
  Settle();
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("had stopped working")));
  EXPECT_EQ(plc_.items(), Plc::kNodes);
}

TEST_F(OpcUaSubscriber, ALinkThatFallsSilentAfterEachLoginCostsNoSubscription) {
  Start();
  ChangeUnseen(0, 3);
  plc_.falls_silent_at_publish = true;
  gateway_.RunFor(90s);
  plc_.falls_silent_at_publish = false;
  Settle();
  EXPECT_THAT(gateway_.losses, IsEmpty());
  EXPECT_EQ(Missing(), 0);
}

TEST_F(OpcUaSubscriber, AMissingNodeGivesOneBadRowAndIsRetriedAlone) {
  plc_.missing_nodes = {3};
  gateway_.Boot();
  gateway_.RunFor(5min);
  gateway_.Boot();
  plc_.Change(0);
  gateway_.RunFor(5min);
  EXPECT_TRUE(gateway_.HasPresentValues());
  EXPECT_FALSE(gateway_.IsFine());
  EXPECT_THAT(gateway_.messages,
              HasSubstr("1 of 5 tags cannot be read, such as 3 (BadNodeIdUnknown)"));
  EXPECT_THAT(gateway_.bad_rows, ElementsAre("3 BadNodeIdUnknown"));
  plc_.missing_nodes = {};
  Settle();
  EXPECT_EQ(Missing(), 0);
  EXPECT_THAT(gateway_.losses, IsEmpty());
}

TEST_F(OpcUaSubscriber, ANodeThatCameBackMeanwhileKeepsItsQueuedValues) {
  Start();
  plc_.SetMissing(3, true);
  gateway_.RunFor(30s);
  EXPECT_FALSE(gateway_.IsFine());
  plc_.CutLink();
  ChangeUnseen(0, 30);
  plc_.SetMissing(3, false);
  ChangeUnseen(3, 30);
  gateway_.Boot();
  Settle();
  EXPECT_EQ(Missing(), 0);
}

TEST_F(OpcUaSubscriber, AMessageThatAlwaysEndsTheConnectionIsALossAndHoldsUpNoOther) {
  Start();
  plc_.Change(0);
  plc_.undecodable = plc_.last_value(0);
  gateway_.RunFor(5s);
  plc_.Change(0);
  Settle();
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("could not send some notifications again")));
  EXPECT_EQ(Missing(), 1);
}

TEST_F(OpcUaSubscriber, AQueueOfOneThatASlowDiskLeftUnreadIsALoss) {
  gateway_.sampling = 1s;
  plc_.habits.longest_queue = 1;
  Start();
  gateway_.RunFor(30s);
  gateway_.disk_fails_until = gateway_.world.Now() + 15s;
  for (int i = 0; i < 30; ++i) {
    plc_.Change(0);
    gateway_.RunFor(1200ms);
  }
  EXPECT_GT(Missing(), 5);
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("queue was full")));
}

TEST_F(OpcUaSubscriber, ARefusedSubscriptionIsTriedAgainOnTheSameConnection) {
  plc_.refuses_subscriptions = true;
  gateway_.Boot();
  gateway_.RunFor(5min);
  EXPECT_FALSE(gateway_.IsFine());
  plc_.refuses_subscriptions = false;
  Settle();
  EXPECT_EQ(plc_.connections, 1);
}

TEST_F(OpcUaSubscriber, AQuietSubscriptionWritesNothing) {
  Start();
  const std::int64_t written = gateway_.disk.written;
  gateway_.RunFor(1h);
  EXPECT_EQ(gateway_.disk.written, written);
  EXPECT_TRUE(gateway_.IsFine());
}

TEST_F(OpcUaSubscriber, NumbersWrapToOne) {
  Start();
  for (const std::uint32_t number : {0x7FFF'FFF0U, 0xFFFF'FFE0U}) {
    plc_.SkipNumbersTo(number);
    plc_.Change(0);
    gateway_.RunFor(2min);
  }
  const std::size_t losses = gateway_.losses.size();
  for (int i = 0; i < 60; ++i) {
    plc_.Change(0);
    if (i % 2 == 0) ChangeUnseen(1, 6);
    if (i % 2 == 0) gateway_.Boot();
    Settle();
  }
  EXPECT_EQ(gateway_.losses.size(), losses);
  EXPECT_EQ(Missing(), 0);
}

}  // namespace
}  // namespace forebay::simulation
