// Operating a running relay: pauses, reloads, backfills, heartbeats and support bundles.
#include "base/text.h"
#include "base/time_text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Operating : public Site {
 protected:
  Json Report() { return Json::parse(Forebay({"status", "--json"}).output); }
  // A time that is after every event so far, and before every later one.
  static std::string TimeBetweenEvents() {
    const std::int64_t at_us = SystemClock().WallMicros() + 5000;
    EXPECT_TRUE(Eventually([=] { return SystemClock().WallMicros() > at_us + 5000; }));
    return FormatMicros(at_us);
  }
};

TEST_F(Operating, APauseShowsInTheStatusAndOutlivesAKill) {
  UseHttpSource();
  StartRelay();
  Post("1");
  AWAIT(Delivered() == 1 && Pending() == 0);
  EXPECT_EQ(Forebay({"pause"}).status, 0);
  EXPECT_EQ(Forebay({"pause", "nobody"}).status, 2);
  EXPECT_EQ(Post("2").status, 200);
  KillRelay();
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr("`forebay resume telemetry` ends the pause"));
  StartRelay();
  EXPECT_EQ(Forebay({"pause", "TELEMETRY", "--intake"}).status, 0);
  EXPECT_EQ(Post("3").status, 503);
  EXPECT_EQ(Report()["sources"][0]["state"], "paused");
  EXPECT_EQ(Pending(), 1);
  EXPECT_THAT(Forebay({"resume"}).errors, HasSubstr("Intake of telemetry is still paused"));
  AWAIT(Delivered() == 2);
  Forebay({"resume", "--intake"});
  EXPECT_EQ(Post("3").status, 200);
}

TEST_F(Operating, RenamingADrainedSourceAgainAndAgainLeavesNothingBehind) {
  const auto entries = [](const std::string& folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  UseHttpSource();
  Source()["idempotency_window"] = "'1h'";
  const net::Headers key = {{"idempotency-key", "k"}};
  StartRelay();
  const std::string descriptors = fmt::format("/proc/{}/fd", relay_->pid());
  AWAIT(Post("first", key).status == 200);
  AWAIT(Delivered() == 1);
  const auto descriptors_at_first = entries(descriptors);
  const auto files_at_first = entries(folder_ / "log");

  constexpr int kRenames = 40;
  std::string name = "telemetry";
  const auto rename_to = [&](const std::string& next) {
    const Keys keys = config_.extract("sources." + std::exchange(name, next)).mapped();
    Source(next) = keys;
    ReloadRelay();
  };
  for (int i = 1; i <= kRenames; ++i) {
    const std::string next = fmt::format("name{}", i);
    rename_to(next);
    AWAIT(Post(next, key).status == 200);
    AWAIT(Delivered() == 1 + i);
  }
  AWAIT(entries(descriptors) < descriptors_at_first + 10 &&
        entries(folder_ / "log") < files_at_first + 15 && Lanes().size() < 12);

  // A source that comes back soon still knows its keys. One that was forgotten starts afresh.
  rename_to(fmt::format("name{}", kRenames - 1));
  AWAIT(Post(name, key).status == 200);
  rename_to("telemetry");
  AWAIT(Post("first", key).status == 200);
  AWAIT(Pending() == 0);
  EXPECT_EQ(Delivered(), 2 + kRenames);
}

TEST_F(Operating, AReloadAddsChangesAndRemovesSourcesAndTouchesNoOther) {
  UseLakebase();
  const Keys hub = Source();
  UseHttpSource();
  const Keys http = std::exchange(Source(), hub);
  StartRelay();
  Produce(40);
  ExpectAllDelivered();

  const std::string posts = "main.ingest.posts";
  Source("posts") = http;
  Source("posts")["table"] = Quote(posts);
  CreateTable("posts");
  ReloadRelay();
  EXPECT_EQ(Post(R"({"type": "reading"})").status, 200);
  AWAIT(Delivered(posts) == 1);

  Source("posts.routes.alarms") = {{"table", "'main.ingest.alarms'"},
                                   {"when", "{ '$.type' = 'alarm' }"},
                                   {"schema", "{ type = 'string' }"}};
  CreateTable("posts");
  config_["wal"]["max_size"] = "'1GiB'";
  ReloadRelay();
  Post(R"({"type": "alarm"})");
  AWAIT(Delivered("main.ingest.alarms") == 1);
  EXPECT_EQ(Report()["needs_restart"], Json({"wal.max_size"}));

  Source()["on_gap"] = "'sometimes'";
  ReloadRelay();
  Source().erase("on_gap");
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr("Warning: the last reload failed"));
  config_.erase("sources.posts");
  config_.erase("sources.posts.routes.alarms");
  config_["wal"].erase("max_size");
  ReloadRelay();
  EXPECT_EQ(Post("gone").status, 0);
  AWAIT(Report()["verdict"] == "ok");
  EXPECT_EQ(Delivered(posts), 1);
  EXPECT_EQ(Counter("json_streams"), 1);
  EXPECT_EQ(Emulator()["eventhubs"]["connections"], 1);
}

