// `status`, `check` and `init`: finding a fault, and fixing it by what they print.
#include <sys/stat.h>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Diagnosis : public Site {
 protected:
  Json Report() { return Json::parse(Forebay({"status", "--json"}).output); }

  // The findings with this result, as the fix by the check's name.
  std::map<std::string, std::string> Found(const std::string& result = "fail") {
    const Outcome outcome = Forebay({"check", "--json"});
    std::map<std::string, std::string> fixes;
    bool failed = false;
    for (const Json& line : JsonLines(outcome.output)) {
      failed = failed || line["result"] == "fail";
      if (line["result"] != result) continue;
      fixes[line["check"]] += line["fix"].is_null() ? "" : line["fix"].get<std::string>() + "\n";
    }
    EXPECT_EQ(outcome.status, failed ? 1 : 0) << outcome.errors;
    return fixes;
  }
  Strings Failed() {
    Strings checks;
    for (const auto& [check, fix] : Found()) checks.push_back(check);
    return checks;
  }
};

TEST_F(Diagnosis, AnOutageIsWaitedOutWithItsFiguresAndNeedsNoPerson) {
  UseLakebase();
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  // There is no forecast until each partition has enough small blocks to be repacked.
  AWAIT((Produce(160), Report()["sources"][0]["seconds_until_full"].is_number()));
  AWAIT(Pending() == produced_ && Report()["sources"][0]["lag_events"] == 0);
  const Json source = Report()["sources"][0];
  EXPECT_EQ(source["pending_events"], produced_);
  EXPECT_GT(source["received_per_second"], 0);
  EXPECT_EQ(source["intake"]["state"], "ok");
  EXPECT_EQ(source["zerobus"]["state"], "waiting");
  EXPECT_EQ(Report()["lakebase"]["state"], "ok");
  const Outcome shown = Forebay({"status"});
  EXPECT_EQ(shown.status, 0);
  EXPECT_THAT(shown.output, HasSubstr("why: cannot stream to main.ingest.events (UNAVAILABLE"));

  Process watch({{Program("forebay"), "status", "--watch", "--json", "--wal", folder_ / "log"},
                 folder_ / "watch"});
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Slurp(folder_ / "watch").find(R"("seconds_to_drain":0)") != std::string::npos);
  const Json after = Report()["sources"][0];
  EXPECT_EQ(after["zerobus"]["state"], "ok");
  EXPECT_EQ(after["zerobus"]["last_error"], source["zerobus"]["last_error"]);
  EXPECT_GT(after["delivered_per_second"], 0);
  StopRelay();
  AWAIT(Slurp(folder_ / "watch").find(R"("running":false)") != std::string::npos);
}

TEST_F(Diagnosis, CheckTakesNothingFromARunningRelay) {
  UseLakebase();
  Source()["exclusive"] = "true";
  Source("jobs") = {{"type", "'queue'"},
                    {"queue_name", "'jobs'"},
                    {"table", "'main.ingest.jobs'"},
                    {"record_type", "'protobuf'"},
                    {"connection_string", "'${QUEUE_CONNECTION_STRING}'"}};
  CreateTable();
  CreateTable("jobs");
  Emulator("queue", {{"generate", 3}});
  Produce(8);
  EXPECT_THAT(Failed(), IsEmpty());
  EXPECT_EQ(Emulator()["queue"].value("lent", 0), 0);
  EXPECT_EQ(Counter("protobuf_streams", "main.ingest.jobs"), 1);
  EXPECT_EQ(Counter("json_streams") + Counter("rows_received"), 1);
  EXPECT_EQ(postgres_->Query("SELECT count(*) FROM pg_namespace WHERE nspname = 'forebay'"), "0");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "log"));
  StartRelay();
  ExpectAllDelivered();
  const Json attaches = Emulator()["eventhubs"]["epoch_attaches"];
  EXPECT_THAT(Failed(), IsEmpty());
  Produce(8);
  ExpectAllDelivered();
  EXPECT_EQ(Emulator()["eventhubs"]["epoch_attaches"], attaches);
  EXPECT_FALSE(Printed("blocked"));
}

