// One relay, managed through the workspace.
#include <fstream>
#include <future>

#include "remote/state.h"
#include "tests/end_to_end/remote_site.h"

namespace forebay::testing {
namespace {

class Remote : public RemoteSite {
 protected:
  // Returns the push's id.
  std::int64_t StartOn(const std::string& text) {
    CreateTablesFor(text);
    StartRelay();
    const std::int64_t id = Push(text);
    EXPECT_TRUE(Eventually(
        [&] { return LastBeat()["config_version"] == id && LastBeat()["state"] == "ok"; }));
    return id;
  }
  void PostAll(const std::string& member, int first, int count) {
    for (int n = first; n < first + count; ++n)
      ASSERT_EQ(Post(Json{{member, n}}.dump()).status, 200);
  }
  Json RunFromAfar(const std::string& command) {
    const std::int64_t id = Leave(command);
    EXPECT_TRUE(Eventually([&] { return !ResultOf(id)["outcome"].is_null(); })) << command;
    return ResultOf(id);
  }
  // Runs a `fleet` command, and gives each of its queries the next of `answers`.
  Outcome Ask(const Strings& arguments, const std::vector<Json>& answers) {
    Emulator("workspace", {{"hold_queries", true}, {"rows_in_a_chunk", 2}});
    auto asking = std::async(std::launch::async, [&] { return Fleet(arguments); });
    for (const Json& answer : answers) {
      EXPECT_TRUE(Eventually([&] { return !Emulator()["queries"].empty(); }));
      const Json held = Emulator()["queries"];
      asked_.push_back(held.front());
      Emulator("queries/" + held.begin().key(), answer);
    }
    return asking.get();
  }
  // Each row has its own columns, and those of `usual` that it lacks.
  static Json Answer(const Json& usual, const std::vector<Json>& rows) {
    Json answer = {{"columns", Json::array()}, {"rows", Json::array()}};
    for (const auto& [column, value] : usual.items()) answer["columns"].push_back(column);
    for (const Json& row : rows) {
      Json& cells = answer["rows"].emplace_back();
      for (const auto& [column, value] : usual.items()) cells.push_back(row.value(column, value));
    }
    return answer;
  }

