// The relay as a broker, against mosquitto-clients, paho-mqtt and MQTT.js.
#include <random>
#include <set>
#include <thread>

#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/sparkplug_payloads.h"
#include "tests/support/vendor.h"

namespace forebay::testing {
namespace {

class AsBroker : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    Source() = {{"type", "'mqtt'"},
                {"listen", Quote("127.0.0.1:" + port_)},
                {"topics", "['plant/#']"},
                {"table", Quote(kTable)}};
  }

  Strings Command(const std::string& program, const Strings& flags) const {
    Strings command = {program, "-h", "127.0.0.1", "-p", port_};
    command.insert(command.end(), flags.begin(), flags.end());
    return command;
  }
  Outcome Publish(const Strings& flags, const std::string& input = "") const {
    return RunToEnd(Command("mosquitto_pub", flags), input);
  }
  // It prints into a file of its name.
  Process& Start(const std::string& name, const std::string& program, const Strings& flags) {
    return clients_.emplace_back(Launch{Command(program, flags), folder_ / name});
  }
  Json Clients() {
    return Json::parse(Forebay({"status", "--json"}).output)["sources"][0]["clients"];
  }
  bool StatusSays(const std::string& text) { return CountOf(Forebay({"status"}).output, text) > 0; }
  void MakeCertificate(const std::string& name, const Strings& flags = {}) const {
    Strings command = {"openssl",
                       "req",
                       "-x509",
                       "-newkey",
                       "ec",
                       "-pkeyopt",
                       "ec_paramgen_curve:P-256",
                       "-nodes",
                       "-subj",
                       "/CN=" + name.substr(0, name.find('.')),
                       "-addext",
                       "subjectAltName=IP:127.0.0.1",
                       "-keyout",
                       folder_ / (name + ".key"),
                       "-out",
                       folder_ / (name + ".pem")};
    command.insert(command.end(), flags.begin(), flags.end());
    ASSERT_EQ(RunToEnd(command).status, 0);
  }

  const std::string port_ = std::to_string(FreePort());
  std::list<Process> clients_;
};

TEST_F(AsBroker, AHundredKillsLoseNoMessageAndStoreNoneAtQos2Twice) {
  REQUIRE_VENDOR_PACKAGE("build/venv/installed.txt");
  Source()["columns"] = "{ client_id = true }";
  StartRelay();
  std::map<std::string, Process*> devices;
  for (const std::string version : {"3", "5"}) {
    for (const std::string qos : {"1", "2"}) {
      const std::string name = fmt::format("paho-{}-{}", version, qos);
      devices[name] = &clients_.emplace_back(
          Launch{{InProject("build/venv/bin/python"), InProject("tests/conformance/paho_device.py"),
                  port_, version, qos, folder_ / "stop"},
                 folder_ / name});
    }
  }
  // Only a client that has been seen to count its packet ids upwards is forgiven a forgotten
  // PUBREL.
  for (const auto& [name, device] : devices)
    AWAIT(std::ranges::count(Column("client_id"), Json(name)) > 100);
  std::mt19937 random(
      1);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): it must repeat
  for (int kill = 0; kill < 100; ++kill) {
    const std::int64_t before = Total("durable");
    AWAIT(Total("durable") > before);
    std::this_thread::sleep_for(1ms * (random() % 30));
    KillRelay();
    StartRelay();
  }
  folder_.Write("stop", "");
  for (const auto& [name, device] : devices) {
    AWAIT(!device->running());
    ASSERT_EQ(device->Wait(), 0) << Slurp(folder_ / name);
  }
  AWAIT(Pending() == 0);
  // A kill repeats rows, under the same identity.
  std::map<std::string, std::map<std::int64_t, std::string>> by_device;
  for (const Json& row : Rows()) by_device[row["client_id"]][row["sequence_number"]] = row["body"];
  for (const auto& [name, device] : devices) {
    const std::size_t sent = std::stoul(Slurp(folder_ / name).substr(5));
    std::set<std::string> distinct;
    for (const auto& [sequence, body] : by_device[name]) distinct.insert(body);
    EXPECT_GT(sent, 0);
    EXPECT_EQ(distinct.size(), sent) << name;
    EXPECT_TRUE(name.ends_with('1') || by_device[name].size() == sent) << name;
    fmt::print("{}: {} sent, {} stored\n", name, sent, by_device[name].size());
  }
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(AsBroker, AScreenSeesRetainedMessagesPropertiesAndWills) {
  REQUIRE_VENDOR_PACKAGE("node_modules/mqtt");
  StartRelay();
  const auto seen = [&](const char* version) {
    const Outcome screen =
        RunToEnd({"node", InProject("tests/conformance/mqtt_screen.js"), port_, version});
    return Json::parse(screen.output, nullptr, /*allow_exceptions=*/false);
  };
  EXPECT_EQ(seen("4"), Json::parse(R"({"seen": [{"body": "online", "retain": true},
      {"body": "1.5", "retain": false}, {"body": "offline", "retain": false}]})"));
  EXPECT_EQ(
      seen("5"),
      Json::parse(
          R"({"sharedSubscriptionAvailable": false, "seen": [{"body": "online", "retain": true},
      {"body": "1.5", "retain": false, "unit": "m\tabove ground"}, {"body": "offline", "retain": false}]})"));
  AWAIT(Delivered() == 6);
  EXPECT_THAT(Column("qos"), ElementsAre(2, 1, 1, 2, 1, 1));
  EXPECT_EQ(Rows()[4]["properties"], R"({"unit":"m\tabove ground"})");
  AWAIT(Pending() == 0);
  KillRelay();
  StartRelay();
  EXPECT_EQ(RunToEnd(Command("mosquitto_sub", {"-t", "#", "-C", "1", "-v"})).output,
            "plant/device/state offline\n");
}

