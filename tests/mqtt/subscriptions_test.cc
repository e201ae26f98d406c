#include "sources/mqtt/subscriptions.h"

#include "tests/support/basics.h"
#include "tests/support/manual_clock.h"

namespace forebay::mqtt {
namespace {

using ::testing::HasSubstr;

class MqttSubscriptions : public ::testing::Test {
 protected:
  void Restart(const std::vector<std::string>& topics) {
    const std::string memory = state_ ? state_->memory() : "";
    state_.emplace(topics, clock_, memory);
  }
  Subscriptions::Plan Connect(bool session_present, int code = 1) {
    Subscriptions::Plan plan = state_->OnConnected(session_present);
    for (const auto& request : plan.requests) state_->OnAnswer(request, code);
    return plan;
  }

  testing::ManualClock clock_;
  std::optional<Subscriptions> state_;
};

TEST_F(MqttSubscriptions, OnlyASubscriptionThatWasGrantedCanBeForgotten) {
  Restart({"a"});
  EXPECT_FALSE(Connect(false, 0x87).loss);
  EXPECT_THAT(Message(state_->Refusals()),
              HasSubstr("refused the subscription to a (not authorized)"));
  EXPECT_FALSE(Connect(false, 0).loss);
  EXPECT_THAT(Message(state_->Refusals()), HasSubstr("only QoS 0"));
  EXPECT_FALSE(Connect(true).loss);
  EXPECT_TRUE(state_->Refusals().ok());
  const std::string left_at = FormatMicros(clock_.WallMicros());
  clock_.now += 3h;
  Restart({"a"});
  EXPECT_THAT(Connect(false).loss.value_or(""),
              HasSubstr(left_at + " and " + FormatMicros(clock_.WallMicros())));
}

TEST_F(MqttSubscriptions, RetainedMessagesAreRepeatsOnlyOnceTheFirstOnesAreStored) {
  const MqttMessage retained{.topic = "a/1", .retained = true};
  Restart({"a/+"});
  Connect(false);
  Restart({"a/+"});
  Connect(true);
  EXPECT_FALSE(state_->IsRepeat(retained));
  state_->OnRead(/*quiet=*/true);
  Restart({"a/+", "b"});
  Connect(true);
  EXPECT_TRUE(state_->IsRepeat(retained));
  EXPECT_FALSE(state_->IsRepeat({.topic = "a/1"}));
  EXPECT_FALSE(state_->IsRepeat({.topic = "b", .retained = true}));
}

TEST_F(MqttSubscriptions, ShortConnectionsMeanARivalUntilOneLasts) {
  Restart({"a"});
  for (int round = 0; round < 3; ++round) {
    EXPECT_FALSE(state_->being_evicted());
    Connect(true);
    clock_.now += 10s;
    state_->OnDisconnected(/*evicted=*/false);
  }
  Connect(true);
  state_->OnRead(true);
  EXPECT_TRUE(state_->being_evicted());
  clock_.now += 1min;
  state_->OnRead(true);
  EXPECT_FALSE(state_->being_evicted());
}

}  // namespace
}  // namespace forebay::mqtt
