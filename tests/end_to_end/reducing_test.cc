#include <random>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

const std::string kDetail = "main.ingest.detail";

class Reducing : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    UseHttpSource();
    config_["wal"]["keep_delivered"] = "'1h'";
    Source()["schema"] = "{ device = 'string', at = 'timestamp', level = 'double' }";
    Source()["columns"] = "{ identity = true, record_index = true }";
    Source()["epoch_unit"] = "'s'";
  }
  void UseOnChange() {
    Source()["on_change"] = "{ key = 'device', values = 'level', deadband = 0.5 }";
  }
  void UseWindow() {
    Source()["window"] =
        "{ every = '2s', grace = '1s', time = 'at', key = 'device', values = 'level' }";
  }

  // In one event. The readings are a second apart, from `second` on.
  void Send(int second, const std::vector<Json>& levels, const std::string& device = "a") {
    std::string body;
    for (const Json& level : levels)
      body += Json{{"device", device}, {"at", 1'770'000'000 + second++}, {"level", level}}.dump();
    AWAIT(Post(body).status == 200);
  }
  Json Report() { return Json::parse(Forebay({"status", "--json"}).output)["sources"][0]; }
  std::vector<Json> Previewed(const std::string& column,
                              Strings command = {"wal", "cat", "--row"}) {
    std::vector<Json> values;
    for (const Json& row : JsonLines(Forebay(std::move(command)).output))
      values.push_back(row.at(column));
    return values;
  }
};

TEST_F(Reducing, OnChangeRemembersWhatItSentAcrossAKillAndAReload) {
  UseOnChange();
  Source()["record_type"] = "'arrow'";
  StartRelay();
  Send(0, {1.0, 1.4, 1.5, 1.6});
  AWAIT(Delivered() == 2 && Pending() == 0);
  EXPECT_EQ(Report()["left_out_records"], 2);
  AWAIT(CountOf(Forebay({"status"}).output, "kept     back to 20") == 1);
  KillRelay();
  StartRelay();
  Send(4, {1.7});
  Source()["priority"] = "6";
  ReloadRelay();
  Send(5, {1.2, nullptr, nullptr, 1.2});
  AWAIT(Delivered() == 4 && Pending() == 0);
  EXPECT_THAT(Column("level"), ElementsAre(1.0, 1.6, nullptr, 1.2));
  EXPECT_EQ(Previewed("record_index"), Column("record_index"));
  EXPECT_EQ(Previewed("record_index", {"wal", "cat", "--row", "--in-full"}).size(), 9);
  EXPECT_THAT(Forebay({"check"}).output,
              HasSubstr("a row when level changes, and at least every 15m"));
}

TEST_F(Reducing, AReplayInFullSendsEveryReadingToItsOwnTableOrAnother) {
  UseOnChange();
  StartRelay();
  Send(0, {1.0, 1.0, "bad", 1.0});
  AWAIT(Delivered() == 1 && Pending() == 0);
  Sql(Forebay({"sql", "telemetry", "--table", kDetail}).output);
  EXPECT_EQ(
      Forebay({"wal", "replay", "telemetry", "--in-full", "--table", kDetail, "--yes"}).status, 0);
  AWAIT(Delivered(kDetail) == 3 && Pending() == 0);
  EXPECT_EQ(Delivered(), 1);

  EXPECT_EQ(Forebay({"wal", "replay", "telemetry", "--since", "1h", "--in-full", "--yes"}).status,
            0);
  AWAIT(Pending() == 0);
  EXPECT_THAT(Column("record_index"), ElementsAre(0, 0, 1, 3));
  EXPECT_EQ(Report()["dead_letters"], 1);
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr("a replay leaves out bad records"));
}

