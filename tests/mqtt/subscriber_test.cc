// Fixed stories of an MQTT source and a simulated broker, which checks every acknowledgement.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

class MqttSubscriber : public Scenario {
 protected:
  void Subscribe() {
    settings.client_id = "first";
    Boot();
    RUN_UNTIL(Printed("subscribed at"));
    RunFor(3s);
  }
  State Health() { return context().health.state(relay::SourcePart(kMqttKind)); }
};

TEST_F(MqttSubscriber, WhileTheLogIsFullItLeavesTheRestToTheBroker) {
  settings.max_size = 256 << 10;
  world.padding = 2000;
  Subscribe();
  table.down_until = kNever;
  Send(kMqtt, 400);
  RUN_UNTIL(Printed("paused while the log is full"));
  RunFor(1min);
  EXPECT_GT(broker.unacknowledged(), 0);
  table.down_until = {};
  RUN_UNTIL(Delivered() == 400 && broker.unacknowledged() == 0 && Health() == State::kOk);
}

TEST_F(MqttSubscriber, WhileTheDiskFailsNothingIsAcknowledgedNotEvenAtAStop) {
  Subscribe();
  disk_fails_until = kNever;
  Send(kMqtt, 5);
  RunFor(1min);
  ReloadSubscriber();
  EXPECT_EQ(broker.unacknowledged(), 5);
  disk_fails_until = {};
  RUN_UNTIL(Delivered() == 5 && broker.unacknowledged() == 0);
}

TEST_F(MqttSubscriber, ALinkThatGoesSilentIsReportedAndReplaced) {
  Subscribe();
  broker.CutLinks(/*silent=*/true);
  Send(kMqtt, 1);
  RUN_UNTIL(Health() == State::kWaiting);
  RUN_UNTIL(Delivered() == 1 && Health() == State::kOk);
}

TEST_F(MqttSubscriber, AMoveToANewIdMissesNothingAndEndsTheOldSession) {
  Subscribe();
  settings.client_id = "second";
  Boot();
  Trickle(kMqtt, 300);
  RUN_UNTIL(Delivered() == 300 && broker.ids() == std::vector<std::string>{"second"});
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(MqttSubscriber, OnASlowLinkTheOldSessionIsEmptiedBeforeItIsEnded) {
  Subscribe();
  world.latency = 4s;
  Send(kMqtt, 200);
  settings.client_id = "second";
  Boot();
  RUN_UNTIL(Delivered() == 200 && broker.ids() == std::vector<std::string>{"second"});
}

TEST_F(MqttSubscriber, AnOldSessionThatIsForbiddenIsGivenUpOnRecord) {
  Subscribe();
  auditor.allowed_causes = {SkipCause::kUnknownCount};
  broker.forbidden_ids = {"first"};
  settings.client_id = "second";
  Boot();
  RUN_UNTIL(Printed("subscribed at :0 as second"));
  ASSERT_EQ(Losses().size(), 1);
  EXPECT_THAT(Losses()[0].reason, ::testing::HasSubstr("first could not be emptied"));
}

TEST_F(MqttSubscriber, ASessionThatTheBrokerForgotLeavesOneLossRecord) {
  Subscribe();
  auditor.allowed_causes = {SkipCause::kUnknownCount};
  broker.ForgetSessions();
  RUN_UNTIL(broker.has_subscriber());
  Boot();
  Send(kMqtt, 1);
  RUN_UNTIL(Delivered() == 1);
  EXPECT_EQ(Losses().size(), 1);
}

}  // namespace
}  // namespace forebay::simulation
