// The MQTT source against Mosquitto.
#include <random>
#include <set>
#include <thread>

#include "base/text.h"
#include "sources/mqtt/client/call.h"
#include "tests/support/site.h"
#include "tests/support/sparkplug_payloads.h"

namespace forebay::testing {
namespace {

class Mqtt : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    Source() = {{"type", "'mqtt'"},
                {"broker", fmt::format("'mqtt://127.0.0.1:{}'", port_)},
                {"topics", "['plant/#']"},
                {"table", Quote(kTable)}};
  }

  // `listener` has more settings for the relay's port. Publishers use one that is open to all.
  void StartBroker(const std::string& listener = "allow_anonymous true") {
    const std::string log = folder_ / "broker.log";
    const int starts = CountOf(Slurp(log), " running");
    // With settings for each listener, Mosquitto since 2.0.12 keeps nothing for a client that is
    // away.
    const bool needs_own_login = !listener.starts_with("allow_anonymous true");
    // As root it would become another user, who cannot write here.
    const std::string config = folder_.Write(
        "mosquitto.conf",
        fmt::format("user root\nper_listener_settings {}\npersistence true\npersistence_location "
                    "{}/\nmax_queued_messages 0\n"
                    "listener {} 127.0.0.1\nallow_anonymous true\nlistener {} 127.0.0.1\n{}\n",
                    needs_own_login, folder_.path().string(), open_port_, port_, listener));
    broker_.emplace(Launch{{"/usr/sbin/mosquitto", "-c", config}, log});
    AWAIT(CountOf(Slurp(log), " running") > starts);
  }
  void Subscribe() {
    const int before = CountOf(RelayOutput(), "ok: subscribed at");
    StartRelay();
    AWAIT(CountOf(RelayOutput(), "ok: subscribed at") > before);
  }
  void Publish(const std::string& topic, const std::string& lines, const Strings& flags = {}) {
    Strings command = {
        "mosquitto_pub", "-h", "127.0.0.1", "-p", std::to_string(open_port_), "-q", "1", "-t",
        topic,           "-l"};
    command.insert(command.end(), flags.begin(), flags.end());
    const Outcome published = RunToEnd(command, lines + "\n");
    ASSERT_EQ(published.status, 0) << published.errors;
  }
  static std::string Numbers(int first, int count) {
    Strings lines;
    for (int i = 0; i < count; ++i) lines.push_back(std::to_string(first + i));
    return Join(lines, "\n");
  }
  mqtt::Options OpenPort() const { return {.host = "127.0.0.1", .port = open_port_}; }
  // Rows that differ in their identity.
  std::size_t Events() {
    const std::vector<Json> numbers = Column("sequence_number");
    return std::set(numbers.begin(), numbers.end()).size();
  }
  bool IsSubscribedAs(const std::string& id) const {
    return Printed(fmt::format("ok: subscribed at 127.0.0.1:{} as {}", port_, id));
  }
  std::string LossText() { return Forebay({"wal", "ls"}).output; }
  std::size_t Distinct() {
    const std::vector<Json> bodies = Column("body");
    return std::set(bodies.begin(), bodies.end()).size();
  }

  const int port_ = FreePort();
  const int open_port_ = FreePort();
  std::optional<Process> broker_;
};

class MqttVersions : public Mqtt, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Mqtt::SetUp();
    Source()["mqtt_version"] = Quote(GetParam());
    StartBroker();
  }
};
INSTANTIATE_TEST_SUITE_P(Both, MqttVersions, ::testing::Values("5", "3.1.1"));

