// The relay against node-opcua, and against asyncua as a server that recovers badly.
#include <random>
#include <thread>

#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/vendor.h"

namespace forebay::testing {
namespace {

std::string PressNode(const std::string& name) { return Quote("nsu=urn:press;s=" + name); }

class OpcUa : public Site {
 protected:
  void SetUp() override {
    REQUIRE_VENDOR_PACKAGE("node_modules/node-opcua");
    Site::SetUp();
    Source() = {{"type", "'opcua'"},
                {"endpoint", Endpoint(port_)},
                {"table", Quote(kTable)},
                {"server_certificate_file", "'server.der'"},
                {"sampling_interval_ms", "0"},
                {"publishing_interval_ms", "50"},
                {"tags.c0", PressNode("Count0")},
                {"tags.c1", PressNode("Count1")}};
  }
  void TearDown() override {
    if (emulator_) Site::TearDown();
  }

  static std::string Endpoint(int port) {
    return Quote(fmt::format("opc.tcp://127.0.0.1:{}", port));
  }
  void Serve(const Strings& command) {
    server_.reset();
    std::filesystem::remove(folder_ / "server.log");
    server_.emplace(Launch{command, folder_ / "server.log"});
    AWAIT(CountOf(Slurp(folder_ / "server.log"), "ready") > 0 || !server_->running());
    ASSERT_TRUE(server_->running()) << Slurp(folder_ / "server.log");
  }
  void StartServer(Json settings = Json::object()) {
    settings.update({{"port", port_}, {"controlPort", control_port_}, {"folder", folder_.path()}});
    Serve({"node", InProject("tests/support/opcua_server.js"), settings.dump()});
  }
  Json Server(const std::string& command = "state") const {
    const std::string url = fmt::format("http://127.0.0.1:{}/{}", control_port_, command);
    return Json::parse(Must(net::HttpClient().Send({"GET", url})).body);
  }
  void MakeCertificate(const std::string& name, Strings more = {}) {
    more.insert(more.begin(),
                {"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=" + name,
                 "-out", folder_ / (name + ".pem"), "-keyout", folder_ / (name + ".key")});
    ASSERT_EQ(RunToEnd(more).status, 0);
  }

  // The tag's values, and how often each is in the log. A row that was sent twice counts once.
  std::map<std::int64_t, int> Values(const std::string& tag) {
    std::set<std::string> seen;
    std::map<std::int64_t, int> values;
    for (const Json& row : Rows()) {
      const std::string identity =
          fmt::format("{} {}", row["sequence_number"].dump(), row["record_index"].dump());
      if (row["tag"] == tag && row["quality"] == "good" && seen.insert(identity).second)
        ++values[row["long_value"]];
    }
    return values;
  }
  void AwaitFresh(const std::string& tag) {
    const std::int64_t count = Server()["count"];
    const auto is_fresh = [count](const auto& value) { return value.first > count; };
    AWAIT(std::ranges::any_of(Values(tag), is_fresh));
  }
  // From its first value to the server's last.
  void ExpectEveryValueOnce(const std::string& tag, std::int64_t last) {
    AWAIT(Values(tag).contains(last));
    const std::map<std::int64_t, int> values = Values(tag);
    for (std::int64_t value = values.begin()->first; value <= last; ++value)
      ASSERT_EQ(values.contains(value) ? values.at(value) : 0, 1) << tag << " " << value;
  }
  void ExpectNothingLost() {
    const std::int64_t last = Server("freeze")["count"];
    ExpectEveryValueOnce("c0", last);
    ExpectEveryValueOnce("c1", last);
    EXPECT_THAT(Losses(), IsEmpty());
  }

