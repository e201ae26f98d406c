// From a source's first events to a typed table: `init`, `sql --apply` and `run`.
#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

using ::testing::AllOf;

class ThreeCommands : public Site {
 protected:
  Strings Variables() {
    Strings all = {"DATABRICKS_HOST=" + settings_["DATABRICKS_WORKSPACE_URL"]};
    for (const char* name : {"ZEROBUS_ENDPOINT", "DATABRICKS_CLIENT_ID", "DATABRICKS_CLIENT_SECRET",
                             "DATABRICKS_TOKEN", "DATABRICKS_WAREHOUSE_ID"})
      all.push_back(name + ("=" + settings_[name]));
    return all;
  }
  Strings Command(Strings arguments) {
    arguments.insert(arguments.begin(), Program("forebay"));
    arguments.insert(arguments.end(), {"-c", file_});
    return arguments;
  }
  Outcome Run(const Strings& arguments) { return RunToEnd(Command(arguments), "", Variables()); }
  void ApplyAndRun() {
    const Outcome applied = Run({"sql", "--apply"});
    ASSERT_EQ(applied.status, 0) << applied.errors;
    folder_.Write("site/forebay.toml",
                  ReplaceAll(Slurp(file_), "9464", std::to_string(FreePort())));
    relay_.emplace(Launch{Command({"run"}), folder_ / "relay.log"});
  }

  const std::string file_ = folder_ / "site/forebay.toml";
};

TEST_F(ThreeCommands, AHubsEventsBecomeTypedRowsThatOutliveNewFirmware) {
  Emulator("hubs/events", {{"partition", 0}, {"bodies", {R"({"press":"a","force":21})"}}});
  const Outcome made = Run({"init", "--connection-string", settings_["EVENTHUB_CONNECTION_STRING"],
                            "--event-hub-name", "events", "--sample-seconds", "60"});
  ASSERT_EQ(made.status, 0) << made.errors;
  EXPECT_THAT(made.output, HasSubstr("1 event gave 1 row"));
  EXPECT_THAT(Slurp(file_) + Slurp(folder_ / "site/.env"),
              Not(HasSubstr(settings_["DATABRICKS_TOKEN"])));
  Emulator("workspace", {{"warehouse_start_looks", 2}});
  ApplyAndRun();
  Emulator(
      "hubs/events",
      {{"partition", 0},
       {"bodies", {R"({"press":"b","force":21.5,"oil":3})", R"({"press":"c","force":"high"})"}}});
  AWAIT(Delivered() == 3);
  EXPECT_THAT(Column("force"), ElementsAre(21, 21.5, nullptr));
  EXPECT_THAT(Column("rescued"), ElementsAre(nullptr, R"({"oil":3})", R"({"force":"high"})"));
  EXPECT_THAT(Column("sequence_number"), ElementsAre(0, 1, 2));
  EXPECT_TRUE(Rows()[0].contains("ingested_at"));
  EXPECT_TRUE(Emulator()["views"].contains(kTable + "_distinct"));
}

TEST_F(ThreeCommands, AQueueIsPeekedAtAndKeepsItsMessages) {
  Emulator("queue", {{"bodies", {"device,level\na,1.5\nb,2"}}});
  const Outcome made = Run({"init", "--queue-name", "jobs", "--connection-string",
                            settings_["QUEUE_CONNECTION_STRING"], "--sample-seconds", "60"});
  ASSERT_EQ(made.status, 0) << made.errors;
  EXPECT_FALSE(Emulator()["queue"].contains("lent"));
  ApplyAndRun();
  AWAIT(Delivered() == 2);
  EXPECT_THAT(Column("level"), ElementsAre(1.5, 2));
}

TEST_F(ThreeCommands, TheFilesThatAreThereGiveTheMapping) {
  std::filesystem::create_directory(folder_ / "site");
  folder_.Write("site/a.csv", "Tank farm\r\ndevice;level\r\na;1.5\r\nb;2\r\n");
  const Outcome made = Run({"init", "--paths", "*.csv", "--sample-seconds", "60"});
  ASSERT_EQ(made.status, 0) << made.errors;
  ApplyAndRun();
  AWAIT(Delivered() == 2);
  EXPECT_THAT(Column("level"), ElementsAre(1.5, 2));
  EXPECT_THAT(Column("line_number"), ElementsAre(3, 4));
}