TEST_F(Diagnosis, TheSqlThatCheckPrintsFixesTheTableAndLakebase) {
  UseLakebase().Query("REVOKE CREATE ON DATABASE databricks_postgres FROM relay");
  postgres_->Query(Found().at("schema"));
  Sql(Found().at("table"));
  EXPECT_THAT(Failed(), IsEmpty());
  Source()["columns"] = "{ 'property.unit' = 'unit' }";
  Produce(8);
  StartRelay();
  Sql("REVOKE MODIFY ON TABLE main.ingest.events FROM `emulator-client`");
  const auto fixes = Found();
  EXPECT_EQ(fixes.at("columns"),
            "ALTER TABLE main.ingest.events ADD COLUMN `unit` STRING;\n"
            "-- `forebay sql --apply` runs that. Or else take the column out of `columns`.\n");
  Sql(fixes.at("stream") + fixes.at("columns"));
  EXPECT_THAT(Failed(), IsEmpty());
  ExpectAllDelivered(/*allow_duplicates=*/true);

  Sql("ALTER TABLE main.ingest.events ADD COLUMNS (site STRING NOT NULL, n ARRAY<INT>)");
  Source()["columns"] = "{ 'property.n' = 'n' }";
  EXPECT_THAT(Found().at("columns"), HasSubstr("ALTER COLUMN `site` DROP NOT NULL"));
  EXPECT_THAT(Found().at("columns"), HasSubstr("Name it n_2 in `columns`, and add that column"));
}

TEST_F(Diagnosis, EachBrokenHopIsNamed) {
  CreateTable();
  const auto sound = config_;
  const auto failed_with = [&](const char* section, const char* key, const std::string& value) {
    config_ = sound;
    config_[section][key] = Quote(value);
    return Failed();
  };
  const std::string hub = settings_["EVENTHUB_CONNECTION_STRING"];
  const char* source = "sources.telemetry";
  EXPECT_THAT(failed_with("databricks", "client_secret", "wrong-SECRET"),
              ElementsAre("credential"));
  EXPECT_THAT(
      failed_with("databricks", "zerobus_endpoint", fmt::format("http://127.0.0.1:{}", FreePort())),
      ElementsAre("connection"));
  EXPECT_THAT(failed_with("databricks", "workspace_url",
                          ReplaceAll(settings_["ZEROBUS_ENDPOINT"], "http", "https")),
              ElementsAre("TLS"));
  EXPECT_THAT(failed_with(source, "connection_string", ReplaceAll(hub, "/listen", "/x")),
              ElementsAre("credential"));
  EXPECT_THAT(failed_with(source, "connection_string", settings_["FOREBAY_SEND_CONNECTION_STRING"]),
              ElementsAre("listening"));
  EXPECT_THAT(failed_with(source, "event_hub_name", "absent"), ElementsAre("hub"));
  EXPECT_THAT(failed_with("wal", "path", "forebay.toml/log"), ::testing::Contains("folder"));
  failed_with(source, "connection_string",
              ReplaceAll(hub, "Name=listen", "Name=RootManageSharedAccessKey"));
  config_["wal"]["max_size"] = "'16TB'";
  Emulator("eventhubs", {{"clock_ahead_s", 600}});
  using ::testing::Key;
  EXPECT_THAT(Found("warn"), ElementsAre(Key("clock"), Key("disk"), Key("group"), Key("key")));
}

TEST_F(Diagnosis, AnExpiredPositionAndABadEventNeedAPersonUntilFixed) {
  Produce(8);
  StartRelay();
  ExpectAllDelivered();
  StopRelay();
  Produce(8);
  Emulator("hubs/events", {{"partition", 2}, {"expire_through", 2}});
  const std::string fix = Found().at("position");
  EXPECT_EQ(fix, "forebay partition reset telemetry 2 --to earliest\n");
  StartRelay();
  AWAIT(Forebay({"status"}).status == 1);
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr(Trim(fix)));
  EXPECT_EQ(Forebay({"partition", "reset", "telemetry", "2", "--to", "earliest", "--yes"}).status,
            0);
  AWAIT(Forebay({"status"}).status == 0);
  EXPECT_EQ(Report()["sources"][0]["lost_events"], 1);

  Emulator("zerobus", {{"refuse_containing", "PRIVATE"}});
  Emulator("hubs/events", {{"partition", 0}, {"bodies", {"PRIVATE", "good"}}});
  AWAIT(Report()["sources"][0]["dead_letters"] == 1);
  EXPECT_EQ(Forebay({"status"}).status, 1);
  EXPECT_TRUE(Found("warn").contains("log"));
  Forebay({"deadletter", "drop", "--all", "--yes"});
  EXPECT_EQ(Forebay({"status"}).status, 0);
}