TEST_F(AsBroker, DevicesLogInOverTlsAndStatusSaysWhoWasRefusedAndWhy) {
  for (const char* name : {"ca", "pump.forged"}) MakeCertificate(name);
  for (const char* name : {"relay", "pump"})
    MakeCertificate(name, {"-CA", folder_ / "ca.pem", "-CAkey", folder_ / "ca.key"});
  Source().insert({{"certificate_file", "'relay.pem'"},
                   {"key_file", "'relay.key'"},
                   {"client_ca_file", "'ca.pem'"},
                   {"users.press", "{ password = 'press-SECRET', publish = ['plant/press/#'] }"},
                   {"users.pump", "{ publish = ['plant/pump'] }"},
                   {"columns", "{ user = true }"}});
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("2 users, and nobody anonymous"));
  StartRelay();
  const auto publish = [&](const std::string& topic, Strings flags) {
    flags.insert(flags.end(),
                 {"--cafile", folder_ / "ca.pem", "-V", "5", "-q", "1", "-t", topic, "-m", "x"});
    return Publish(flags);
  };
  const auto certificate = [&](const std::string& name) -> Strings {
    return {"--cert", folder_ / (name + ".pem"), "--key", folder_ / (name + ".key")};
  };
  EXPECT_NE(publish("plant/pump", certificate("pump.forged")).status, 0);
  EXPECT_NE(
      publish("plant/press/a", {"-u", "press", "-P", "wrong-SECRET", "-i", "\u202Eid"}).status, 0);
  EXPECT_NE(publish("plant/press/a", {"-u", "press-SECRET"}).status, 0);
  EXPECT_NE(Publish({"-t", "plant/press/a", "-m", "x", "-u", "press", "-P", "press-SECRET"}).status,
            0);
  EXPECT_THAT(publish("plant/press/a", certificate("pump")).errors, HasSubstr("Not authorized"));
  EXPECT_EQ(publish("plant/press/a", {"-u", "press", "-P", "press-SECRET"}).status, 0);
  EXPECT_EQ(publish("plant/pump", certificate("pump")).status, 0);
  EXPECT_EQ(Forebay({"send", "telemetry", "--count", "1"}).status, 0);
  AWAIT(Delivered() == 3);
  EXPECT_THAT(Column("user"), ElementsAre("press", "pump", "press"));
  AWAIT(Clients()["refused"].size() == 5 && StatusSays("clients of"));
  const std::string status = Forebay({"status"}).output;
  for (const char* why :
       {"its certificate: self-signed", "as press from 127.0.0.1 was refused 1 time",
        "its password is wrong", "its user is not in the config",
        "did not use TLS: wrong version number", "it may not publish to plant/press/a"})
    EXPECT_THAT(status, HasSubstr(why));
  EXPECT_THAT(status, Not(HasSubstr("\u202E")));
}