TEST_F(ThreeCommands, AnHttpSenderIsToldToKeepWhatWasHeard) {
  http_port_ = FreePort();
  Process init({.command = Command({"init", "--listen", fmt::format("127.0.0.1:{}", http_port_),
                                    "--sample-seconds", "60"}),
                .output = folder_ / "init.log",
                .environment = Variables()});
  // So many that it has heard enough.
  const std::string lines = Join(Strings(1000, R"({"level":1})"), "\n");
  AWAIT(Post(lines, {{"content-type", "application/x-ndjson"}}).status == 503);
  ASSERT_EQ(init.Wait(), 0) << Slurp(folder_ / "init.log");
  ApplyAndRun();
  AWAIT(Run({"send", "telemetry", "--file", folder_.Write("one.json", "{\n\"level\": 2.5\n}\n")})
            .status == 0);
  AWAIT(Delivered() == 1);
  EXPECT_EQ(Rows()[0]["level"], 2.5);
  EXPECT_EQ(Rows()[0]["sender"], "127.0.0.1");
}

TEST_F(ThreeCommands, ASourceThatSaysNothingGetsRawRowsAndASampleThatCannotBeReadNoConfig) {
  EXPECT_EQ(
      Run({"init", "--type", "http", "--sample", folder_.Write("s", "What is this, then?")}).status,
      2);
  EXPECT_FALSE(std::filesystem::exists(file_));
  const Outcome made =
      Run({"init", "--listen", fmt::format("127.0.0.1:{}", FreePort()), "--sample-seconds", "1"});
  EXPECT_THAT(made.output, HasSubstr("no event came"));
  EXPECT_THAT(Run({"sql"}).output, HasSubstr("`body` STRING"));
}

TEST_F(ThreeCommands, AtATerminalItAsksOnlyWhatItCannotWorkOut) {
  Strings asking = Command({"init", "--broker", "mqtt://127.0.0.1:1"});
  asking.insert(asking.begin(), {"python3", InProject("tests/support/terminal.py")});
  // The topics, the user name, the table, the region, and whether to listen.
  const Outcome asked = RunToEnd(asking, "plant/#\n\n\nWest Europe\nno\n",
                                 {"DATABRICKS_HOST=https://adb-77.7.azuredatabricks.net/?o=77",
                                  "DATABRICKS_CLIENT_ID=id", "DATABRICKS_CLIENT_SECRET=secret"});
  ASSERT_EQ(asked.status, 0) << asked.output;
  EXPECT_THAT(Slurp(file_), AllOf(HasSubstr(R"("77.zerobus.westeurope.azuredatabricks.net")"),
                                  HasSubstr(R"(type = "mqtt")"), HasSubstr("plant/#")));
}

class Applying : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    create_table_ = false;
    UseHttpSource();
    Source()["schema"] = "{ level = 'double' }";
    Source()["columns"] = "{ identity = true, gateway_name = true }";
    environment_ = {"DATABRICKS_TOKEN=" + settings_["DATABRICKS_TOKEN"]};
  }
  Outcome Apply(const Strings& flags = {}) {
    Strings command = {"sql", "--apply", "--warehouse", settings_["DATABRICKS_WAREHOUSE_ID"]};
    command.insert(command.end(), flags.begin(), flags.end());
    return Forebay(command);
  }
  std::int64_t Statements() { return Emulator()["workspace"].value("statements", 0); }
  void AddRoute() {
    Source("telemetry.routes.alarms") = {{"table", "'main.ingest.alarms'"},
                                         {"when", "{ level = { gt = 5 } }"},
                                         {"schema", "{ level = 'double' }"}};
  }
};

