// What the broker promises beyond the specifications: its syncs, a full log, logins and limits.
#include "relay/shared_state.h"
#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/broker/router.h"
#include "tests/simulation/broker_gateway.h"
#include "tests/support/config_text.h"
#include "tests/support/sparkplug_payloads.h"

namespace forebay::simulation {
namespace {

namespace limits = mqtt::broker;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class MqttBroker : public ::testing::Test {
 protected:
  using Line = std::shared_ptr<BrokerGateway::Line>;

  void SetUp() override { gateway_.Boot(); }

  void Send(const Line& line, const std::string& script) {
    line->unread += Packet(script);
    gateway_.Settle();
  }
  // `fields` are those of a CONNECT after its name.
  Line Connect(const std::string& fields) {
    Line line = gateway_.Dial();
    Send(line, R"(10 "MQTT" )" + fields);
    return line;
  }
  Line Join(const std::string& fields) {
    Line line = Connect(fields);
    EXPECT_EQ(line->TakePacket().value_or("none").at(3), 0) << fields;
    return line;
  }
  Line Screen(const std::string& fields = R"(04 02 0000 "screen")") {
    Line line = Join(fields);
    Send(line, R"(82 0001 "#" 01)");
    EXPECT_EQ(line->TakePacket(), Packet("90 0001 01"));
    return line;
  }
  static std::vector<std::string> All(const Line& line) {
    std::vector<std::string> packets;
    while (auto packet = line->TakePacket()) packets.push_back(*std::move(packet));
    return packets;
  }
  void Fill() {
    gateway_.FillVolume(true);
    gateway_.RunFor(15s);
    ASSERT_FALSE(gateway_.IsFine());
  }
  void Free() {
    gateway_.FillVolume(false);
    gateway_.RunFor(15s);
    ASSERT_TRUE(gateway_.IsFine());
  }
  void AddUsers() {
    gateway_.options.users = {{"press", {"secret", {"plant/press/#"}}},
                              {"panel", {"secret", {}, {"plant/press/#"}}},
                              {"pump", {std::nullopt, {"plant/pump"}}}};
    gateway_.Reload();
  }
  std::vector<std::string> Refusals() {
    gateway_.RunFor(1s);
    std::vector<std::string> refusals;
    const auto clients = gateway_.counters().clients;
    for (const auto& refusal : clients->refused)
      refusals.push_back(refusal.client.user + ": " + refusal.why);
    return refusals;
  }
  std::int64_t CountOf(const relay::Counter& counter) const {
    return gateway_.counters().CountsOf(counter)[""];
  }

  BrokerGateway gateway_;
};

TEST_F(MqttBroker, NoReplyThatPromisesSomethingLeavesBeforeTheSync) {
  const Line line = gateway_.Dial();
  for (const auto& [request, reply] : std::vector<std::pair<std::string, std::string>>{
           {R"(10 "MQTT" 04 00 0000 "a")", "20 00 00"},
           {R"(32 "plant/a" 0001 'x')", "40 0001"},
           {R"(34 "plant/a" 0002 'y')", "50 0002"},
           {"62 0002", "70 0002"},
           {R"(33 "unlogged" 0003 'retained')", "40 0003"},
           {R"(34 "unlogged" 0004 'z')", "50 0004"},
           {R"(82 0005 "t" 00)", "90 0005 00"}}) {
    line->unread = Packet(request);
    for (int turn = 0; turn < 5; ++turn) gateway_.Serve();
    EXPECT_EQ(line->received, "") << request;
    gateway_.Settle();
    EXPECT_THAT(All(line), ElementsAre(Packet(reply)));
  }
  EXPECT_THAT(gateway_.Bodies(), ElementsAre("x", "y"));
  EXPECT_EQ(gateway_.stored[0].client_id, "a");
}

TEST_F(MqttBroker, AnotherMessageUnderAnUnreleasedIdIsStored) {
  const Line line = Join(R"(04 00 0000 "a")");
  Send(line, R"(34 "plant/a" 0001 'before its reset')");
  Send(line, R"(34 "plant/a" 0001 'after it')");
  EXPECT_THAT(gateway_.Bodies(), ElementsAre("before its reset", "after it"));
}

TEST_F(MqttBroker, AReleasedMessageThatComesAgainIsARepeatOnlyWhereThatIsSure) {
  int clients = 0;
  // Whether it is stored, if it comes first after a restart, and after `count` others.
  const auto is_stored_again = [&](int count, int id, bool are_all_equal,
                                   bool after_a_new_one = false) {
    const std::string login = fmt::format(R"(04 00 0000 "{}")", ++clients);
    const auto publish = [&](const Line& line, int number) {
      Send(line, fmt::format(R"(34 "plant/a" {:04x} '{}')", number, are_all_equal ? 0 : number));
      Send(line, fmt::format("62 {:04x}", number));
    };
    Line line = Join(login);
    for (int number = 1; number <= count; ++number) publish(line, number);
    gateway_.Boot();
    line = Join(login);
    if (after_a_new_one) publish(line, count + 1);
    const std::size_t before = gateway_.stored.size();
    publish(line, id);
    return gateway_.stored.size() > before;
  };
  EXPECT_FALSE(is_stored_again(70, 68, false));
  EXPECT_TRUE(is_stored_again(70, 68, /*are_all_equal=*/true));
  EXPECT_TRUE(is_stored_again(70, 68, false, /*after_a_new_one=*/true));
  EXPECT_TRUE(is_stored_again(70, 1, false));
  EXPECT_TRUE(is_stored_again(3, 1, false));
}

TEST_F(MqttBroker, WithAFullLogAcknowledgementsWaitAndAllElseGoesOn) {
  const Line device = Join(R"(04 00 003C "device")");
  Fill();
  const Line screen = Screen(R"(04 00 0000 "screen")");
  Send(device, R"(32 "plant/a" 0001 'waits')");
  Send(device, R"(32 "unlogged" 0002 'behind it')");
  Send(device, R"(30 "plant/a" 'lost')");
  Send(device, "C0");
  EXPECT_THAT(All(device), ElementsAre(Packet("D0")));
  EXPECT_THAT(All(screen), ElementsAre(Packet(R"(30 "plant/a" 'lost')")));
  gateway_.FillVolume(false);
  gateway_.RunFor(6s);
  EXPECT_THAT(All(device), ElementsAre(Packet("40 0001"), Packet("40 0002")));
  EXPECT_THAT(gateway_.Bodies(), ElementsAre("waits"));
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("dropped 1 message between")));
}

TEST_F(MqttBroker, ASenderPastWhatMayWaitIsNotReadFromAndKeepsItsConnection) {
  Fill();
  const Line device = Join(R"(04 02 0006 "device")");
  for (int id = 1; id <= 2000; ++id)
    device->unread +=
        Packet(fmt::format(R"(32 "plant/a" {:04x} '{}')", id, std::string(1000, 'x')));
  gateway_.RunFor(60s);
  EXPECT_GT(device->unread.size(), 1'500'000);
  EXPECT_THAT(All(device), ::testing::AllOf(::testing::SizeIs(::testing::Gt(20)),
                                            ::testing::Each(Packet("D0"))));
  gateway_.FillVolume(false);
  ASSERT_TRUE([&] {
    for (int turn = 0; turn < 200 && gateway_.stored.size() < 2000; ++turn) gateway_.RunFor(100ms);
    return gateway_.stored.size() == 2000;
  }());
  EXPECT_FALSE(device->is_closed);
  EXPECT_THAT(gateway_.losses, IsEmpty());
}

TEST_F(MqttBroker, WhatWasDroppedIsRecordedEvenIfTheRelayIsKilledBeforeItHasRoom) {
  const Line device = Join(R"(04 02 0000 "device")");
  Fill();
  Send(device, R"(32 "plant/a" 0001 'its sender leaves')");
  device->is_cut = true;
  gateway_.RunFor(1s);
  gateway_.Boot();
  Free();
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("dropped at least 1 message")));
}