TEST_F(AsBroker, AReloadDisconnectsARemovedUserAndNoOther) {
  for (const std::string user : {"leaves", "stays"})
    Source()["users." + user] = "{ password = 'a-SECRET', publish = '#', subscribe = '#' }";
  StartRelay();
  Process& leaves = Start("leaves", "mosquitto_sub", {"-u", "leaves", "-P", "a-SECRET", "-t", "#"});
  Start("stays", "mosquitto_sub", {"-u", "stays", "-P", "a-SECRET", "-t", "#", "-i", "panel"});
  AWAIT(StatusSays("2 connected") && StatusSays("panel as stays from 127.0.0.1, MQTT 3.1.1"));
  Json connected = Clients()["connected"];
  connected.erase(connected[0]["user"] == "leaves" ? 0 : 1);
  Source().erase("users.leaves");
  ReloadRelay();
  AWAIT(!leaves.running());
  EXPECT_EQ(
      Publish({"-u", "stays", "-P", "a-SECRET", "-t", "plant/a", "-m", "after", "-q", "2"}).status,
      0);
  AWAIT(Slurp(folder_ / "stays") == "after\n" && Delivered() == 1);
  AWAIT(Clients()["connected"] == connected);
  EXPECT_TRUE(StatusSays("its user has left the config"));
  StopRelay();
}

TEST_F(AsBroker, AFullLogHoldsAPublisherBackAndRecordsWhatItDropsAtQos0) {
  config_["wal"]["max_size"] = "'16MiB'";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  const std::string large = folder_.Write("large", RandomBytes(200'000, 1));
  Process& device = Start("device", "mosquitto_pub",
                          {"-t", "plant/a", "-q", "1", "-f", large, "--repeat", "150", "-k", "5"});
  AWAIT(Printed("acknowledgements wait"));
  Start("screen", "mosquitto_sub", {"-t", "plant/b", "-c", "-i", "screen"});
  AWAIT(Publish({"-t", "plant/b", "-m", "live"}).status == 0 && !Slurp(folder_ / "screen").empty());
  EXPECT_TRUE(device.running());
  Emulator("zerobus", {{"outage", false}});
  AWAIT(!device.running());
  EXPECT_EQ(device.Wait(), 0);
  AWAIT(Pending() == 0);
  EXPECT_EQ(std::ranges::count(Column("topic"), "plant/a"), 150);
  EXPECT_THAT(Forebay({"wal", "ls"}).output, HasSubstr("the broker dropped"));
}

TEST_F(AsBroker, SparkplugAliasesGetTheirNamesAndRoutesApply) {
  Source().insert(
      {{"format", "'sparkplug'"},
       {"routes.presses", "{ table = 'main.ingest.presses', when = { client_id = 'press' } }"}});
  Source()["topics"] = "['spBv1.0/#']";
  StartRelay();
  for (const auto& [type, body] :
       {std::pair("NBIRTH", BirthOf("Pressure", 0)), std::pair("NDATA", Data(1))}) {
    EXPECT_EQ(
        Publish({"-i", "press", "-q", "1", "-t", fmt::format("spBv1.0/g/{}/n", type), "-s"}, body)
            .status,
        0);
  }
  AWAIT(Delivered("main.ingest.presses") == 2);
  const Json row = Rows("main.ingest.presses")[1];
  EXPECT_EQ(row["metric"], "Pressure") << row;
  EXPECT_EQ(row["long_value"], -7);
}

TEST_F(AsBroker, ARenamedSourceKeepsItsRetainedMessages) {
  StartRelay();
  EXPECT_EQ(Publish({"-t", "panel/mode", "-m", "auto", "-r", "-q", "1"}).status, 0);
  Source("renamed") = Source();
  config_.erase("sources.telemetry");
  ReloadRelay();
  EXPECT_EQ(RunToEnd(Command("mosquitto_sub", {"-t", "#", "-C", "1", "-W", "30"})).output,
            "auto\n");
}

TEST_F(AsBroker, InitWritesAConfigWithACertificateAndAUser) {
  const Scratch site;
  const Outcome written =
      RunToEnd({Program("forebay"), "init", "-c", site / "forebay.toml", "--type", "mqtt",
                "--listen", "0.0.0.0:8883", "--topics", "plant/#", "--workspace-url",
                settings_["DATABRICKS_WORKSPACE_URL"], "--zerobus-endpoint",
                settings_["ZEROBUS_ENDPOINT"], "--client-id", settings_["DATABRICKS_CLIENT_ID"],
                "--client-secret", settings_["DATABRICKS_CLIENT_SECRET"]});
  ASSERT_EQ(written.status, 0) << written.errors;
  EXPECT_THAT(Slurp(site / "forebay.toml"),
              ::testing::AllOf(HasSubstr("users.device = "), HasSubstr("certificate_file = ")));
  EXPECT_THAT(Slurp(site / ".env"), HasSubstr("FOREBAY_MQTT_PASSWORD="));
  EXPECT_EQ(
      RunToEnd({Program("forebay"), "check", "--offline", "-c", site / "forebay.toml"}).status, 0);
}

}  // namespace
}  // namespace forebay::testing