TEST_F(Applying, ItAsksBeforeItAddsColumnsAndChangesNoType) {
  ASSERT_EQ(Apply().status, 0);
  ASSERT_EQ(Apply().status, 0);
  Source()["schema"] = "{ level = 'double', oil = 'int not null' }";
  const std::int64_t before = Statements();
  const Outcome unasked = Apply();
  EXPECT_EQ(unasked.status, 2);
  EXPECT_THAT(unasked.output, HasSubstr(kTable + ": + oil INT\n"));
  EXPECT_EQ(Statements(), before);
  EXPECT_THAT(Forebay({"check"}).output,
              AllOf(HasSubstr("ADD COLUMN `oil` INT;"), HasSubstr("out of `schema`")));
  EXPECT_THAT(Apply({"--yes"}).output, HasSubstr("ALTER VIEW " + kTable + "_distinct"));
  EXPECT_THAT(Emulator()["views"].value(kTable + "_distinct", ""), HasSubstr("oil"));
  EXPECT_EQ(Forebay({"check"}).status, 0);

  Source()["schema"] = "{ level = 'timestamp' }";
  const Outcome retyped = Apply({"--yes"});
  EXPECT_EQ(retyped.status, 1);
  EXPECT_THAT(retyped.output,
              AllOf(HasSubstr("level is DOUBLE in the table"), HasSubstr("fields.level_2")));
}

TEST_F(Applying, AStatementThatDoesNotSucceedIsAFailureThoughItComesWithHttp200) {
  Emulator("workspace", {{"cancel_containing", "GRANT SELECT"}});
  const Outcome cancelled = Apply();
  EXPECT_EQ(cancelled.status, 1);
  EXPECT_THAT(cancelled.errors, HasSubstr("CANCELED"));
  config_["databricks"]["client_id"] = "'nobody'";
  EXPECT_THAT(Apply().errors, HasSubstr("no such principal"));
}

TEST_F(Applying, ItUsesTheOperatorsLoginAndSendsNoTokenToAnotherWorkspace) {
  const std::string token = settings_["DATABRICKS_TOKEN"];
  environment_.emplace_back("DATABRICKS_HOST=https://another.example");
  EXPECT_EQ(Apply().status, 2);
  environment_ = {"HOME=" + folder_.path().string()};
  folder_.Write(".databrickscfg", "[DEFAULT]\nhost = https://another.example\ntoken = " + token);
  EXPECT_THAT(Apply().errors, HasSubstr("databricks auth login"));
  EXPECT_EQ(Statements(), 0);

  folder_.Write(".databrickscfg", fmt::format("; mine\n[site]\nhost = {}/\ntoken = {}\n",
                                              settings_["DATABRICKS_WORKSPACE_URL"], token));
  EXPECT_EQ(Apply().status, 0);
  const std::string cli =
      folder_.Write("databricks", "#!/bin/sh\necho '{\"access_token\": \"" + token + "\"}'\n");
  std::filesystem::permissions(cli, std::filesystem::perms::owner_all);
  environment_ = {"PATH=" + folder_.path().string()};
  EXPECT_EQ(Apply().status, 0);
}

TEST_F(Applying, ARouteHasItsSourcesIdentityAndIsAmongTheFleetsViews) {
  AddRoute();
  config_["gateway"] = {{"heartbeat_table", "'main.ops.gateways'"}};
  const Outcome applied = Apply();
  ASSERT_EQ(applied.status, 0) << applied.errors;
  const Json views = Emulator()["views"];
  EXPECT_TRUE(views.contains("main.ingest.alarms_distinct") &&
              views.contains("main.ops.gateways_gaps"));
  EXPECT_THAT(views.value("main.ops.gateways_arrived", ""), HasSubstr("main.ingest.alarms"));
  StartRelay();
  AWAIT(Post(R"([{"level":6},{"level":7}])").status == 200);
  AWAIT(Delivered("main.ingest.alarms") == 2 && Delivered("main.ops.gateways") > 0);
  const Json row = Rows("main.ingest.alarms")[1];
  EXPECT_TRUE(row.contains("run_id") && row.contains("sequence_number") &&
              row.contains("gateway_name"));
  EXPECT_EQ(row["record_index"], 1);
  EXPECT_EQ(Apply({"--fleet"}).status, 0);
}