TEST_F(Operating, ChangingASourceUnderLoadLosesAndRepeatsNothing) {
  UseLakebase();
  StartRelay();
  for (int round = 0; round < 3; ++round) {
    Produce(4000);
    AWAIT(Delivered() > produced_ - 4000);
    Source()["streams"] = std::to_string(round + 2);
    ReloadRelay();
  }
  ExpectAllDelivered();
  AWAIT(Checkpointed() == produced_);
}

TEST_F(Operating, ASourceThatIsPutBackDeliversItsStrandedBacklog) {
  const Keys hub = Source();
  UseHttpSource();
  Source("hub") = hub;
  StartRelay();
  Emulator("zerobus", {{"outage", true}});
  Post("1");
  const Keys http = config_.extract("sources.telemetry").mapped();
  ReloadRelay();
  EXPECT_THAT(Report()["attention"].dump(), HasSubstr("stranded"));
  Source() = http;
  ReloadRelay();
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Delivered() == 1 && Report()["verdict"] == "ok");
}

TEST_F(Operating, MovingASourceToAnotherTargetLeavesTheOthersTheirCredentials) {
  config_["targets.other"] = config_["databricks"];
  config_["targets.other"]["client_secret"] = "'wrong'";
  Source("the-moved") = Source();
  Source("the-moved")["consumer_group"] = "'second'";
  StartRelay();
  Source("the-moved")["target"] = "'other'";
  ReloadRelay();
  Emulator("workspace", {{"revoke_tokens", true}});
  Emulator("zerobus", {{"rotate", true}});
  const std::int64_t streams = Counter("json_streams");
  AWAIT(
      (Produce(1), Emulator("zerobus", {{"rotate", true}}), Counter("json_streams") > streams + 2));
}

TEST_F(Operating, ASourceThatAReloadCannotStartIsBlockedUntilItCan) {
  StartRelay();
  const Keys hub = Source();
  UseHttpSource();
  Source("posts") = std::exchange(Source(), hub);
  std::optional<Process> squatter(
      Launch{{"python3", InProject("scripts/bad_link.py"), std::to_string(http_port_), "1"},
             folder_ / "squatter"});
  AWAIT(Slurp(folder_ / "squatter").starts_with("ready"));
  ReloadRelay();
  EXPECT_THAT(Report()["attention"].dump(), HasSubstr("source posts: it cannot start"));
  squatter.reset();
  AWAIT(Post("1").status == 200);
}

TEST_F(Operating, ABackfillStartsAtATimeAndExitsOnceItIsCheckpointed) {
  UseLakebase();
  Produce(40);
  const std::string first = TimeBetweenEvents();
  Produce(80);
  Source()["start_time"] = TimeBetweenEvents();
  Produce(2000);
  CreateTable();
  Emulator("zerobus", {{"ack_delay_ms", 300}});
  config_["databricks"]["max_batch_delay_ms"] = "3600000";
  Produce(4);
  const Outcome ran = Forebay({"run", "--until-caught-up"});
  EXPECT_EQ(ran.status, 0) << ran.errors;
  EXPECT_EQ(Delivered(), 2004);
  EXPECT_EQ(Checkpointed(), 2124);
  config_["databricks"].erase("max_batch_delay_ms");

  EXPECT_EQ(Forebay({"partition", "reset", "telemetry", "--all", "--to", "2026-03-18 12:00", "-y"})
                .status,
            2);
  StartRelay();
  AWAIT(std::ranges::none_of(Lanes(),
                             [](const Json& lane) { return lane.at("state") == "handed_over"; }));
  const Outcome reset = Forebay({"partition", "reset", "telemetry", "--all", "--to", first, "-y"});
  EXPECT_THAT(reset.output, HasSubstr("Partition 3 will be read from sequence 10."))
      << reset.errors;
  AWAIT(Counter("distinct_positions") == 2084);
}