  std::vector<Json> asked_;
};

TEST_F(Remote, AGatewayWithNoSourceIsSeenTakesAPushAndStartsOnItWhenOffline) {
  CreateTablesFor(Mapping("$.n"));
  StartRelay();
  AWAIT(LastBeat()["config_version"] == 0);
  EXPECT_EQ(LastBeat()["gateway_groups"], "pumps");
  EXPECT_THAT(LastBeat()["warnings"], HasSubstr("the gateway has no source"));
  EXPECT_EQ(LastBeat()["verdict"], "attention");
  StopRelay();
  EXPECT_EQ(LastBeat()["state"], "stopped");
  StartRelay();
  const std::int64_t id = Push(Mapping("$.n"), "--to=Hall 7");
  AWAIT(ResultOf(id)["outcome"] == "applied");
  EXPECT_EQ(Forebay({"check"}).status, 0);

  KillRelay();
  Emulator("workspace", {{"api_status", 503}});
  StartRelay();
  PostAll("n", 0, 3);
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr(fmt::format("those of push {} for", id)));
  EXPECT_THAT(Forebay({"wal", "cat", "--row"}).output, HasSubstr(R"("n":2)"));
  ReloadRelay();
  Emulator("workspace", {{"api_status", 0}});
  AWAIT(Delivered() == 3);
}

TEST_F(Remote, APushThatTheGatewayRefusesChangesNothing) {
  const std::int64_t good = StartOn(Mapping("$.n"));
  const std::int64_t id = Push(Mapping("$.n", "token = '${NOT_ON_THE_GATEWAY}'"));
  AWAIT(LastBeat()["failed_config_version"] == id && ResultOf(id)["outcome"] == "refused");
  EXPECT_THAT(ResultOf(id)["output"], HasSubstr("NOT_ON_THE_GATEWAY is set neither"));
  EXPECT_EQ(LastBeat()["config_version"], good);
  EXPECT_EQ(LastBeat()["verdict"], "attention");
  PostAll("n", 0, 1);
  AWAIT(Delivered() == 1);
}

TEST_F(Remote, APushThatMakesDeadLettersOrBlocksIsTakenBackAndLosesNothing) {
  const std::int64_t good = StartOn(Mapping("$.n"));
  ASSERT_EQ(Post(R"({"older": "PRIVATE"})").status, 200);
  PostAll("n", 0, 10);
  AWAIT(Delivered() == 10);
  int posted = 10;
  for (const auto& [text, reason] :
       {std::pair(Mapping("$.mistyped"), "became dead letters"),
        std::pair(ReplaceAll(Mapping("$.n"), kTable, "main.ingest.missing"),
                  "it blocked source")}) {
    const std::int64_t bad = Push(text);
    AWAIT(ResultOf(bad)["outcome"] == "applied");
    PostAll("n", std::exchange(posted, posted + 5), 5);
    AWAIT(ResultOf(bad)["outcome"] == "taken back");
    EXPECT_THAT(ResultOf(bad)["output"], HasSubstr(reason));
    AWAIT(Delivered() == posted && LastBeat()["failed_config_version"] == bad);
    EXPECT_EQ(LastBeat()["config_version"], good);
  }
  EXPECT_THAT(Forebay({"deadletter", "ls", "--json"}).output, HasSubstr(R"("sequence":0,)"));
  AWAIT(LastBeat()["dead_letters"] == 1);
  const std::int64_t again = Push(Mapping("$.n"));
  AWAIT(LastBeat()["config_version"] == again && LastBeat()["failed_config_version"].is_null());
  EXPECT_THAT(Slurp(folder_ / (kBeats + ".jsonl")), Not(HasSubstr("PRIVATE")));
}

TEST_F(Remote, GoingBackFromARenameBringsItsEventsAlong) {
  StartOn(Mapping("$.n"));
  const std::int64_t bad = Push(ReplaceAll(Mapping("$.mistyped"), "sources.plant", "sources.site"));
  AWAIT(ResultOf(bad)["outcome"] == "applied");
  PostAll("n", 0, 3);
  AWAIT(Delivered() == 3 && ResultOf(bad)["outcome"] == "taken back");
}

TEST_F(Remote, APushUnderWhichTheRelayKeepsDyingIsTakenBack) {
  const std::int64_t good = StartOn(Mapping("$.n"));
  const std::int64_t bad = Push(Mapping("$.n", "priority = 1"));
  AWAIT(ResultOf(bad)["outcome"] == "applied");
  for (int run = 0; run < 6; ++run) {
    EXPECT_EQ(ResultOf(bad)["outcome"], "applied");
    KillRelay();
    StartRelay();
  }
  AWAIT(ResultOf(bad)["outcome"] == "taken back" && LastBeat()["config_version"] == good);
  AWAIT(Post(R"({"n": 1})").status == 200);
}

TEST_F(Remote, AKeptPushThatCannotStartNeverLetsAnOldMappingAtTheBacklog) {
  Source("plant") = {{"type", "'http'"},
                     {"listen", "'127.0.0.1:${PORT}'"},
                     {"table", Quote(kTable)},
                     {"schema", "{ n = 'int' }"},
                     {"fields", "{ n = '$.old' }"}};
  folder_.Write("priority", "4");
  StartOn(Mapping("$.n", "priority = '${file:priority}'"));
  Forebay({"pause"});
  ASSERT_EQ(Post(R"({"n": 1, "old": 999})").status, 200);
  StopRelay();
  Forebay({"resume"});
  std::filesystem::remove(folder_ / "priority");
  EXPECT_NE(Forebay({"run", "--until-caught-up"}).status, 0);
  StartRelay();
  AWAIT(CountOf(LastBeat().value("warnings", ""), "the gateway runs no source") == 1);
  folder_.Write("priority", "4");
  AWAIT(Delivered() == 1);
  EXPECT_THAT(Column("n"), ElementsAre(1));
}

TEST_F(Remote, NoCommandRunsAgainAfterTheLogsFolderIsDeleted) {
  const std::int64_t push = StartOn(Mapping("$.n"));
  RunFromAfar("resume");
  std::error_code refilled;
  std::filesystem::remove_all(folder_ / "log", refilled);
  AWAIT((Post(R"({"n": 1})"), Printed("rebuilt")));
  RunFromAfar("check --offline");
  EXPECT_EQ(CountOf(RelayOutput(), "`resume`"), 1);
  AWAIT(Must(remote::ReadControlState(folder_ / "log")).running.value_or(config::Push()).version ==
        push);
}

TEST_F(Remote, UnsignedFilesCannotSpendTheDataBudget) {
  config_["databricks"]["data_budget"] = "'20MB/day'";
  CreateTablesFor(Mapping("$.n"));
  for (int i = 1; i <= 30; ++i) {
    const std::string url =
        fmt::format("{}/api/2.0/fs/files/Volumes/main/control/forebay/all/{}.push",
                    settings_["DATABRICKS_WORKSPACE_URL"], i);
    const net::Headers token = {{"authorization", "Bearer " + settings_["DATABRICKS_TOKEN"]}};
    ASSERT_EQ(Must(net::HttpClient().Send({"PUT", url, token, std::string(1 << 20, 'x')})).status,
              204);
  }
  StartRelay();
  AWAIT(Printed("is ignored"));
  const std::int64_t beats = Delivered(kBeats);
  AWAIT(Delivered(kBeats) > beats + 4);
  EXPECT_EQ(Emulator()["workspace"]["downloads"], 1);
}

TEST_F(Remote, AGatewayThatReturnsAppliesThePushAndThenRunsTheCommand) {
  StartOn(Mapping("$.n"));
  PostAll("renamed", 0, 4);
  AWAIT(LastBeat()["dead_letters"] == 4);
  EXPECT_THAT(LastBeat()["dead_letter_reason"], HasSubstr("the record fills no column"));
  StopRelay();
  Push(Mapping("$.renamed"));
  const std::int64_t id = Leave("deadletter retry --all");
  StartRelay();
  AWAIT(Delivered() == 4 && ResultOf(id)["outcome"] == "succeeded");
  EXPECT_THAT(ResultOf(id)["output"], HasSubstr("Put 4 dead letters back"));
}

TEST_F(Remote, EachAllowedCommandRuns) {
  Produce(8);
  config_["wal"]["keep_delivered"] = "'1h'";
  StartOn(Mapping("$.n", R"([sources.hub]
type = "eventhubs"
connection_string = "${EVENTHUB_CONNECTION_STRING}"
event_hub_name = "events"
table = "main.ingest.hub")"));
  PostAll("n", 0, 2);
  PostAll("bad", 2, 1);
  AWAIT(Delivered() == 2 && Delivered("main.ingest.hub") == 8 && Pending() == 0);
  const auto expect = [&](const std::string& command, const std::string& output, int status = 0) {
    const Json result = RunFromAfar(command);
    EXPECT_EQ(result["exit_status"], status) << result;
    EXPECT_THAT(result["output"], HasSubstr(output));
    printed_ += ReplaceAll(result.dump(), "${DATABRICKS_CLIENT_SECRET}", "");
  };
  expect("deadletter drop --all", "Dropped 1 dead letter");
  expect("wal replay plant --since 1h --to 1", "2 events");
  expect("partition reset hub 0 --to earliest", "Partition 0 will be read from sequence 0");
  AWAIT(Delivered() == 4 && Delivered("main.ingest.hub") == 10);
  expect("pause plant", "Delivery is paused");
  PostAll("n", 3, 1);
  expect("wal drop plant", "given up by `wal drop`");
  expect("resume", "Delivery is resumed");
  expect("check", "the service principal may read it");
  expect("browse plant", "cannot list its tags", 2);
  expect("support-bundle --offline", R"(sources.hub.event_hub_name = \"events\")");
  EXPECT_THAT(Losses(), ElementsAre("0: 3 to 3"));
}

TEST_F(Remote, TheOperatorsEndRefusesSecretsMistakesAndHarmThatIsNotConfirmed) {
  const auto refusal = [&](Strings arguments) {
    arguments.insert(arguments.begin() + 1, {"--key", folder_ / "fleet.key"});
    const Outcome outcome = Fleet(arguments);
    EXPECT_NE(outcome.status, 0);
    return outcome.errors;
  };
  const std::string good = folder_.Write("good.toml", Mapping("$.n"));
  EXPECT_THAT(refusal({"push", good, "--all"}), HasSubstr("there is no volume"));
  CreateTablesFor(Mapping("$.n"));
  EXPECT_THAT(refusal({"push", good}), HasSubstr("say whom it is for"));
  EXPECT_THAT(
      refusal({"push", "--all", folder_.Write("s.toml", Mapping("$.n", "token = 'SECRET'"))}),
      HasSubstr("s.toml:8: token is a secret"));
  EXPECT_THAT(refusal({"push", "--withdraw", "--all"}), HasSubstr("Add --yes"));
  EXPECT_THAT(refusal({"run", "--all", "--", "wal", "drop", "plant"}), HasSubstr("Add --yes"));
  EXPECT_THAT(refusal({"run", "--all", "--", "wal", "salvage"}), HasSubstr("only these commands"));
  EXPECT_THAT(refusal({"run", "--all", "--", "partition", "reset", "hub"}), HasSubstr("--to"));
  EXPECT_THAT(Fleet({"keygen", folder_ / "fleet.key"}).errors, HasSubstr("exists"));
  EXPECT_EQ(std::filesystem::status(folder_ / "fleet.key").permissions(),
            std::filesystem::perms(0600));

  const Outcome left = Fleet({"run", "--json", "--key", folder_ / "fleet.key", "--all", "--", "wal",
                              "replay", "plant", "--since=2h", "--until", "1h"});
  const Json words = Json::parse(left.output)["command"];
  EXPECT_THAT(words[3], HasSubstr("--since=20"));
  EXPECT_THAT(words[5], HasSubstr("Z"));
  for (const int status : {0, 1})
    EXPECT_EQ(Fleet({"cancel", Json::parse(left.output)["id"].dump(), "--all"}).status, status);
}

TEST_F(Remote, InitWritesTheConfigOfAGatewayThatWaitsForItsSources) {
  const std::string file = folder_ / "site/forebay.toml";
  const std::string key = ReplaceAll(config_["gateway"]["control_keys"], "'", "");
  Strings init = {Program("forebay"),
                  "init",
                  "-c",
                  file,
                  "--yes",
                  "--type=none",
                  "--allowance=50MB",
                  "--workspace-url=w",
                  "--zerobus-endpoint=z",
                  "--heartbeat-table=" + kBeats};
  EXPECT_THAT(RunToEnd(init).errors, HasSubstr("sources: missing"));
  init.insert(init.end(),
              {"--gateway-name=hall 9", "--dead-letter-table=" + kLetters, "--groups=a, b",
               "--control-folder=/Volumes/main/ops/forebay", "--control-key=" + key});
  const Outcome outcome = RunToEnd(init);
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  for (const char* line : {"\nname = \"hall 9\"", "\ngroups = [\"a\", \"b\"]", "\nkeep_delivered",
                           "\ncontrol_poll_seconds = 14400", "\ndead_letter_table"})
    EXPECT_THAT(Slurp(file), HasSubstr(line));
  EXPECT_THAT(Slurp(file), Not(HasSubstr("[sources")));
}

TEST_F(Remote, GoingBackFromAMistypedPathReadsNoLineAgain) {
  const std::string files =
      fmt::format("[sources.lab]\ntype = 'files'\npaths = ['lab.jsonl']\ntable = '{}'\n", kTable);
  folder_.Write("lab.jsonl", "1\n2\n");
  StartOn(files);
  AWAIT(Delivered() == 2);
  folder_.Write("other.jsonl", "3\n");
  Push(ReplaceAll(files, "lab.jsonl", "other.jsonl"));
  AWAIT(Delivered() == 3);
  std::ofstream(folder_ / "lab.jsonl", std::ios::app) << "4\n";
  Push(files);
  AWAIT(Delivered() >= 4 && Column("body").back() == "4");
  EXPECT_THAT(Column("body"), ElementsAre("1", "2", "3", "4"));
}

TEST_F(Remote, EachDeadLetterBecomesOneRowWithinTheBudget) {
  StartOn(Mapping("$.n"));
  const std::string large =
      Json{{"note", ReplaceAll(std::string(10'000, 'x'), "x", "\xC3\xA9")}}.dump();
  ASSERT_EQ(Post(large).status, 200);
  PostAll("bad", 1, 2);
  AWAIT(Delivered(kLetters) == 3);
  const std::vector<Json> rows = Rows(kLetters);
  EXPECT_EQ(rows[0]["body"], large.substr(0, 16383));
  EXPECT_EQ(rows[0]["body_is_cut"], true);
  EXPECT_EQ(rows[2]["body"], R"({"bad":2})");
  EXPECT_EQ(rows[2]["letter_id"],
            JsonLines(Forebay({"deadletter", "ls", "--json"}).output)[2]["id"]);
  EXPECT_THAT(rows[2]["reason"], HasSubstr("the record fills no column"));

  Forebay({"pause"});
  for (int i = 0; i < 40; ++i) ASSERT_EQ(Post(large).status, 200);
  StopRelay();
  Forebay({"resume"});
  config_["gateway"]["heartbeat_seconds"] = config_["gateway"]["control_poll_seconds"] = "600";
  config_["databricks"]["data_budget"] = "'200kB/day'";
  const std::int64_t bytes = Counter("bytes", kLetters);
  StartRelay();
  AWAIT(Printed("dead letter table: waiting"));
  EXPECT_LT(Counter("bytes", kLetters) - bytes, 220'000);
  config_["databricks"].erase("data_budget");
  ReloadRelay();
  AWAIT(Delivered(kLetters) >= 43);
  EXPECT_EQ(Delivered(kLetters), 43);
}

TEST_F(Remote, ATableOfTheLastReleaseGetsItsHeartbeatsUntilApplyAddsTheColumns) {
  const std::string script = Forebay({"sql", "--fleet"}).output;
  const std::size_t added = script.find(",\n  other_events");
  const std::size_t end = script.find("\n) USING DELTA");
  Sql(script.substr(0, added) + script.substr(end, script.find("-- Each source") - end));
  StartRelay();
  AWAIT(LastBeat()["state"] == "off");
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("heartbeats go without other_events"));
  const Outcome applied = AsOperator({"sql", "--fleet", "--apply", "--yes"});
  EXPECT_THAT(applied.output, HasSubstr("ALTER TABLE main.ops.gateways, adding 6 columns"));
  AWAIT(LastBeat()["config_version"] == 0);
  EXPECT_EQ(Counter("refusals", kBeats), 0);
}

TEST_F(Remote, HeartbeatsCountEachEventOnceWhateverItsTables) {
  StartOn(Mapping("$.n", R"(drop_when = { "$.kind" = "noise" }
routes.alarms = { table = "main.ingest.alarms", schema = { n = "int" }, when = { "$.kind" = "alarm" } }
routes.states = { table = "main.ingest.states", schema = { n = "int" }, when = { "$.kind" = "state" } })"));
  const std::string reading = R"({"n": 1})";
  const std::string alarm = R"({"n": 1, "kind": "alarm"})";
  const std::string noise = R"({"n": 1, "kind": "noise"})";
  for (const std::string& body :
       {reading, alarm, alarm, noise, noise, std::string(R"({"kind": "state"})"),
        fmt::format("[{},{},{}]", reading, alarm, noise), fmt::format("[{},{{}}]", reading)})
    ASSERT_EQ(Post(body, {{"content-type", "text/plain"}}).status, 200);
  AWAIT(LastBeat()["received_events"] == 8 && LastBeat()["pending_events"] == 0);
  Forebay({"pause"});
  PostAll("n", 0, 3);
  Forebay({"wal", "drop", "plant", "--to", "8", "--yes"});
  AWAIT(LastBeat()["lost_events"] == 1);
  const Json beat = LastBeat();
  for (const auto& [column, count] : std::map<std::string, int>{{"received_events", 11},
                                                                {"delivered_events", 4},
                                                                {"filtered_events", 2},
                                                                {"dead_lettered_events", 2},
                                                                {"other_events", 1},
                                                                {"pending_events", 2}})
    EXPECT_EQ(beat[column], count) << column;
}

TEST_F(Remote, LsShowsTheWorstFirstAndWhoHasYetToTakeAPushAndKeepsTextAsText) {
  CreateTablesFor(Mapping("$.n"));
  const std::string of_all = std::to_string(Push(Mapping("$.n")));
  const std::string of_pumps = std::to_string(Push(Mapping("$.m"), "--group=Pumps"));
  const Json usual = {
      {"gateway_name", "a"}, {"verdict", "ok"},           {"silent", "false"},
      {"age_seconds", "75"}, {"pending_events", "1"},     {"version", "0.3.0"},
      {"cause", nullptr},    {"gateway_groups", nullptr}, {"config_version", of_all}};
  const std::vector<Json> rows = {
      Json::object(),
      {{"gateway_name", "b"}, {"gateway_groups", "north,pumps"}},
      {{"gateway_name", "c\x1b[2J"}, {"verdict", "attention"}, {"cause", "\x1b]0;title\x07"}},
      {{"gateway_name", "c\x1b[2J"}, {"verdict", "attention"}},
      {{"gateway_name", "d"}, {"silent", "true"}}};
  const Outcome table = Ask({"ls"}, {Answer(usual, rows)});
  EXPECT_EQ(table.status, 1);
  EXPECT_THAT(table.output, Not(HasSubstr("\x1b")));
  EXPECT_THAT(table.output,
              ::testing::ContainsRegex(
                  "\nd +silent +1m15s +1 +0.3.0 [^\n]*\nc.x1[bB].2J +attention +1m15s +2 "));
  EXPECT_THAT(table.output, HasSubstr(of_all + ", yet to take " + of_pumps));
  const Outcome json = Ask({"ls", "--json"}, {Answer(usual, {rows[0], rows[1]})});
  EXPECT_EQ(json.status, 0);
  EXPECT_EQ(JsonLines(json.output).at(0)["yet_to_take"].dump(), of_pumps);
  EXPECT_THAT(Ask({"ls"}, {{{"error", "[UNRESOLVED_COLUMN] config_version"}}}).errors,
              HasSubstr("`forebay sql --fleet --apply`"));
}

TEST_F(Remote, ResultsAndMissingExitOneWhenSomeoneIsNeeded) {
  const Json result = {{"gateway_name", "a"},    {"order_id", "5"},
                       {"order_for", "all"},     {"order_text", "check"},
                       {"outcome", "succeeded"}, {"output", "one\n\x1b[Atwo"}};
  const Json gateway = {{"gateway_name", "a"}, {"config_version", "0"}};
  const Outcome waiting =
      Ask({"results", "5"},
          {Answer(result, {result}), Answer(gateway, {gateway, {{"gateway_name", "b"}}})});
  EXPECT_EQ(waiting.status, 1);
  EXPECT_THAT(waiting.output,
              ::testing::ContainsRegex("\n    one\n    .x1[bB].Atwo\nb: `check`: no answer yet"));
  const std::string name = "x' OR '1' = '1";
  EXPECT_EQ(
      Ask({"results", "--to", name}, {Answer(result, {{{"outcome", "failed"}}, result})}).status,
      0);
  EXPECT_EQ(asked_.back()["parameters"]["gateway"], name);
  EXPECT_THAT(asked_.back()["statement"], Not(HasSubstr(name)));
  const Json taken_back = {{"order_text", "push"}, {"outcome", "taken back"}};
  EXPECT_EQ(Ask({"results"}, {Answer(result, {taken_back, result})}).status, 1);

  const Json lane = {{"gateway_name", "a"}, {"verdict", "complete"}, {"missing", "0"}};
  const Json loss = {{"gateway_name", "a"}, {"records", "1"}};
  EXPECT_EQ(Ask({"missing"}, {Answer(lane, {lane}), Answer(loss, {})}).status, 0);
  EXPECT_EQ(Ask({"missing"}, {Answer(lane, {lane}), Answer(loss, {loss})}).status, 1);
  const Outcome missing =
      Ask({"missing", "--json"},
          {Answer(lane, {lane, {{"verdict", "MISSING"}, {"missing", "2"}}}), Answer(loss, {})});
  EXPECT_EQ(missing.status, 1);
  EXPECT_EQ(Json::parse(missing.output)["missing"], 2);
}

}  // namespace
}  // namespace forebay::testing