  const int port_ = FreePort();
  const int control_port_ = FreePort();
  std::optional<Process> server_;
};

TEST_F(OpcUa, AHundredKillsOnALinkThatIsCutLoseNoValueAndStoreNoneTwice) {
  StartServer({{"periodMs", 20}});
  settings_["PLC"] = fmt::format("opc.tcp://127.0.0.1:{}", port_);
  Source()["endpoint"] = ThroughBadLink("PLC", {"--cut-after", "0.7", "--round-trip", "0.01"});
  StartRelay();
  AwaitFresh("c1");
  std::mt19937 random(1);  // NOLINT(cert-*,bugprone-random-generator-seed): the run should repeat
  for (int kill = 0; kill < 100; ++kill) {
    KillRelay();
    const int subscribed = CountOf(RelayOutput(), "subscribed to");
    StartRelay();
    AWAIT(kill % 4 == 0 || CountOf(RelayOutput(), "subscribed to") > subscribed);
    std::this_thread::sleep_for(1ms * (random() % 500));
  }
  AWAIT(CountOf(Slurp(folder_ / "PLC"), "cut") >= 20);
  ExpectNothingLost();
  EXPECT_EQ(Server()["subscriptions"], 1);
  // How many kills fall into a login is a matter of chance. No other kill may leave a session.
  AWAIT(Server()["sessionsPastLogin"] > 0);
  EXPECT_EQ(Server()["sessionsPastLogin"], 1) << Server();
}

TEST_F(OpcUa, AStopAPauseAndAClosedSessionLoseNothingAndRepeatNothing) {
  StartServer();
  Source()["tags.quiet"] = PressNode("Byte");
  StartRelay();
  AwaitFresh("c1");
  StopRelay();
  EXPECT_EQ(Server()["subscriptions"], 1);
  StartRelay();
  AwaitFresh("c1");
  EXPECT_EQ(Server()["sessions"], 1);
  Server("closeSessions");
  AwaitFresh("c1");
  Forebay({"pause", "--intake"});
  const std::int64_t count = Server()["count"];
  AWAIT(Server()["count"] > count + 40);
  Forebay({"resume", "--intake"});
  ExpectNothingLost();
  ExpectEveryValueOnce("quiet", 255);
}

TEST_F(OpcUa, EveryTypeKeepsItsValueAndABacklogDecodesWithTheServerGone) {
  StartServer();
  Source().erase("tags.c0");
  Source().erase("tags.c1");
  Source()["tags_file"] = "'tags.csv'";
  Source()["record_type"] = "'arrow'";
  const Outcome browsed =
      Forebay({"browse", "telemetry", "nsu=urn:press;s=Types", "-o", folder_ / "tags.csv"});
  ASSERT_EQ(browsed.status, 0) << browsed.errors;
  EXPECT_EQ(Server()["sessions"], 0);
  Forebay({"pause"});
  StartRelay();
  AWAIT(Total("pending_events") > 0 &&
        CountOf(Forebay({"wal", "cat", "--row"}).output, "\n") == 27);
  StopRelay();
  server_.reset();
  EXPECT_THAT(Forebay({"wal", "cat"}).output, HasSubstr(R"("tag":"Float")"));
  Forebay({"resume"});
  StartRelay();
  AWAIT(Delivered() == 27);
  std::map<std::string, std::string> got;
  for (const Json& row : Rows()) {
    std::string& text = got[row["tag"]];
    if (row["quality"] != "good")
      text = fmt::format("{} {} ", row.value("quality", ""), row.value("status", ""));
    for (const char* column : {"long_value", "double_value", "boolean_value", "string_value"}) {
      const Json value = row.value(column, Json());
      if (!value.is_null())
        text += fmt::format("{}:{}", column[0],
                            value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
  const std::map<std::string, std::string> expected = {
      {"Array", R"(s:[0.1,"Infinity"])"},
      {"Bad", "bad BadSensorFailure "},
      {"Boolean", "b:true"},
      {"Byte", "l:255"},
      {"ByteString", "s:AP8H"},
      {"DateTime", "s:2026-03-04T05:06:07.089Z"},
      {"Double", "s:NaN"},
      {"ExpandedNodeId", "s:i=85"},
      {"Float", "d:0.1"},
      {"Guid", "s:72962b91-fa75-4ae6-8d28-b404dc7daf63"},
      {"Int16", "l:-32768"},
      {"Int32", "l:-2147483648"},
      {"Int64", "l:-9223372036854775807"},
      {"LocalizedText", "s:läuft"},
      {"Matrix", "s:[[1,2,3],[4,5,-6]]"},
      {"NodeId", "s:nsu=urn:press;s=Count0"},
      {"QualifiedName", "s:nsu=urn:press;Die"},
      {"Range", R"(s:{"Low":-1.5,"High":9})"},
      {"Recipe",
       R"(s:{"Name":"deep","Serial":9007199254740993,"Stages":[{"Force":0.1,"Hold":250}]})"},
      {"SByte", "l:-128"},
      {"StatusCode", "s:BadOutOfRange"},
      {"String", "s:Größe \"7\""},
      {"UInt16", "l:65535"},
      {"UInt32", "l:4294967295"},
      {"UInt64", "s:18446744073709551615"},
      {"Uncertain", "uncertain UncertainLastUsableValue d:2.5"},
      {"XmlElement", "s:<a>1</a>"}};
  EXPECT_EQ(got, expected);
  EXPECT_FALSE(Printed("differ"));
}

TEST_F(OpcUa, OverflowsAndLostSubscriptionsAreLossesThatHistoryFills) {
  StartServer({{"history", true}, {"periodMs", 20}});
  Source()["queue_size"] = "100";
  StartRelay();
  AwaitFresh("c1");
  KillRelay();
  const std::int64_t count = Server()["count"];
  AWAIT(Server()["count"] > count + 150);
  StartRelay();
  AWAIT(Printed("the server's queue overflowed"));
  StopRelay();
  Server("deleteSubscriptions");
  const std::int64_t later = Server()["count"];
  AWAIT(Server()["count"] > later + 20);
  StartRelay();
  AWAIT(Printed("the subscription had expired"));
  const std::int64_t last = Server("freeze")["count"];
  AWAIT(Values("c0").contains(later + 10) && Values("c0").contains(count + 20));
  ExpectEveryValueOnce("c0", last);
  EXPECT_FALSE(Values("c1").contains(later + 10));
  EXPECT_EQ(Losses().size(), 2);
  for (const Json& row : Rows()) {
    if (row["long_value"] == later + 10) {
      EXPECT_EQ(row["is_historical"], true);
    }
  }
}

TEST_F(OpcUa, ARestartedServerMayNumberItsNamespacesAnewAndAHungSubscriptionIsReplaced) {
  StartServer();
  Source()["operation_timeout_ms"] = "3000";
  StartRelay();
  AwaitFresh("c1");
  StartServer({{"namespacesBefore", 2}});
  AWAIT(Printed(
      "the server restarted, so an unknown number of values of any tag may be missing from 20"));
  const std::int64_t rows = Delivered();
  AWAIT(Delivered() > rows + 10);
  Server("hang");
  AWAIT(Printed("not even a keep-alive"));
  const std::int64_t stalled = Delivered();
  AWAIT(Delivered() > stalled + 10);
  EXPECT_EQ(Server()["subscriptions"], 1);
  EXPECT_EQ(Server()["sessions"], 1);
}

TEST_F(OpcUa, TagsComeAndGoWithoutAGapInTheOthers) {
  StartServer({{"counters", 30},
               {"capabilities",
                {{"operationLimits", {{"maxMonitoredItemsPerCall", 4}, {"maxNodesPerRead", 2}}}}}});
  std::string file = "tag,node\nlate,nsu=urn:press;s=Late\n";
  folder_.Write("tags.csv", file);
  Source()["tags_file"] = "'tags.csv'";
  StartRelay();
  AWAIT(Printed("1 of 3 tags cannot be read, such as late (BadNodeIdUnknown)"));
  EXPECT_EQ(Forebay({"status"}).status, 1);
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("late: BadNodeIdUnknown"));
  Server("add/Late");
  AWAIT(Values("late").contains(7) && Forebay({"status"}).status == 0);
  Server("remove/Late");
  AWAIT(Forebay({"status"}).status == 1);

  file = "tag,node\n";
  for (int i = 2; i < 30; ++i) file += fmt::format("c{0},nsu=urn:press;s=Count{0}\n", i);
  folder_.Write("tags.csv", file);
  ReloadRelay();
  AwaitFresh("c29");
  AWAIT(Forebay({"status"}).status == 0);
  EXPECT_EQ(Server()["items"], 30);
  Source()["queue_size"] = "2000";
  ReloadRelay();
  AwaitFresh("c29");
  ExpectNothingLost();
}

TEST_F(OpcUa, RoutesConditionsDeadLettersAndHeartbeatsWorkAsForAnySource) {
  StartServer();
  Source()["tags.text"] = PressNode("String");
  Source()["tags.broken"] = PressNode("Bad");
  Source()["drop_when"] = "{ quality = 'bad' }";
  config_["sources.telemetry.routes.narrow"] = {
      {"table", "'main.ingest.narrow'"},
      {"when", "{ tag = ['c1', 'text'] }"},
      {"schema",
       "{ tag = 'string', long_value = 'int', string_value = 'int', server_time = 'timestamp' }"}};
  config_["gateway"] = {{"heartbeat_table", "'main.ops.gateways'"}, {"heartbeat_seconds", "1"}};
  Sql(Forebay({"sql", "--fleet"}).output);
  StartRelay();
  AWAIT(Delivered() > 5 && Delivered("main.ingest.narrow") > 5 &&
        Delivered("main.ops.gateways") > 0);
  for (const Json& row : Rows()) EXPECT_EQ(row["tag"], "c0");
  EXPECT_FALSE(Rows("main.ingest.narrow").at(0)["server_time"].is_null());
  EXPECT_EQ(Rows("main.ops.gateways").at(0)["source_type"], "opcua");
  AWAIT(CountOf(Forebay({"deadletter", "ls"}).output, "string_value") > 0);
  config_["sources.telemetry.routes.narrow"]["schema"] = "{ tag = 'string', long_value = 'int' }";
  ReloadRelay();
  EXPECT_EQ(Forebay({"deadletter", "retry", "--all"}).errors, "");
  AWAIT(CountOf(Slurp(folder_ / "main.ingest.narrow.jsonl"), R"("tag":"text")") == 1);
  EXPECT_FALSE(Printed("unknown fields"));
  EXPECT_THAT(Forebay({"send", "telemetry", "-n", "1"}).errors, HasSubstr("only reads"));
}

TEST_F(OpcUa, CheckSaysWhichSideMustTrustWhatAndNothingFallsBack) {
  StartServer({{"trustsAll", false},
               {"anonymous", false},
               {"modes", {"None", "Sign"}},
               {"policies", {"None", "Basic256Sha256"}}});
  const auto check = [&] { return Forebay({"check"}).output; };
  EXPECT_THAT(check(), HasSubstr(R"(no sound endpoint for security = "sign_and_encrypt")"));
  Source()["security"] = "'sign'";
  EXPECT_THAT(check(), HasSubstr("takes no anonymous login"));
  Source()["username"] = "'relay'";
  Source()["password"] = "'wrong-SECRET'";
  Source()["server_certificate_file"] = "'log/opcua-client.der'";
  EXPECT_THAT(check(), HasSubstr("not the one that the config pins"));
  Source().erase("server_certificate_file");
  Source()["tags_file"] = "'unwritten.csv'";
  const std::string unpinned = check();
  EXPECT_THAT(unpinned, HasSubstr("unwritten.csv"));
  Source().erase("tags_file");
  EXPECT_THAT(unpinned, HasSubstr("the relay does not trust the server's certificate yet"));
  EXPECT_EQ(CountOf(unpinned, "SHA-256 "), 2);
  Source()["server_fingerprint"] = unpinned.substr(unpinned.find("server_fingerprint = ") + 21, 66);
  EXPECT_THAT(check(), HasSubstr("the server does not trust the relay's certificate"));
  EXPECT_EQ(Server()["sessions"], 0);

  const std::string own = Slurp(folder_ / "log/opcua-client.der");
  Server("trust");
  AWAIT(CountOf(check(), "check username and password") > 0);
  StartRelay();
  AWAIT(Printed("the server refuses the login"));
  Source()["password"] = "'plc-SECRET'";
  ReloadRelay();
  AwaitFresh("c1");
  EXPECT_EQ(Forebay({"check"}).status, 0);
  EXPECT_EQ(Slurp(folder_ / "log/opcua-client.der"), own);
}

TEST_F(OpcUa, ItLogsInByCertificateToAServerThatSendsItsIssuerToo) {
  MakeCertificate("authority");
  MakeCertificate("plc", {"-CA", folder_ / "authority.pem", "-CAkey", folder_ / "authority.key",
                          "-addext", "subjectAltName=URI:urn:plc,DNS:localhost"});
  MakeCertificate(
      "user",
      {"-addext",
       "keyUsage=digitalSignature,nonRepudiation,keyEncipherment,dataEncipherment,keyCertSign"});
  StartServer(
      {{"anonymous", false},
       {"certificateFile",
        folder_.Write("chain.pem", Slurp(folder_ / "plc.pem") + Slurp(folder_ / "authority.pem"))},
       {"privateKeyFile", folder_ / "plc.key"}});
  Source()["server_certificate_file"] = "'chain.pem'";
  Source()["user_certificate_file"] = "'user.pem'";
  Source()["user_key_file"] = "'user.key'";
  StartRelay();
  AwaitFresh("c1");
}

TEST_F(OpcUa, InitAsksForTrustAndWritesTheTagsFile) {
  StartServer();
  const std::string config = folder_ / "site/forebay.toml";
  const Outcome asked = RunToEnd(
      {"python3", InProject("tests/support/terminal.py"), Program("forebay"), "init", "-c", config,
       "--type", "OPC UA", "--endpoint", fmt::format("opc.tcp://127.0.0.1:{}", port_), "--browse",
       "nsu=urn:press;s=Line"},
      "\n\n\n\nyes\nyes\n",  // the security, the user, the table; no trust, try again, trust
      {"DATABRICKS_HOST=" + settings_["DATABRICKS_WORKSPACE_URL"],
       "ZEROBUS_ENDPOINT=" + settings_["ZEROBUS_ENDPOINT"], "DATABRICKS_CLIENT_ID=emulator-client",
       "DATABRICKS_CLIENT_SECRET=" + settings_["DATABRICKS_CLIENT_SECRET"]});
  ASSERT_EQ(asked.status, 0) << asked.output;
  EXPECT_THAT(asked.output, HasSubstr("Wrote 3 tags"));
  folder_.Write("site/forebay.toml", ReplaceAll(Slurp(config), "9464", std::to_string(FreePort())));
  Sql(RunToEnd({Program("forebay"), "sql", "-c", config}).output);
  relay_.emplace(Launch{{Program("forebay"), "run", "-c", config}, folder_ / "relay.log"});
  AwaitFresh("Count2");
}

TEST_F(OpcUa, AServerThatRecoversBadlyLeavesALossRecordForWhatIsMissing) {
  REQUIRE_VENDOR_PACKAGE("build/venv/bin/uaserver");
  Serve({InProject("build/venv/bin/python"), InProject("tests/support/asyncua_server.py"),
         std::to_string(port_), folder_ / "count"});
  for (const char* key : {"tags.c1", "server_certificate_file"}) Source().erase(key);
  Source()["security"] = "'none'";
  Source()["queue_size"] = "50";
  for (const Duration away : {0ms, 100ms, 0ms, 2500ms, 100ms, 0ms}) {
    const std::size_t values = Values("c0").size();
    StartRelay();
    AWAIT(Values("c0").size() > values + 60);
    KillRelay();
    std::this_thread::sleep_for(away);
  }
  StartRelay();
  server_->Signal(SIGUSR1);
  AWAIT(Values("c0").contains(ParseNumber(Slurp(folder_ / "count")).value_or(-1)));
  StopRelay();
  std::map<std::int64_t, std::string> times;
  for (const Json& row : JsonLines(Slurp(folder_ / (kTable + ".jsonl"))))
    times[row["long_value"]] = FormatMicros(row["measured_at"]);
  const std::string losses = Forebay({"wal", "ls"}).output;
  int gaps = 0;
  for (auto before = times.begin(), after = std::next(before); after != times.end();
       before = after++) {
    if (after->first == before->first + 1) continue;
    ++gaps;
    bool is_recorded = false;
    for (std::size_t at = losses.find("missing from "); at != std::string::npos;
         at = losses.find("missing from ", at + 1))
      is_recorded |= losses.substr(at + 13, 24) <= after->second &&
                     before->second <= losses.substr(at + 41, 24);
    EXPECT_TRUE(is_recorded) << before->second << " to " << after->second << "\n" << losses;
  }
  EXPECT_GT(gaps, 0);
}

}  // namespace
}  // namespace forebay::testing