TEST_P(MqttVersions, OverlappingFiltersStoreEachMessageOnce) {
  Source()["topics"] = "['plant/+/level', 'plant/a/+', 'plant/a/level']";
  Publish("plant/a/level", "retained", {"-r"});
  Subscribe();
  Publish("plant/a/level", "same\nsame");
  AWAIT(Delivered() >= 3);
  KillRelay();
  Publish("plant/a/level", Join(Strings(100, "same"), "\n"));
  Publish("plant/b/level", "last");
  Subscribe();
  AWAIT(Distinct() == 3);
  EXPECT_EQ(Events(), 104);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(Mqtt, CheckWarnsOfAConditionOnATopicThatNeverComes) {
  Source()["drop_when"] = "{ topic = ['plant/+/debug', 'plnat/#'] }";
  const std::string output = Forebay({"check"}).output;
  EXPECT_THAT(output, HasSubstr("plnat/# matches no topic"));
  EXPECT_THAT(output, Not(HasSubstr("debug")));
}

TEST_F(Mqtt, InitHearsTheDevicesAndKeepsTheirTopics) {
  StartBroker();
  Publish("plant/press-1", R"({"force":1})", {"-r"});
  Publish("plant/press-2", R"({"force":2,"oil":true})", {"-r"});
  const Outcome made =
      RunToEnd({Program("forebay"), "init", "-c", folder_ / "site/forebay.toml", "--broker",
                fmt::format("mqtt://127.0.0.1:{}", port_), "--topics", "$share/relays/plant/#",
                "--sample-seconds", "2", "--workspace-url", "https://adb-1.1.azuredatabricks.net",
                "--region", "westeurope"});
  ASSERT_EQ(made.status, 0) << made.errors;
  for (const char* part : {"2 events gave 1 row each", R"(schema.oil = "boolean")", "topic = true"})
    EXPECT_THAT(Slurp(folder_ / "site/forebay.toml"), HasSubstr(part));
}

TEST_F(Mqtt, ARenamedSourceGetsWhatTheBrokerKeptForItsOldName) {
  StartBroker();
  Subscribe();
  StopRelay();
  Publish("plant/a", Numbers(0, 100));
  Source("renamed") = config_.extract("sources.telemetry").mapped();
  StartRelay();
  AWAIT(Distinct() == 100);
  EXPECT_TRUE(Printed("takes over that backlog"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_P(MqttVersions, ANewClientIdAppliesOnceTheOldSessionIsEmpty) {
  Source()["client_id"] = "'first'";
  Subscribe();
  ASSERT_EQ(Forebay({"pause", "telemetry", "--intake"}).status, 0);
  AWAIT(Printed("intake is paused by a command"));
  Publish("plant/a", Numbers(0, 100));
  Source()["client_id"] = "'second'";
  ReloadRelay();
  ASSERT_EQ(Forebay({"resume", "telemetry", "--intake"}).status, 0);
  AWAIT(IsSubscribedAs("second"));
  StopRelay();
  Publish("plant/a", Numbers(100, 100));
  Source()["client_id"] = "'third'";
  StartRelay();
  AWAIT(IsSubscribedAs("third"));
  Publish("plant/a", Numbers(200, 1));
  AWAIT(Distinct() == 201);
  EXPECT_EQ(Events(), 201);
  EXPECT_THAT(Losses(), IsEmpty());
  for (const char* id : {"first", "second"})
    EXPECT_FALSE(
        Must(mqtt::Call::Connect(OpenPort(), {id, true}))->client().welcome().session_present);
}

TEST_P(MqttVersions, TheBrokerKeepsWhatComesMeanwhileAndRetainedMessagesComeOnce) {
  Source()["topics"] = "['plant/#', 'old', '$share/g/shared']";
  Publish("plant/r", "retained", {"-r"});
  Subscribe();
  Publish("shared", "shared");
  AWAIT(Delivered() == 2);
  StopRelay();
  Publish("plant/a", "meanwhile");
  Source()["topics"] = "['plant/#']";
  Subscribe();
  Publish("old", "unwanted");
  EXPECT_EQ(Forebay({"send", "telemetry"}, "sent\n").status, 0);
  AWAIT(Delivered() >= 4 && Pending() == 0);
  EXPECT_THAT(Column("body"), ElementsAre("retained", "shared", "meanwhile", "sent"));
  EXPECT_EQ(Rows()[0]["retained"], true);
  EXPECT_THAT(Losses(), IsEmpty());
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("plant/# is granted at QoS 1"));
}

TEST_P(MqttVersions, AForgottenSubscriptionLeavesALossRecord) {
  Subscribe();
  Publish("plant/a", "1");
  AWAIT(Delivered() == 1);
  broker_->Stop(SIGKILL);
  StartBroker();
  AWAIT(CountOf(RelayOutput(), "ok: subscribed at") == 2);
  Publish("plant/a", "2");
  AWAIT(Delivered() == 2);
  EXPECT_THAT(Losses(), ElementsAre("0: 1 to 1"));
  EXPECT_EQ(JsonLines(Forebay({"wal", "ls", "--json"}).output).back()["size_unknown"], true);
}

TEST_F(Mqtt, AHundredKillsAndSomeBrokerRestartsLoseAndRepeatNothing) {
  constexpr int kEach = 200;
  StartBroker();
  Subscribe();
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::jthread publisher([&] { Publish("plant/a", Numbers(round * kEach, kEach)); });
    // This pause chooses the moment of the kill.
    std::this_thread::sleep_for(1ms * (random() % 150));
    KillRelay();
    publisher.join();
    StartRelay();
    if (round % 20 != 10) continue;
    broker_->Stop();
    StartBroker();
  }
  AWAIT(Distinct() == 100 * kEach);
  EXPECT_EQ(Events(), 100 * kEach);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(Mqtt, WhileTheLogIsFullTheBrokerKeepsTheRest) {
  config_["wal"]["max_size"] = "'16MiB'";
  StartBroker();
  Subscribe();
  Publish("plant/a", "healthy");
  AWAIT(Delivered() == 1);
  Emulator("zerobus", {{"outage", true}});
  Strings bodies;
  for (int i = 0; i < 300; ++i) bodies.push_back(Base64(RandomBytes(75'000, i)));
  Publish("plant/a", Join(bodies, "\n"));
  AWAIT(Printed("paused while the log is full"));
  EXPECT_LT(Pending(), 300);
  StopRelay();
  Emulator("zerobus", {{"outage", false}});
  StartRelay();
  AWAIT(Delivered() >= 301 && Distinct() == 301 && Forebay({"status"}).status == 0);
  EXPECT_EQ(Events(), 301);
}

TEST_F(Mqtt, WhatTheBrokersFullQueueDropsLeavesALossRecord) {
  StartBroker("allow_anonymous true\nmax_queued_messages 100");
  Subscribe();
  StopRelay();
  Publish("plant/a", Numbers(0, 600));
  Subscribe();
  Publish("plant/a", "later");
  AWAIT(std::ranges::count(Column("body"), "later") == 1);
  EXPECT_THAT(LossText(), HasSubstr(fmt::format("passed over {} packet ids", 601 - Events())));
}

TEST_F(Mqtt, AnOldSessionThatIsForbiddenLeavesALossRecordThatSaysSo) {
  Source()["client_id"] = "'old'";
  StartBroker();
  Subscribe();
  broker_->Stop();
  StartBroker("allow_anonymous true\nclientid_prefixes new");
  Source()["client_id"] = "'new'";
  ReloadRelay();
  AWAIT(IsSubscribedAs("new"));
  EXPECT_THAT(LossText(), HasSubstr("the old client id old could not be emptied"));
}

class MqttSparkplug : public Mqtt {
 protected:
  void SetUp() override {
    Mqtt::SetUp();
    Source()["topics"] = "['spBv1.0/#']";
    Source()["format"] = "'sparkplug'";
    Source()["drop_when"] = "{ message_type = ['NBIRTH', 'NCMD'] }";
    StartBroker();
    Subscribe();
    Send("NBIRTH", BirthOf("Temperature", 0, 100));
    Send("NDATA", Data(1, 101));
    AWAIT(Delivered() == 1);
    StopRelay();
  }
  void Send(const std::string& type, const std::string& body, const std::string& root = "") {
    Strings command = {"mosquitto_pub",
                       "-h",
                       "127.0.0.1",
                       "-p",
                       std::to_string(open_port_),
                       "-s",
                       "-t",
                       root + "spBv1.0/g/" + type + "/n"};
    if (!root.empty()) command.emplace_back("-r");
    ASSERT_EQ(RunToEnd(command, body).status, 0);
  }
};

TEST_F(MqttSparkplug, ARebirthWhileTheRelayIsDownGivesALossRecordAndNoWrongName) {
  Send("NBIRTH", BirthOf("Pressure", 0, 200));
  const auto node = Must(mqtt::Call::Connect(OpenPort(), {"node"}));
  node->client().Subscribe({"spBv1.0/g/NCMD/n"});
  AWAIT(!node->Read().answers.empty());
  Subscribe();
  Send("NDATA", Data(62, 262));
  AWAIT(Delivered() == 2);
  EXPECT_FALSE(Rows()[1].contains("metric"));
  EXPECT_EQ(Rows()[1]["string_value"], "4294967289");
  EXPECT_THAT(LossText(), HasSubstr("at least 60 messages of g/n never came"));
  EXPECT_THAT(LossText(), HasSubstr("any QoS 0 messages of that time may be lost"));
  ASSERT_FALSE(HasFailure());
  AWAIT(!node->Read().messages.empty());
  Send("NBIRTH", BirthOf("Pressure", 0, 300));
  Send("NDATA", Data(1, 301));
  AWAIT(Delivered() == 3);
  EXPECT_EQ(Rows()[2]["metric"], "Pressure");
  EXPECT_EQ(Rows()[2]["long_value"], -7);
}

TEST_F(MqttSparkplug, ARetainedCertificateGivesTheNewNames) {
  Send("NBIRTH", BirthOf("Pressure", 0, 200), "$sparkplug/certificates/");
  Subscribe();
  Send("NDATA", Data(62, 262));
  AWAIT(Delivered() == 2);
  EXPECT_THAT(Column("metric"), ElementsAre("Temperature", "Pressure"));
}

TEST_F(Mqtt, TwoBoxesClonedFromOneDiskSaySo) {
  StartBroker();
  Subscribe();
  StopRelay();
  std::filesystem::copy(folder_ / "log", folder_ / "clone");
  StartRelay();
  const std::string own = std::exchange(config_["wal"]["path"], "'clone'");
  const Process clone(
      {{Program("forebay"), "run", "-c", WriteConfig("clone.toml")}, folder_ / "clone.log"});
  config_["wal"]["path"] = own;
  AWAIT(Printed("give each its own client_id"));
  EXPECT_EQ(Forebay({"status"}).status, 1);
}

TEST_F(Mqtt, ALowerQosIsNotHealthy) {
  StartBroker("allow_anonymous true\nmax_qos 0");
  StartRelay();
  AWAIT(Printed("blocked: the broker grants only QoS 0 for plant/#"));
  EXPECT_EQ(Forebay({"check"}).status, 1);
}

TEST_F(Mqtt, ItTakesTlsAPasswordAndAClientCertificate) {
  for (const std::string name : {"broker", "client"}) {
    ASSERT_EQ(RunToEnd({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                        "/CN=" + name, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                        folder_ / (name + ".key"), "-out", folder_ / (name + ".pem")})
                  .status,
              0);
  }
  ASSERT_EQ(
      RunToEnd({"mosquitto_passwd", "-b", "-c", folder_ / "passwords", "relay", "SECRET"}).status,
      0);
  StartBroker(
      fmt::format("password_file {0}/passwords\ncafile {0}/client.pem\ncertfile "
                  "{0}/broker.pem\nkeyfile {0}/broker.key\nrequire_certificate true",
                  folder_.path().string()));
  const auto check = [this] { return Forebay({"check"}).output; };
  EXPECT_THAT(check(), HasSubstr("mqtts://"));
  Source()["broker"] = fmt::format("'mqtts://127.0.0.1:{}'", port_);
  EXPECT_THAT(check(), HasSubstr("check ca_file"));
  Source()["ca_file"] = "'broker.pem'";
  EXPECT_THAT(check(), HasSubstr("certificate"));
  Source().insert({{"client_certificate_file", "'client.pem'"},
                   {"client_key_file", "'client.key'"},
                   {"username", "'relay'"},
                   {"password", "'wrong SECRET'"}});
  StartRelay();
  AWAIT(Printed("check username and password"));
  Source()["password"] = "'SECRET'";
  ReloadRelay();
  AWAIT(Printed("ok: subscribed at"));
  Publish("plant/a", std::string(100'000, 'x') + "\n2",
          {"-V", "5", "-D", "publish", "user-property", "unit", "K"});
  AWAIT(Delivered() == 2);
  EXPECT_EQ(Rows()[1]["properties"], R"({"unit":"K"})");
  Source()["broker"] = fmt::format("'mqtts://localhost:{}'", port_);
  EXPECT_THAT(check(), HasSubstr("the broker's name"));
}

}  // namespace
}  // namespace forebay::testing