class OlderTable : public Applying, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Each, OlderTable, ::testing::Values("json", "protobuf", "arrow"));

TEST_P(OlderTable, ARouteGoesOnFillingWithoutTheInheritedColumns) {
  Source()["record_type"] = Quote(GetParam());
  AddRoute();
  Source("telemetry.routes.alarms")["columns"] = "{ identity = false }";
  ASSERT_EQ(Apply().status, 0);
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("telemetry.alarms have no identity"));
  Source("telemetry.routes.alarms").erase("columns");
  StartRelay();
  AWAIT(Post(R"([{"level":6},{"level":7}])").status == 200);
  AWAIT(Delivered("main.ingest.alarms") == 2);
  const Outcome checked = Forebay({"check"});
  EXPECT_EQ(checked.status, 0) << checked.output;
  EXPECT_THAT(checked.output, HasSubstr("ADD COLUMN `run_id`"));
}

TEST_F(Applying, AnOlderRouteTableFillsWithNoCatalogToo) {
  AddRoute();
  Source("telemetry.routes.alarms")["columns"] = "{ identity = false }";
  ASSERT_EQ(Apply().status, 0);
  Source("telemetry.routes.alarms").erase("columns");
  Emulator("workspace", {{"catalog_status", 403}});
  StartRelay();
  AWAIT(Post(R"({"level":6})").status == 200);
  AWAIT(Delivered("main.ingest.alarms") == 1);
}

TEST_P(OlderTable, CheckNeverSaysToRunCheck) {
  ASSERT_EQ(Apply().status, 0);
  Source()["schema"] = "{ level = 'double', oil = 'int' }";
  Source()["record_type"] = Quote(GetParam());
  StartRelay();
  AWAIT(Post(R"({"oil":1})").status == 200);
  AWAIT(Forebay({"status"}).status == 1);
  EXPECT_THAT(Forebay({"check"}).output,
              AllOf(HasSubstr("relay "), Not(HasSubstr("forebay check"))));
}

TEST_F(Applying, AnEventWithAnEmptyListIsCountedAndShown) {
  Source()["records"] = "'$.readings[*]'";
  AddRoute();
  ASSERT_EQ(Apply().status, 0);
  StartRelay();
  AWAIT(Post(R"({"readings":[]})").status == 200);
  EXPECT_EQ(Post(R"({"readings":[{"level":1}]})").status, 200);
  EXPECT_EQ(Post(R"({"readings":[{"level":9}]})").status, 200);
  AWAIT(Delivered() == 1 && Delivered("main.ingest.alarms") == 1 && Pending() == 0);
  AWAIT(CountOf(Forebay({"status"}).output, " 1 empty event") == 1);
}

TEST_F(Applying, SendSendsACsvWithAHeaderAsOneEventWhetherTheRowsAreRawOrTyped) {
  const std::string file =
      folder_.Write("tanks.csv", "Tanks\r\ndevice,level\r\na,1.5\r\nb,2.5\r\n");
  Source().erase("schema");
  Source()["columns"] = "{ identity = true, record_index = true }";
  ASSERT_EQ(Apply().status, 0);
  StartRelay();
  AWAIT(CountOf(Forebay({"send", "telemetry", "--file", file}).output, "Sent 1 event") == 1);
  AWAIT(Delivered() == 1);
  Source().insert({{"format", "'text'"}, {"header", "true"}, {"schema", "{ level = 'double' }"}});
  ASSERT_EQ(Apply({"--yes"}).status, 0);
  ReloadRelay();
  EXPECT_THAT(Forebay({"send", "telemetry"}, Slurp(file)).output, HasSubstr("Sent 1 event"));
  AWAIT(Delivered() == 3);
  EXPECT_THAT(Column("level"), ElementsAre(nullptr, 1.5, 2.5));
}

}  // namespace
}  // namespace forebay::testing