TEST_F(MqttBroker, ARestartIsALossOnlyWhereDevicesPublishAtQos0) {
  Send(Join(R"(04 02 0000 "a")"), R"(32 "plant/a" 0001 'x')");
  gateway_.Boot();
  Send(Join(R"(04 02 0000 "a")"), R"(30 "plant/a" 'x')");
  gateway_.Reload();
  gateway_.RunFor(1s);
  EXPECT_THAT(gateway_.losses, IsEmpty());
  gateway_.Boot();
  gateway_.RunFor(1s);
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("devices publish at QoS 0")));
  gateway_.world.clock.now += 8 * 24h;
  gateway_.RunFor(2s);
  gateway_.Boot();
  gateway_.RunFor(1s);
  EXPECT_EQ(gateway_.losses.size(), 1);
}

TEST_F(MqttBroker, AMessageAtQos0ThatIsTooLargeIsALoss) {
  gateway_.log_size = 16 << 20;
  gateway_.Boot();
  const Line device = Join(R"(04 02 0000 "a")");
  device->unread = "\x30\x80\x80\x80\x01";  // 2 MiB follow
  EXPECT_THAT(Refusals(), ElementsAre(HasSubstr("an eighth of the log")));
  EXPECT_TRUE(device->is_closed);
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("too large")));
}