TEST_F(Reducing, AReplayToAMissingTableHoldsNothingElseAndCanBeCancelled) {
  UseOnChange();
  StartRelay();
  Send(0, {1.0});
  Forebay({"wal", "replay", "telemetry", "--in-full", "--table", kDetail, "--yes"});
  AWAIT(CountOf(Report().value("state", "") + Report()["cause"].dump(), kDetail) > 0);
  Send(1, {2.0});
  AWAIT(Delivered() == 2);
  EXPECT_THAT(Forebay({"wal", "replay", "--cancel"}).output, HasSubstr("1 event"));
  AWAIT(Report()["state"] == "ok" && Pending() == 0);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(Reducing, AQuietWindowClosesAndALateSampleGivesAFurtherRow) {
  UseWindow();
  for (const char* type : {"'json'", "'protobuf'", "'arrow'"}) {
    SCOPED_TRACE(type);
    Source()["record_type"] = type;
    StartRelay();
    const std::int64_t before = Delivered();
    Send(0, {4.0, 1.0, nullptr});
    AWAIT(Delivered() == before + 2 && Pending() == 0);
    Send(1, {7.5});
    AWAIT(Delivered() == before + 3 && Pending() == 0);
    const Json whole = Rows().at(before);
    EXPECT_EQ(Json({whole["samples"], whole["level_min"], whole["level_max"], whole["level_mean"],
                    whole["level_last"], whole["level_count"], whole["last_record_index"]}),
              Json({2, 1.0, 4.0, 2.5, 1.0, 2, 1}));
    EXPECT_EQ(Rows().at(before + 1)["level_count"], 0);
    EXPECT_EQ(Rows().at(before + 2)["window_start"], whole["window_start"]);
    StopRelay();
  }
  EXPECT_THAT(Previewed("samples", {"wal", "cat", "--row", "--limit", "1"}), ElementsAre(2, 1));
}

TEST_F(Reducing, AQuietSourceGetsPastARefusedWindow) {
  Source()["window"] = "{ every = '1s', grace = '0s', time = 'at', key = [], values = 'device' }";
  Emulator("zerobus", {{"refuse_containing", "POISON"}});
  StartRelay();
  AWAIT(Post(R"({"device":"a","at":1770000000} {"device":"POISON","at":1770000000.9}
                {"device":"b","at":1770000000.5})")
            .status == 200);
  AWAIT(Pending() == 0 && Report()["dead_letters"] == 1);
  EXPECT_THAT(Column("device_last"), UnorderedElementsAre("a", "b"));
}

TEST_F(Reducing, AWindowThatWouldFillTheLogClosesEarlyAndAFullLogCanBeReplayed) {
  config_["wal"]["max_size"] = "'16MiB'";
  config_["wal"]["when_full"] = "'drop_oldest'";
  config_["databricks"]["max_batch_delay_ms"] = "600000";
  Source()["window"] = "{ every = '7d', time = 'at', key = 'device', values = 'level' }";
  StartRelay();
  std::mt19937_64 random(1);
  const auto samples = [this] {
    std::int64_t sum = 0;
    for (const Json& count : Column("samples")) sum += count.get<std::int64_t>();
    return sum;
  };
  for (int event = 0; event < 200; ++event) {
    std::string noise;
    while (noise.size() < 200'000) noise += fmt::format("{:x}", random());
    AWAIT(Post(Json{{"device", "a"}, {"at", 1'770'000'000}, {"noise", noise}}.dump()).status ==
          200);
    // The log holds about 140 of them.
    AWAIT(event - samples() < 100);
  }
  EXPECT_THAT(Losses(), IsEmpty());

  Sql(Forebay({"sql", "telemetry", "--table", kDetail}).output);
  const Outcome replayed = Forebay(
      {"wal", "replay", "telemetry", "--from", "160", "--in-full", "--table", kDetail, "--yes"});
  EXPECT_EQ(replayed.status, 0) << replayed.errors;
  AWAIT(Delivered(kDetail) == 40);
}

TEST_F(Reducing, ARouteTakesTheSamplesColumnsFromItsSource) {
  Source("telemetry.routes.minutes") = {
      {"table", Quote(kDetail)},
      {"window", "{ every = '1s', grace = '0s', key = [], values = ['level', 'device'] }"}};
  StartRelay();
  Send(0, {1.0, 3.0});
  AWAIT(Delivered(kDetail) == 1);
  EXPECT_EQ(Rows(kDetail).at(0)["level_mean"], 2.0);
  EXPECT_EQ(Rows(kDetail).at(0)["device_last"], "a");
}

TEST_F(Reducing, PastMaxSeriesRowsGoUnreducedAndTheStatusSaysSo) {
  Source()["on_change"] = "{ key = 'device', values = 'level', max_series = 1 }";
  StartRelay();
  Send(0, {1.0, 1.0}, "a");
  Send(0, {1.0, 1.0}, "b");
  AWAIT(Pending() == 0);
  EXPECT_THAT(Column("device"), ElementsAre("a", "b", "b"));
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr("more series than max_series"));
}

TEST_F(Reducing, InitFitsTheConfigToAnAllowance) {
  const std::string sample = folder_.Write(
      "sample.jsonl", R"({"tag":"flow","state":"run","value":1.5,"time":"2026-01-01T00:00:00Z"})");
  const auto init = [&](const std::string& name, const Strings& flags) {
    Strings command = {Program("forebay"),
                       "init",
                       "-c",
                       folder_ / (name + "/forebay.toml"),
                       "--yes",
                       "--type",
                       "http",
                       "--sample",
                       sample,
                       "--workspace-url",
                       settings_["DATABRICKS_WORKSPACE_URL"],
                       "--zerobus-endpoint",
                       settings_["ZEROBUS_ENDPOINT"]};
    command.insert(command.end(), flags.begin(), flags.end());
    const Outcome made = RunToEnd(command);
    return made.status == 0 ? Slurp(folder_ / (name + "/forebay.toml")) : made.errors;
  };
  const std::string small = init("small", {"--allowance", "50 MB"});
  EXPECT_THAT(
      small,
      HasSubstr(
          R"(on_change = { key = ["sender", "tag"], values = ["state", "value"], time = "time", )"));
  EXPECT_THAT(small, HasSubstr("\nkeep_delivered = \"30d\""));
  EXPECT_THAT(small, HasSubstr("\ndata_budget = \"43MB/month\""));
  EXPECT_THAT(init("whole", {"--allowance", "50MB", "--reduce", "no"}),
              Not(HasSubstr("on_change")));
  EXPECT_THAT(init("large", {"--allowance", "8GB/month"}), Not(HasSubstr("on_change")));
  EXPECT_THAT(init("daily", {"--allowance", "2MB/day"}),
              HasSubstr("\nmax_batch_delay_ms = 590000"));
  for (const char* unclear : {"50", "50Mb", "5MB/week"})
    EXPECT_THAT(init("unclear", {"--allowance", unclear}), HasSubstr("Nothing was written"))
        << unclear;
}

}  // namespace
}  // namespace forebay::testing
