#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Commands : public Site {
 protected:
  Outcome Send(Strings arguments, const std::string& input = "") {
    arguments.insert(arguments.begin(), {"send", "telemetry", "--connection-string",
                                         "${FOREBAY_SEND_CONNECTION_STRING}"});
    return Forebay(arguments, input);
  }
};

TEST_F(Commands, HelpVersionAndWrongCalls) {
  const auto run = [](Strings arguments) {
    arguments.insert(arguments.begin(), Program("forebay"));
    return RunToEnd(arguments);
  };
  EXPECT_THAT(run({"--version"}).output, ::testing::MatchesRegex("forebay [0-9.]+\n"));
  EXPECT_THAT(run({"--help"}).output, HasSubstr("Examples:"));
  EXPECT_THAT(run({"wal", "ls", "--help"}).output, HasSubstr("forebay wal ls --wal"));
  EXPECT_EQ(run({}).status, 2);
  EXPECT_EQ(run({"wal"}).status, 2);
  EXPECT_EQ(run({"run", "-c", folder_ / "absent.toml"}).status, 2);
  EXPECT_EQ(run({"wal", "ls", "--wal", folder_ / "absent"}).status, 1);
  EXPECT_EQ(Forebay({"sql", "nobody"}).status, 2);
}

TEST_F(Commands, CheckAndRunReportEveryMistakeBeforeConnecting) {
  EXPECT_EQ(Forebay({"check", "--offline"}).status, 0);
  Source()["prefetch_cuont"] = "5";
  Source()["poll_timeout_ms"] = "0";
  for (const Strings& command : {Strings{"check", "--offline"}, Strings{"run"}}) {
    const Outcome outcome = Forebay(command);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(CountOf(outcome.errors, "forebay.toml:"), 2);
  }
  EXPECT_EQ(Json::parse(Forebay({"check", "--offline", "--json"}).output)["mistakes"].size(), 2);
  EXPECT_EQ(Emulator()["eventhubs"].value("connections", 0), 0);
}

TEST_F(Commands, SendTakesACountAFileOrStandardInput) {
  EXPECT_EQ(Send({"--count", "3", "--partition", "1"}).output, "Sent 3 events to telemetry.\n");
  const std::string file =
      folder_.Write("in.jsonl", "\xEF\xBB\xBF{\"a\":1}\r\n\r\n  \r\n{\"a\":2}");
  EXPECT_EQ(Json::parse(Send({"--file", file, "--partition", "1", "--json"}).output)["sent"], 2);
  StartRelay();
  AWAIT(Delivered() == 5);
  EXPECT_EQ(Send({"--partition-key", "pump"}, "typed\n").status, 0);
  AWAIT(Delivered() == 6);
  const std::vector<Json> rows = Rows();
  EXPECT_EQ(Json::parse(rows[2]["body"].get<std::string>())["event_id"], "e2");
  EXPECT_EQ(rows[3]["body"], "{\"a\":1}");
  EXPECT_EQ(rows[4]["body"], "{\"a\":2}");
  EXPECT_EQ(rows[4]["partition_id"], "1");
  EXPECT_EQ(rows[5]["partition_key"], "pump");
}

TEST_F(Commands, SendSaysWhyItCannot) {
  const Outcome listener = Forebay({"send", "telemetry", "--count", "1", "--connection-string",
                                    "${EVENTHUB_CONNECTION_STRING}"});
  EXPECT_EQ(listener.status, 1);
  EXPECT_THAT(listener.errors, HasSubstr("needs the Send right"));
  const Outcome large = Send({}, "small\n" + std::string(2 << 20, 'x'));
  EXPECT_EQ(large.status, 1);
  EXPECT_EQ(large.output, "Sent 1 event to telemetry.\n");
  EXPECT_THAT(large.errors, HasSubstr("line 2: the event is larger than the 1.0 MiB"));
}

TEST_F(Commands, WalLsIsTheSameRunningOrStoppedAndNeedsNoSecret) {
  config_["wal"]["path"] = Quote(std::string(120, 'x'));  // too long for a socket's address
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Produce(400);
  AWAIT(Pending() == 400);
  std::filesystem::remove(folder_ / ".env");
  const std::vector<Json> running = Lanes();
  KillRelay();
  EXPECT_EQ(Lanes(), running);
  EXPECT_EQ(running.at(3)["partition"], "3");
  EXPECT_EQ(running.at(3)["durable"], 99);
  EXPECT_EQ(running.at(3)["acked"], -1);
  EXPECT_THAT(
      RunToEnd({Program("forebay"), "wal", "ls", "--wal", folder_ / std::string(120, 'x')}).output,
      ::testing::ContainsRegex("telemetry +3 +99 +-1 +-1 +-1 +100 "));
}

