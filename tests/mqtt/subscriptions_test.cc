#include "sources/mqtt/client/subscriptions.h"

#include "tests/support/basics.h"
#include "tests/support/manual_clock.h"

namespace forebay::mqtt {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class MqttSubscriptions : public ::testing::Test {
 protected:
  void Restart(const std::vector<std::string>& topics, const std::string& client_id = "one") {
    const std::string memory = state_ ? state_->memory() : "";
    state_.emplace(Subscriptions::Wanted{topics, client_id, "b:1", certificates_}, clock_, memory);
  }
  // Returns the loss. The broker answers with `code`, and refuses the filter "#".
  std::string Connect(bool session_present, int code = 1) {
    const std::optional<std::string> loss = state_->OnConnected(session_present);
    requests_.clear();
    Answer(code);
    return loss.value_or("");
  }
  void Answer(int code = 1) {
    for (auto round = state_->TakeRequests(); !round.empty(); round = state_->TakeRequests()) {
      for (const auto& request : round) {
        const std::string& filter = request.subscription.filter;
        requests_.push_back((request.subscribe ? "" : "not ") + filter);
        state_->OnAnswer(request, filter == "#" ? 0x87 : code);
      }
    }
  }
  std::string Time() const { return FormatMicros(clock_.WallMicros()); }

  testing::ManualClock clock_;
  bool certificates_ = false;
  std::optional<Subscriptions> state_;
  std::vector<std::string> requests_;
};

TEST_F(MqttSubscriptions, OnlyASubscriptionThatWasGrantedCanBeForgotten) {
  Restart({"a"});
  EXPECT_EQ(Connect(false, 0x87), "");
  EXPECT_THAT(Message(state_->Refusals()),
              HasSubstr("refused the subscription to a (not authorized)"));
  EXPECT_EQ(Connect(false, 0), "");
  EXPECT_THAT(Message(state_->Refusals()), HasSubstr("only QoS 0"));
  EXPECT_EQ(Connect(true), "");
  EXPECT_TRUE(state_->Refusals().ok());
  const std::string left_at = Time();
  clock_.now += 3h;
  Restart({"a"});
  EXPECT_THAT(Connect(false), HasSubstr(left_at + " and " + Time()));
}

TEST_F(MqttSubscriptions, TimeAwayFromABrokerThatSendsQos0IsAPossibleLoss) {
  Restart({"#", "a"});
  Connect(false);
  state_->Admit({.topic = "a", .qos = 1});
  state_->Admit({.topic = "spBv1.0/g/NCMD/n"});
  EXPECT_EQ(Connect(true), "");
  state_->Admit({.topic = "a", .qos = 0});
  clock_.now += 1s;
  EXPECT_FALSE(state_->OnRead(false));
  state_->OnLeft();
  std::string left_at = Time();
  clock_.now += 1h;
  Restart({"a"});
  EXPECT_THAT(Connect(true), HasSubstr(left_at + " and " + Time() + ", so any QoS 0 messages"));
  left_at = Time();
  clock_.now += 1min;
  EXPECT_THAT(state_->OnRead(false).value_or(""), HasSubstr(left_at + " and " + Time()));
  clock_.now += 8 * 24h;
  state_->OnRead(true);
  EXPECT_EQ(Connect(true), "");
}

TEST_F(MqttSubscriptions, RetainedMessagesAreRepeatsOnlyOnceTheFirstOnesAreStored) {
  const MqttMessage retained{.topic = "a/1", .retained = true};
  Restart({"a/+"});
  Connect(false);
  Restart({"a/+"});
  Connect(true);
  EXPECT_TRUE(state_->Admit(retained));
  state_->OnRead(/*quiet=*/true);
  Restart({"a/+", "b/+", "+/1"});
  Connect(true);
  EXPECT_FALSE(state_->Admit(retained));
  EXPECT_TRUE(state_->Admit({.topic = "a/1"}));
  EXPECT_TRUE(state_->Admit({.topic = "b/1", .retained = true}));
}

TEST_F(MqttSubscriptions, ACoveredFilterIsLeftOutAndOldOnesGoLast) {
  Restart({"a/b"});
  Connect(false);
  Restart({"a/b", "a/#", "$share/g/a/c"});
  Connect(true);
  EXPECT_THAT(requests_, ElementsAre("a/#", "$share/g/a/c", "not a/b"));
  Restart({"#", "a/#"});
  Connect(true);
  EXPECT_THAT(requests_, ElementsAre("#", "a/#", "not $share/g/a/c"));
}

TEST_F(MqttSubscriptions, ARefusedFilterIsAskedForAgainOnTheSameConnection) {
  Restart({"a/#", "a/b"});
  state_->OnConnected(false);
  state_->OnAnswer(state_->TakeRequests().at(0), 0x87);
  Answer();
  state_->RetryRefused();
  Answer();
  EXPECT_THAT(requests_, ElementsAre("a/b", "a/#", "not a/b"));
  EXPECT_TRUE(state_->Refusals().ok());
}

TEST_F(MqttSubscriptions, TheSessionOfAnIdThatAnotherClientHasIsLeftToIt) {
  Restart({"a"});
  Connect(false);
  state_->OnDisconnected(/*evicted=*/true);
  Restart({"a"}, "two");
  Restart({"a"}, "two");
  EXPECT_TRUE(state_->old_session_has_rival());
  state_->OnMoved();
  Restart({"a"}, "three");
  EXPECT_FALSE(state_->old_session_has_rival());
}

TEST_F(MqttSubscriptions, ABrokerNeedNotGiveCertificates) {
  certificates_ = true;
  Restart({"a"});
  Connect(false, 0x87);
  EXPECT_THAT(requests_, ElementsAre("a", "$sparkplug/certificates/#"));
  EXPECT_FALSE(state_->Admit({.topic = "$sparkplug/certificates/spBv1.0/g/NBIRTH/n"}));
  state_->OnConnected(true);
  state_->OnAnswer(state_->TakeRequests().at(0), 1);
  state_->TakeRequests();
  state_->OnDisconnected(/*evicted=*/false);
  Connect(true);
  EXPECT_THAT(requests_, ElementsAre("a"));
}

TEST_F(MqttSubscriptions, AMoveThatWasBegunIsFinishedBeforeTheNext) {
  Restart({"a"});
  Connect(false);
  Restart({"a"}, "two");
  Restart({"a"}, "three");
  for (const auto& [from, to] : {std::pair("one", "two"), std::pair("two", "three")}) {
    EXPECT_EQ(state_->client_id() + " " + state_->next_client_id(), fmt::format("{} {}", from, to));
    EXPECT_EQ(Connect(true), "");
    state_->Leave();
    Answer(0);
    EXPECT_THAT(requests_, ElementsAre("not a"));
    EXPECT_EQ(state_->InForce().at(0).filter, "a");
    state_->OnMoved();
  }
  EXPECT_FALSE(state_->is_moving());
  EXPECT_THAT(Connect(false), HasSubstr("had forgotten"));
}

TEST_F(MqttSubscriptions, TheMemoryOfVersion020IsRead) {
  state_.emplace(Subscriptions::Wanted{{"a"}, "one", "b:1", true}, clock_,
                 R"({"asked":["a","b"],"granted":["a","b"],"heard_at_us":1000,"settled":["a"]})");
  EXPECT_FALSE(state_->is_moving());
  EXPECT_THAT(Connect(true), HasSubstr("1970-01-01T00:00:00.001Z"));
  EXPECT_EQ(requests_.back(), "not b");
  EXPECT_FALSE(state_->Admit({.topic = "a", .retained = true}));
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