TEST_F(MqttBroker, AStalledSubscriberLosesItsOldestMessagesAndHoldsUpNobody) {
  const Line stalled = Screen();
  const Line quick = Screen(R"(04 02 0000 "quick")");
  stalled->reads = false;
  const Line device = Join(R"(04 02 0000 "a")");
  const auto message = [](int number) { return fmt::format(R"(30 "plant/a" '{:60000}')", number); };
  for (int number = 1; number <= 400; ++number) Send(device, message(number));
  EXPECT_EQ(gateway_.stored.size(), 400);
  EXPECT_EQ(All(quick).size(), 400);
  stalled->reads = true;
  gateway_.Settle();
  const std::vector<std::string> got = All(stalled);
  EXPECT_LE(got.size() * 60'000, limits::kMostQueuedBytes);
  EXPECT_EQ(got.back(), Packet(message(400)));
  EXPECT_EQ(std::ssize(got) + CountOf(limits::kNotPassedOn), 400);
}

TEST_F(MqttBroker, AllQueuesTogetherStayWithinTheirLimit) {
  const Line device = Join(R"(04 02 0000 "a")");
  std::vector<Line> screens;
  for (int screen = 0; screen < 8; ++screen) {
    screens.push_back(Join(fmt::format(R"(04 02 0000 "s{}")", screen)));
    Send(screens.back(), fmt::format(R"(82 0001 "{}" 00)", screen));
    screens.back()->reads = false;
    for (int i = 0; i < 160; ++i) Send(device, fmt::format(R"(30 "{}" '{:60000}')", screen, i));
  }
  std::size_t bytes = 0;
  for (const Line& screen : screens) screen->reads = true;
  gateway_.Settle();
  for (const Line& screen : screens) bytes += screen->received.size();
  EXPECT_LE(bytes, limits::kMostQueuedBytesOfAll);
  EXPECT_GT(bytes, limits::kMostQueuedBytesOfAll / 3);
}

TEST_F(MqttBroker, AMessageThatASubscriberKeepsHangingUpOnIsGivenUp) {
  Screen(R"(04 00 0000 "screen")")->is_cut = true;
  Send(Join(R"(04 02 0000 "a")"), R"(32 "t" 0001 'poison')");
  int times = 0;
  for (int attempt = 0; attempt < 8; ++attempt) {
    const Line screen = Join(R"(04 00 0000 "screen")");
    times += static_cast<int>(All(screen).size());
    screen->is_cut = true;
  }
  EXPECT_EQ(times, 5);
}

TEST_F(MqttBroker, ARetainedMessageWithNoRoomIsStillLoggedAndLeavesNoOutdatedOne) {
  gateway_.log_size = 16 << 20;
  gateway_.Boot();
  const Line device = Join(R"(04 02 0000 "a")");
  Send(device, R"(31 "plant/a" 'old')");
  device->unread = Packet(fmt::format(R"(31 "plant/a" '{:1100000}')", 1));
  gateway_.RunFor(3s);
  EXPECT_EQ(gateway_.stored.size(), 2);
  EXPECT_THAT(All(Screen()), IsEmpty());
  EXPECT_EQ(CountOf(limits::kNotRetained), 1);
}

TEST_F(MqttBroker, OnlyAUserWithItsPasswordOrCertificateGetsIn) {
  AddUsers();
  for (const char* login :
       {R"(02 0000 "a")", R"(82 0000 "a" "press")", R"(C2 0000 "a" "press" "secreT")",
        R"(C2 0000 "a" "secret" "press")", R"(C2 0000 "a" "pump" "")"}) {
    const Line line = Connect(std::string("04 ") + login);
    EXPECT_EQ(line->received, Packet("20 00 04")) << login;
    EXPECT_TRUE(line->is_closed);
  }
  EXPECT_THAT(Refusals(),
              ElementsAre("pump: that user logs in by certificate",
                          ": its user is not in the config", "press: its password is wrong",
                          "press: it gave no password", ": it gave no user name"));
  for (const char* name : {"press", "stranger", "pump"}) {
    const Line line = gateway_.Dial();
    line->certified_name = name;
    Send(line, R"(10 "MQTT" 04 02 0000 "a")");
    Send(line, R"(30 "plant/pump" 'x')");
  }
  ASSERT_EQ(gateway_.stored.size(), 1);
  EXPECT_EQ(gateway_.stored[0].user, "pump");
}

TEST_F(MqttBroker, AForbiddenMessageIsNeverAcknowledgedAsStored) {
  AddUsers();
  const Line old = Join(R"(04 C2 0000 "old" "press" "secret")");
  old->unread = Packet(R"(32 "plant/press/a" 0001 'allowed')");
  Send(old, R"(32 "plant/pump" 0002 'forbidden')");
  EXPECT_THAT(All(old), ElementsAre(Packet("40 0001")));
  EXPECT_TRUE(old->is_closed);
  const Line modern = Join(R"(05 C2 0000 {} "modern" "press" "secret")");
  Send(modern, R"(35 "plant/pump" 0001 {} 'forbidden')");
  Send(modern, R"(30 "plant/pump" {} 'forbidden')");
  EXPECT_THAT(All(modern), ElementsAre(Packet("50 0001 87")));
  EXPECT_EQ(Connect(R"(04 C6 0000 "a" "plant/pump" "gone" "press" "secret")")->received,
            Packet("20 00 05"));
  EXPECT_THAT(gateway_.Bodies(), ElementsAre("allowed"));
  EXPECT_THAT(Refusals(), ::testing::Contains("press: it may not publish to plant/pump"));
}

TEST_F(MqttBroker, ASubscriberGetsOnlyItsOwnTopicsAndCannotTakeAnotherUsersSession) {
  Send(Join(R"(04 02 0000 "anyone")"), R"(31 "plant/pump" 'hidden')");
  AddUsers();
  const Line press = Join(R"(04 C2 0000 "same" "press" "secret")");
  const Line panel = Screen(R"(04 C2 0000 "same" "panel" "secret")");
  Send(panel, R"(82 0002 "plant/pump" 00)");
  Send(press, R"(30 "plant/press/a" 'x')");
  EXPECT_THAT(All(panel), ElementsAre(Packet("90 0002 80"), Packet(R"(30 "plant/press/a" 'x')")));
}

TEST_F(MqttBroker, AReloadDisconnectsOnlyUsersThatHaveGoneOrHaveAnotherPassword) {
  const Line anonymous = Join(R"(04 02 0000 "a")");
  AddUsers();
  const Line press =
      Join(R"(05 C4 0000 {11 000000FF} "a" {} "plant/press/will" "gone" "press" "secret")");
  const Line panel = Join(R"(04 C2 0000 "a" "panel" "secret")");
  gateway_.options.users.erase("press");
  gateway_.Reload();
  gateway_.Settle();
  EXPECT_TRUE(anonymous->is_closed);
  EXPECT_THAT(All(press), ElementsAre(Packet("E0 87 {}")));
  EXPECT_TRUE(press->is_closed);
  EXPECT_THAT(gateway_.stored, IsEmpty());
  EXPECT_FALSE(panel->is_closed);
  gateway_.options.users["panel"].password = "new";
  gateway_.Reload();
  gateway_.Settle();
  EXPECT_TRUE(panel->is_closed);
}

TEST_F(MqttBroker, ConnectionsSubscriptionsAndLoginTimeAreLimited) {
  gateway_.most_connections = 1;
  gateway_.Boot();
  const Line mute = gateway_.Dial();
  Join(R"(04 02 0000 "a")");
  const Line line = Join(R"(04 02 0000 "a")");
  EXPECT_EQ(Connect(R"(05 02 0000 {} "b")")->received, Packet("20 00 97 {}"));
  std::string request =
      fmt::format(R"(82 0001 "{}" 00)", std::string(limits::kMostFilterLevels, '/'));
  for (std::size_t i = 1; i < limits::kMostSubscriptions; ++i)
    request += fmt::format(R"( "{}" 00)", i);
  Send(line, request);
  Send(line, R"(82 0002 "last" 00 "too many" 00)");
  EXPECT_THAT(All(line), ElementsAre(Packet("90 0001 80" +
                                            std::string(2 * limits::kMostSubscriptions - 2, '0')),
                                     Packet("90 0002 00 80")));
  gateway_.RunFor(limits::kLoginTimeout + 1s);
  EXPECT_TRUE(mute->is_closed);
}

TEST_F(MqttBroker, ADeviceThatMakesUpIdsPushesOutOnlyItsOwnSessions) {
  gateway_.log_size = 16 << 20;
  gateway_.Boot();
  AddUsers();
  Join(R"(04 C0 0000 "a" "panel" "secret")")->is_cut = true;
  for (int i = 0; i < 1300; ++i)
    Join(fmt::format(R"(04 C0 0000 "{:250}" "press" "secret")", i))->is_cut = true;
  EXPECT_EQ(Connect(R"(04 C0 0000 "a" "panel" "secret")")->received, Packet("20 01 00"));
  EXPECT_EQ(Connect(fmt::format(R"(04 C0 0000 "{:250}" "press" "secret")", 0))->received,
            Packet("20 00 00"));
}

TEST_F(MqttBroker, OneUsersSubscriptionsCannotTakeTheRoomOfOthers) {
  gateway_.log_size = 16 << 20;
  gateway_.Boot();
  AddUsers();
  Join(R"(04 C0 0000 "a" "press" "secret")")->is_cut = true;
  const Line panel = Join(R"(04 C2 0000 "a" "panel" "secret")");
  for (int size = 60'000; size > 10; size = size * 9 / 10)
    Send(panel, fmt::format(R"(82 0001 "plant/press/{:{}}" 00)", 1, size));
  EXPECT_THAT(All(panel), ::testing::Contains(Packet("90 0001 80")));
  EXPECT_EQ(Connect(R"(04 C0 0000 "a" "press" "secret")")->received, Packet("20 01 00"));
  EXPECT_EQ(Connect(R"(04 C0 0000 "b" "press" "secret")")->received, Packet("20 00 00"));
}

TEST_F(MqttBroker, WhatADeviceHadSentUnreadWhenItIsReplacedIsALoss) {
  const Line device = Join(R"(04 00 0000 "device")");
  Send(device, R"(30 "unlogged" 'at QoS 0')");
  Fill();
  for (int id = 1; id <= 500; ++id)
    device->unread += Packet(fmt::format(R"(32 "plant/a" {:04x} '{:1000}')", id, id));
  Send(device, R"(30 "plant/a" 'never read')");
  Join(R"(04 00 0000 "device")");
  Free();
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("had yet to read")));
}