TEST_F(Operating, ABackfillThatIsStoppedEarlyFails) {
  Produce(40);
  Emulator("zerobus", {{"outage", true}});
  StartRelay({"--until-caught-up"});
  AWAIT(Pending() == 40);
  EXPECT_EQ(relay_->Stop(), 1);
}

TEST_F(Operating, HeartbeatsArriveWhileTheDataTableIsBlockedAndJoinWithItsRows) {
  const std::string beats = "main.ops.gateways";
  const Postgres& lakebase = UseLakebase();
  UseHttpSource();
  config_["gateway"] = {
      {"name", R"("hall 7's")"}, {"heartbeat_table", Quote(beats)}, {"heartbeat_seconds", "1"}};
  Source()["columns"] = "{ gateway_name = true }";
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("forebay sql --fleet"));
  const std::string sql = Forebay({"sql", "--fleet"}).output;
  Sql(sql.substr(0, sql.find("-- Each source")));
  StartRelay();
  Post("PRIVATE");
  AWAIT(Delivered() == 1 && Checkpointed() != -1);
  EXPECT_THAT(Column("gateway_name"), ElementsAre("hall 7's"));
  Emulator("zerobus", {{"only_table", kTable}, {"refuse_status", 7}, {"rotate", true}});
  AWAIT((Post("PRIVATE"), Delivered(beats) > 0 && Rows(beats).back()["state"] == "blocked"));
  EXPECT_EQ(lakebase.Query("SELECT store_id FROM forebay.logs WHERE gateway_name = 'hall 7''s'"),
            Rows(beats).back().value("log_id", ""));
  StopRelay();
  EXPECT_EQ(Rows(beats).back()["state"], "stopped");
  printed_ += Slurp(folder_ / (beats + ".jsonl"));
}

TEST_F(Operating, ASupportBundleHasNoSecretAndNoEventContent) {
  UseLakebase();
  UseHttpSource();
  Source().insert({{"token", "'a-long-enough-SECRET-token'  # SECRET"},
                   {"schema", "{ type = 'int' }"},
                   {"drop_when", "{ type = 'PRIVATE', '$.pin' = 987654321 }"}});
  StartRelay();
  EXPECT_EQ(
      Post(R"({"type": "PRIVATE too"})", {{"authorization", "Bearer a-long-enough-SECRET-token"}})
          .status,
      200);
  AWAIT(Report()["sources"][0]["dead_letters"] == 1);
  ASSERT_EQ(Forebay({"support-bundle", folder_ / "bundle.json"}).status, 0);
  const std::string text = Slurp(folder_ / "bundle.json");
  printed_ += ReplaceAll(text, "DATABRICKS_CLIENT_SECRET", "");
  for (const char* part :
       {"sources.telemetry.token = (removed)", "${DATABRICKS_CLIENT_SECRET}", "main.ingest.events",
        "librocksdb", "the log is in", "opened and closed", "dead_letters"})
    EXPECT_THAT(text, HasSubstr(part));
  EXPECT_THAT(text, Not(HasSubstr("987654321")));
  EXPECT_EQ(Forebay({"support-bundle", folder_ / "bundle.json"}).status, 1);
}

TEST_F(Operating, AnExportIsListedAndDroppedEventsAreNotShownAsAcknowledged) {
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Produce(30, 2);
  AWAIT(Pending() == 30);
  Forebay({"wal", "export", folder_ / "export"});
  const Json listed =
      Json::parse(Forebay({"wal", "import", folder_ / "export", "--list", "--json"}).output);
  EXPECT_EQ(Json({listed["partition"], listed["first"], listed["last"], listed["events"]}),
            Json({"2", 0, 29, 30}));
  Forebay({"wal", "drop", "telemetry", "2", "--to", "9", "--yes"});
  EXPECT_THAT(Forebay({"wal", "ls"}).output, HasSubstr("9 (10 not delivered)"));
  EXPECT_EQ(Pending(), 20);
}

TEST_F(Operating, AMistypedCommandOrFlagGetsASuggestion) {
  EXPECT_THAT(Forebay({"stauts"}).errors, HasSubstr("did you mean status?"));
  EXPECT_THAT(Forebay({"wal", "exprot", "x"}).errors, HasSubstr("did you mean export?"));
  EXPECT_THAT(Forebay({"run", "--until-caugt-up"}).errors,
              HasSubstr("did you mean --until-caught-up?"));
}

}  // namespace
}  // namespace forebay::testing