TEST_F(Diagnosis, AFullLogNeedsAPerson) {
  UseHttpSource();
  config_["wal"]["max_size"] = "'16MiB'";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  AWAIT((Post(RandomBytes(500'000, 1)), Report()["log"]["state"] == "waiting"));
  AWAIT((Post(RandomBytes(500'000, 1)), Found().contains("log")));
  Forebay({"wal", "drop", "telemetry", "--yes"});
  AWAIT(Forebay({"status"}).status == 0);
}

TEST_F(Diagnosis, InitWritesWhatRunsAndOverwritesNothing) {
  const std::string config = folder_ / "site/forebay.toml";
  const Strings init = {Program("forebay"), "init", "-c", config};
  Strings asking = {"python3", InProject("tests/support/terminal.py")};
  asking.insert(asking.end(), init.begin(), init.end());
  asking.emplace_back("--all-questions");
  const Outcome asked = RunToEnd(asking, Join({"Event Hubs",
                                               "",
                                               settings_["EVENTHUB_CONNECTION_STRING"],
                                               "events",
                                               "",
                                               "go on",
                                               " Continue",
                                               "",
                                               settings_["DATABRICKS_WORKSPACE_URL"],
                                               settings_["ZEROBUS_ENDPOINT"],
                                               "emulator-client",
                                               settings_["DATABRICKS_CLIENT_SECRET"],
                                               "none",
                                               "perhaps",
                                               " Y",
                                               "none",
                                               "none",
                                               "",
                                               "1 gb",
                                               "no"},
                                              "\n"));
  printed_ += asked.output;
  ASSERT_EQ(asked.status, 0) << asked.output;
  EXPECT_THAT(asked.output, HasSubstr("on_gap: must be one of"));
  EXPECT_LT(asked.output.find("on_gap: must be one of"), asked.output.find("The table"));
  EXPECT_THAT(Slurp(config), HasSubstr("max_batch_delay_ms = 30000"));
  EXPECT_THAT(Slurp(config), HasSubstr(R"(record_type = "arrow")"));
  EXPECT_THAT(Slurp(config), Not(HasSubstr("emulator")));
  EXPECT_EQ(std::filesystem::status(folder_ / "site/.env").permissions(),
            std::filesystem::perms(0600));
  Sql(RunToEnd({Program("forebay"), "sql", "telemetry", "-c", config}).output);
  EXPECT_EQ(RunToEnd({Program("forebay"), "check", "-c", config}).status, 0);
  EXPECT_EQ(RunToEnd(init).status, 1);

  const std::string secrets = Slurp(folder_ / "site/.env");
  std::filesystem::remove(config);
  Strings flags = init;
  flags.insert(flags.end(), {"--type", "http", "--workspace-url", "w", "--zerobus-endpoint", "z"});
  EXPECT_THAT(RunToEnd(flags).output, HasSubstr("Set FOREBAY_HTTP_TOKEN in"));
  EXPECT_EQ(Slurp(folder_ / "site/.env"), secrets);
  std::filesystem::remove(config);
  flags.insert(flags.end(), {"--table", "a\"\n[x]"});
  EXPECT_EQ(RunToEnd(flags).status, 2);
  EXPECT_FALSE(std::filesystem::exists(config));
}

TEST_F(Diagnosis, CompletionAndTheManPageKnowEveryCommand) {
  const auto complete = [](const std::string& words) {
    const std::string script = R"(source <("$0" completion bash); COMP_WORDS=($1)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _forebay; echo "${COMPREPLY[@]}")";
    return RunToEnd({"bash", "-c", script, Program("forebay"), words}).output;
  };
  EXPECT_EQ(complete("forebay s"), "sql status send support-bundle\n");
  EXPECT_EQ(complete("forebay wal e"), "export\n");
  EXPECT_EQ(complete("forebay wal cat telemetry --s"), "--source --since\n");
  const std::string page = RunToEnd({Program("forebay"), "man"}).output;
  const Outcome set = RunToEnd({"groff", "-man", "-Tascii", "-ww", "-P-cbou"}, page);
  EXPECT_EQ(set.errors, "");
  EXPECT_THAT(set.output, HasSubstr("forebay wal drop --stranded"));
}

}  // namespace
}  // namespace forebay::testing