TEST_F(MqttBroker, ADeviceThatSendsAllAtOnceAndLeavesIsNoLoss) {
  const Line device = gateway_.Dial();
  device->unread =
      Packet(R"(10 "MQTT" 04 00 0000 "a")") + Packet(R"(30 "plant/a" 'x')") + Packet("E0");
  gateway_.RunFor(2s);
  EXPECT_THAT(gateway_.Bodies(), ElementsAre("x"));
  EXPECT_THAT(gateway_.losses, IsEmpty());
}

TEST_F(MqttBroker, AWillThatAReloadCausesIsStoredThoughTheTopicsChange) {
  AddUsers();
  Join(R"(04 CE 0000 "a" "plant/press/will" "gone" "press" "secret")");
  gateway_.options.users["press"].password = "new";
  gateway_.options.logging.topics.emplace_back("more");
  gateway_.Reload();
  gateway_.Settle();
  gateway_.Boot();
  gateway_.RunFor(1s);
  EXPECT_THAT(gateway_.Bodies(), ElementsAre("gone"));
  EXPECT_THAT(gateway_.losses, IsEmpty());
}

TEST_F(MqttBroker, AWillThatWaitsForRoomAtAKillIsALoss) {
  const Line device = Join(R"(04 0E 0000 "a" "plant/will" "gone")");
  gateway_.disk.volume = 0;
  for (int second = 0; second < 15; ++second) {
    gateway_.world.clock.now += 1s;
    gateway_.Commit();
  }
  // The broker's last look found room.
  device->is_cut = true;
  gateway_.RunFor(3s);
  gateway_.Boot();
  Free();
  EXPECT_THAT(gateway_.stored, IsEmpty());
  EXPECT_THAT(gateway_.losses, ElementsAre(HasSubstr("dropped at least 1 message")));
}