TEST_F(Commands, ABacklogWhoseSourceHasGoneIsStrandedNotDeleted) {
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Produce(40);
  AWAIT(Pending() == 40);
  StopRelay();
  const Keys source = config_.extract("sources.telemetry").mapped();
  Emulator("hubs/other", {{"create", 1}});
  AddHubSource("other", "other", kTable);
  Emulator("zerobus", {{"outage", false}});
  StartRelay();
  AWAIT(Printed("source telemetry: blocked: its backlog is stranded"));
  EXPECT_EQ(Lanes().back()["stranded"], true);
  StopRelay();
  Source() = source;
  StartRelay();
  ExpectAllDelivered();
}

TEST_F(Commands, AStrandedHttpBacklogFailsCheckUntilItIsReassigned) {
  UseHttpSource();
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  AWAIT(Post("first").status == 200);
  StopRelay();
  Emulator("zerobus", {{"outage", false}});
  Source("line") = config_.extract("sources.telemetry").mapped();
  StartRelay();
  const Outcome check = Forebay({"check"});
  EXPECT_EQ(check.status, 1);
  EXPECT_THAT(check.output, HasSubstr("forebay wal reassign telemetry"));
  EXPECT_EQ(Forebay({"wal", "reassign", "telemetry", "--to", "nobody", "--yes"}).status, 2);
  EXPECT_EQ(Forebay({"wal", "reassign", "telemetry", "--to", "line", "--yes"}).status, 0);
  AWAIT(Post("second").status == 200);
  AWAIT(Delivered() == 2);
  EXPECT_EQ(Forebay({"check"}).status, 0);
}

TEST_F(Commands, ASecondRelayOnTheFolderIsRefused) {
  StartRelay();
  const Outcome second = Forebay({"run"});
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.errors, HasSubstr("another relay is already running on"));
  Produce(4);
  ExpectAllDelivered();
  EXPECT_EQ(Lanes().size(), 4);
}

TEST_F(Commands, LogsCanBeJson) {
  Emulator("zerobus", {{"outage", true}});
  StartRelay({"--log-format", "json"});
  AWAIT(Printed("waiting"));
  StopRelay();
  Strings states;
  for (const Json& line : JsonLines(RelayOutput())) {
    states.push_back(
        fmt::format("{} {}", line.at("level").get<std::string>(), line.at("state").dump()));
  }
  EXPECT_THAT(states, ::testing::IsSupersetOf({"warning \"waiting\"", "info \"stopped\""}));
}

TEST_F(Commands, TheShippedTablesAreThoseThatSqlPrints) {
  const auto expect_shipped = [this](const std::string& name) {
    Source()["table"] = Quote("main.ingest." + name);
    const std::string printed = Forebay({"sql", "telemetry"}).output;
    ASSERT_THAT(printed, HasSubstr(name));
    EXPECT_THAT(Slurp(InProject("sql/create_" + name + ".sql")),
                HasSubstr(printed.substr(0, printed.find(';'))));
  };
  expect_shipped("eventhub_events");
  UseHttpSource();
  expect_shipped("http_events");
  Source() = {{"type", "'queue'"},
              {"queue_name", "'jobs'"},
              {"connection_string", "'${QUEUE_CONNECTION_STRING}'"}};
  expect_shipped("queue_messages");
}

TEST_F(Commands, TheDemoRelaysAFileAsPeopleSaveIt) {
  const std::string file =
      folder_.Write("mine.jsonl", "\xEF\xBB\xBF{\"a\":1}\r\n\r\n{\"a\":1}\r\n\xFF\r\n");
  const Scratch temporary;
  std::filesystem::permissions(temporary.path(), std::filesystem::perms::others_exec,
                               std::filesystem::perm_options::add);
  const Outcome demo =
      RunToEnd({"python3", "-B", InProject("scripts/demo.py"), file}, "",
               {"TMPDIR=" + temporary.path().string(), "FOREBAY_BIN=" + Program("")});
  EXPECT_EQ(demo.status, 0) << demo.errors;
  EXPECT_THAT(demo.output, HasSubstr("Sent 3, delivered 3, missing 0"));
}

}  // namespace
}  // namespace forebay::testing
