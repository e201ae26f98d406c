#include "sources/mqtt/client/copies.h"

#include "tests/mqtt/memo_store.h"

namespace forebay::mqtt {
namespace {

class MqttCopies : public ::testing::Test {
 protected:
  void SetUp() override { Restart(); }
  void Restart(bool session_present = true) {
    copies_.emplace(store_.state(), clock_);
    ASSERT_OK(copies_->Load());
    copies_->OnConnected(session_present);
    copies_->SetSubscriptionIds({1, 2});
  }
  // Each is true if the message is stored.
  bool Stores(const MqttMessage& message) {
    const bool is_copy = copies_->IsCopy(message);
    store_.Write(copies_->TakeMemos());
    return !is_copy;
  }
  bool New(std::uint16_t id, const std::string& body,
           const std::vector<std::uint32_t>& filters = {}) {
    return Stores(
        {.topic = "t", .body = body, .qos = 1, .packet_id = id, .subscription_ids = filters});
  }
  bool Resent(std::uint16_t id, const std::string& body) {
    return Stores({.topic = "t", .body = body, .qos = 1, .packet_id = id, .resent = true});
  }
  void Ping() {
    clock_.now += 1s;
    ASSERT_TRUE(copies_->OnAcknowledged());
    copies_->OnPinged();
  }
  void Pong() {
    copies_->OnPingAnswered();
    store_.Write(copies_->TakeMemos());
  }

  testing::MemoStore store_;
  testing::ManualClock clock_;
  std::optional<Copies> copies_;
};

TEST_F(MqttCopies, AResentMessageIsStoredOnceThroughAnyNumberOfRestarts) {
  EXPECT_TRUE(New(65'535, "on") && New(1, "on"));
  for (int round = 0; round < 2; ++round) {
    Restart();
    EXPECT_FALSE(Resent(65'535, "on") || Resent(1, "on"));
  }
  EXPECT_TRUE(Resent(2, "on")) << "its first sending never arrived";
}

TEST_F(MqttCopies, AMessageThatOnlyLooksTheSameIsStored) {
  New(1, "on");
  Ping();
  Pong();
  Restart();
  EXPECT_TRUE(Resent(1, "on")) << "the broker had read the acknowledgement";
  Restart(/*session_present=*/false);
  EXPECT_TRUE(Resent(1, "on")) << "it is of another session";
  EXPECT_TRUE(Resent(1, "off"));
  EXPECT_TRUE(New(1, "off"));
}

TEST_F(MqttCopies, WithABrokerThatReusesIdsOnlyTheUnacknowledgedAreKnown) {
  New(1, "a");
  Ping();
  Pong();
  New(1, "on");
  copies_->OnConnected(true);
  EXPECT_FALSE(Resent(1, "on"));
  copies_->OnAcknowledged();
  copies_->OnConnected(true);
  EXPECT_TRUE(Resent(1, "on"));
  Restart();
  EXPECT_TRUE(Resent(1, "on"));
}

TEST_F(MqttCopies, APingSettlesOnlyWhatWasAcknowledgedBeforeIt) {
  New(1, "a");
  Restart();
  EXPECT_FALSE(copies_->OnAcknowledged()) << "the broker has had no time to resend";
  Ping();
  EXPECT_FALSE(Resent(1, "a"));
  New(2, "b");
  Pong();
  Restart();
  EXPECT_FALSE(Resent(1, "a") || Resent(2, "b"));
}

TEST_F(MqttCopies, EachFilterBringsEachMessageOnce) {
  EXPECT_TRUE(New(1, "on", {1}));
  Restart();
  EXPECT_FALSE(New(2, "on", {2}));
  EXPECT_TRUE(New(3, "on", {2}) && New(4, "on", {2}));
  EXPECT_FALSE(New(5, "on", {1}) || New(6, "on", {1}));
  EXPECT_TRUE(New(7, "on", {1, 2}) && New(8, "on", {1, 2}) && New(9, "on") && New(10, "on"));
  EXPECT_TRUE(New(11, "x", {1}));
  copies_->SetSubscriptionIds({2});
  EXPECT_TRUE(New(12, "x", {2})) << "that filter has taken the other's place";
}

TEST_F(MqttCopies, ARetainedMessageIsKnownAfterARestart) {
  EXPECT_FALSE(copies_->IsRetainedCopy({"a", "on"}) || copies_->IsRetainedCopy({"b", "on"}));
  store_.Write(copies_->TakeMemos());
  Restart();
  EXPECT_TRUE(copies_->IsRetainedCopy({"a", "on"}));
  copies_->ForgetRetained();
  store_.Write(copies_->TakeMemos());
  Restart();
  EXPECT_FALSE(copies_->IsRetainedCopy({"a", "on"}));
}

TEST_F(MqttCopies, SkippedIdsCountOnlyWithABrokerThatNumbersOneByOne) {
  New(1, "a");
  New(50, "a");
  EXPECT_EQ(copies_->TakeSkippedIds(), 0);
  for (std::uint16_t id = 51; id < 200; ++id) New(id, "a");
  Restart();
  New(700, "a");
  EXPECT_EQ(copies_->TakeSkippedIds(), 500);
  New(690, "a");
  New(800, "a");
  EXPECT_EQ(copies_->TakeSkippedIds(), 0);
}

}  // namespace
}  // namespace forebay::mqtt