TEST_F(MqttBroker, RetainedMessagesDoNotPileUpBeforeAFailingDisk) {
  const Line device = Join(R"(04 02 0000 "a")");
  gateway_.disk_fails_until = gateway_.world.Now() + 1min;
  for (int i = 0; i < 200; ++i) Send(device, fmt::format(R"(31 "unlogged" '{:50000}')", i));
  const std::int64_t before = gateway_.disk.written;
  gateway_.RunFor(2min);
  EXPECT_LT(gateway_.disk.written - before, 2 << 20);
  gateway_.Boot();
  EXPECT_THAT(All(Screen()), ElementsAre(::testing::EndsWith(" 199")));
}

TEST_F(MqttBroker, AMessageExpiresWhileItWaitsForRoomAndIsLoggedAllTheSame) {
  const Line screen = Screen();
  const Line device = Join(R"(05 02 0000 {} "a")");
  Fill();
  Send(device, R"(32 "plant/order" 0001 {02 0000000A} 'open the valve')");
  gateway_.RunFor(11s);
  Free();
  EXPECT_THAT(All(screen), IsEmpty());
  EXPECT_THAT(gateway_.Bodies(), ElementsAre("open the valve"));
}

TEST_F(MqttBroker, AClientWithNoIdIsToldTheOneThatItGot) {
  const std::string connack = Connect(R"(05 02 0000 {} "")")->received;
  gateway_.RunFor(1s);
  const auto clients = gateway_.counters().clients;
  ASSERT_EQ(clients->connected.size(), 1);
  EXPECT_THAT(connack, ::testing::EndsWith(
                           Packet("00 12 \"" + clients->connected[0].client.id + "\"").substr(2)));
}

TEST_F(MqttBroker, ASparkplugNodeWithNoBirthIsAskedForOne) {
  gateway_.options.logging.topics = {"spBv1.0/#"};
  gateway_.Reload();
  const Line node = Join(R"(04 02 0000 "node")");
  Send(node, R"(82 0001 "spBv1.0/g/NCMD/n" 00)");
  node->unread =
      mqtt::EncodePublish(mqtt::Version::k311, 0, {"spBv1.0/g/NDATA/n", testing::Data(5)});
  gateway_.RunFor(10s);
  EXPECT_THAT(node->received, HasSubstr("Node Control/Rebirth"));
}

TEST(MqttBrokerConfig, BeyondLoopbackNobodyIsAnonymousAndAPasswordNeedsTls) {
  const auto mistakes = [](const std::string& keys) {
    return Message(testing::SourceWith("type = 'mqtt'\ntopics = '#'\n" + keys).status());
  };
  const std::string user = "users.a = { password = 'p', publish = ['#'] }\n";
  EXPECT_EQ(mistakes("listen = '127.0.0.1:1'"), "");
  EXPECT_THAT(mistakes("listen = '0.0.0.0:1'\nallow_plaintext = true"),
              HasSubstr("users: missing"));
  EXPECT_THAT(mistakes("listen = '0.0.0.0:1'\n" + user), HasSubstr("without TLS"));
  EXPECT_EQ(mistakes("listen = '0.0.0.0:1'\nallow_plaintext = true\n" + user), "");
  EXPECT_THAT(mistakes("listen = '127.0.0.1:1'\nusers = {}"), HasSubstr("lists nobody"));
  EXPECT_THAT(mistakes("listen = '127.0.0.1:1'\nusers.a = { publish = '#' }"),
              HasSubstr("client_ca_file"));
  EXPECT_THAT(mistakes("listen = '127.0.0.1:1'\nusers.a = { password = '', publish = '#' }"),
              HasSubstr("password"));
  EXPECT_THAT(mistakes("listen = '127.0.0.1:1'\nusers.a = { password = 'p' }"),
              HasSubstr("publish: missing"));
  EXPECT_THAT(mistakes("listen = '127.0.0.1:1'\nusers.a = { password = 'p', publish = 'a/%u/#' }"),
              HasSubstr("no wildcard"));
  EXPECT_THAT(mistakes("listen = '127.0.0.1:1'\nbroker = 'mqtt://b'"),
              HasSubstr("a second source"));
}

}  // namespace
}  // namespace forebay::simulation
