// What a release stored must open, whole. tests/fixtures/write_release.py made the latest fixtures.
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::UnorderedElementsAre;

class Upgrade : public Site {
 protected:
  std::string Released(const std::string& name) const {
    return InProject(fmt::format("tests/fixtures/release-{}/{}", release_, name));
  }

  void UseTheReleasedSources() {
    UseHttpSource();
    Source("line") = Source();
    AddHubSource("telemetry", "events", kTable);
    Source("jobs") = {{"type", "'queue'"},
                      {"queue_name", "'jobs'"},
                      {"connection_string", "'${QUEUE_CONNECTION_STRING}'"},
                      {"table", Quote(kTable)}};
    for (const char* name : {"telemetry", "line", "jobs"}) Source(name)["schema"] = "{ n = 'int' }";
  }

  // Today's output may have more members than the release's, but no other value.
  void ExpectOutputOfTheRelease(const Strings& command, const std::string& file) {
    const std::vector<Json> released = JsonLines(Slurp(Released(file)));
    const std::vector<Json> today = JsonLines(Forebay(command).output);
    ASSERT_EQ(today.size(), released.size()) << file;
    for (std::size_t i = 0; i < released.size(); ++i) {
      for (const auto& [name, value] : released[i].items()) {
        if (name == "resend" || name == "closed" || name == "given_up") continue;  // undocumented
        EXPECT_EQ(today[i].at(name), value) << file << " line " << i + 1 << " " << name;
      }
    }
  }

  void ExpectEverythingAsReleased() {
    ExpectOutputOfTheRelease({"wal", "ls", "--json"}, "wal-ls.jsonl");
    ExpectOutputOfTheRelease({"wal", "cat", "--json"}, "wal-cat.jsonl");
    ExpectOutputOfTheRelease({"deadletter", "show", "--all", "--json"}, "dead-letters.jsonl");
    EXPECT_EQ(Forebay({"wal", "verify"}).status, 0);
  }

  std::string release_ = "0.1.0";
};

TEST_F(Upgrade, AKilledStoreAndItsLakebaseOpenWholeAndDrain) {
  StartEmulator({"--partitions", "2"});
  fs::copy(Released("log"), folder_ / "log");
  UseTheReleasedSources();
  UseLakebase().Query(Slurp(Released("lakebase.sql")));
  ASSERT_EQ(postgres_->Query("SELECT count(*) FROM forebay.skipped_ranges"), "6");
  ExpectEverythingAsReleased();
  StartRelay();
  AWAIT(Pending() == 0);
  EXPECT_THAT(Column("n"),
              UnorderedElementsAre(20, 21, 22, 30, 31, 40, 41, 42, 43, 45, 46, 47, 48, 49, 50));
  AWAIT(postgres_->Query("SELECT sequence_number FROM forebay.checkpoints "
                         "ORDER BY source_type, partition_id") == "2\n5\n15\n1");
  EXPECT_EQ(postgres_->Query("SELECT first_sequence, last_sequence FROM forebay.skipped_ranges "
                             "WHERE kind = 'loss' AND source_type = 'http' ORDER BY 1"),
            "5|8\n9|9");
  EXPECT_EQ(JsonLines(Forebay({"deadletter", "retry", "--all", "--json"}).output).size(), 5);
  AWAIT(Pending() == 0);
  EXPECT_EQ(JsonLines(Forebay({"deadletter", "drop", "--all", "--yes", "--json"}).output).size(),
            5);
  EXPECT_EQ(Forebay({"wal", "import", Released("export.forebay")}).output,
            "Imported 0 events; 4 had been imported before, and --again takes those too.\n");
}

TEST_F(Upgrade, AnExportIsImported) {
  UseTheReleasedSources();
  EXPECT_EQ(Forebay({"wal", "import", Released("export.forebay")}).status, 0);
  StartRelay();
  AWAIT(Delivered() == 4);
  EXPECT_THAT(Column("n"), ElementsAre(40, 41, 42, 43));
}

TEST_F(Upgrade, AStoreWithBlobFilesOpensWhole) {
  fs::copy(InProject("tests/fixtures/format-1"), folder_ / "log");
  EXPECT_EQ(Forebay({"wal", "verify"}).status, 0);
  EXPECT_THAT(Losses(), ElementsAre("0: 2 to 2"));
  EXPECT_THAT(Forebay({"deadletter", "show", "--all"}).output, HasSubstr("not a number"));
  Source().insert({{"schema", "{ n = 'int' }"}, {"format", "'text'"}});
  const Keys hub = Source();
  for (const char* name : {"jobs", "line"}) {
    Source(name) = hub;
    Source(name)["consumer_group"] = Quote(name);
  }
  StartRelay();
  AWAIT(Pending() == 0);
  EXPECT_THAT(Column("n"), UnorderedElementsAre(10, 11, 13, 20, 21, 31, 32));
}

// A relay that was built on Debian 13 took in nine events over three runs, and was killed.
TEST_F(Upgrade, AStoreThatRocksDb9WroteOpensAndCanBeSalvaged) {
  UseHttpSource();
  Source()["schema"] = "{ n = 'int' }";
  fs::copy(InProject("tests/fixtures/rocksdb-9"), folder_ / "log");
  EXPECT_EQ(Forebay({"wal", "verify"}).status, 0);
  EXPECT_EQ(Pending(), 9);
  fs::resize_file(folder_ / "log/CURRENT", 3);
  StartRelay();
  AWAIT(Delivered() == 9);
  EXPECT_TRUE(Printed("log: rebuilt"));
  EXPECT_THAT(Column("n"), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8));
}

const std::string kAlarmsTable = "main.ingest.alarms";
const std::string kData = "main.ingest.data";
const std::string kBirths = "main.ingest.births";
const std::string kMeter = "main.ingest.meter";
const std::string kHeartbeats = "main.ops.heartbeats";

// The store was killed while every route was ahead of its source's own table.
class UpgradeFromRelease2 : public Upgrade {
 protected:
  void SetUp() override {
    release_ = "0.2.0";
    StartEmulator({"--partitions", "2"});
    http_port_ = FreePort();
    Source()["schema"] = "{ n = 'int' }";
    const auto http = [this](const std::string& name, Keys keys) {
      keys.insert({{"type", "'http'"},
                   {"listen", fmt::format("'127.0.0.1:{}'", http_port_)},
                   {"path", Quote("/" + name)},
                   {"table", Quote(kTable)},
                   {"schema", "{ n = 'int' }"}});
      Source(name) = keys;
    };
    http("line",
         {{"records", "'$.records[*]'"}, {"idempotency_window", "'24h'"}, {"path", "'/events'"}});
    http("lab", {{"format", "'text'"}, {"header", "true"}, {"body_compression", "'gzip'"}});
    http("meter", {{"target", "'metered'"}, {"table", Quote(kMeter)}});
    for (const auto& [source, path] : {std::pair("line", "@.type"), std::pair("lab", "$.type")}) {
      Source(fmt::format("{}.routes.alarms", source)) = {
          {"when", fmt::format("{{ '{}' = 'alarm' }}", path)},
          {"table", Quote(kAlarmsTable)},
          {"schema", "{ n = 'int' }"}};
    }
    Source("plant") = {{"type", "'mqtt'"},
                       {"broker", fmt::format("'mqtt://127.0.0.1:{}'", broker_port_)},
                       {"topics", "['spBv1.0/#']"},
                       {"table", Quote(kBirths)},
                       {"format", "'sparkplug'"}};
    Source("plant.routes.data") = {{"when", "{ 'topic.2' = 'NDATA', source_name = 'plant' }"},
                                   {"table", Quote(kData)}};
    config_["targets.metered"] = config_["databricks"];
    config_["targets.metered"]["data_budget"] = "'10KB/month'";
    config_["gateway"] = {{"name", "'gateway'"}, {"heartbeat_table", Quote(kHeartbeats)}};
    for (const char* source : {"line.alarms", "plant", "plant.data", "meter"}) CreateTable(source);
    const std::string fleet = Forebay({"sql", "--fleet"}).output;
    Sql(fleet.substr(0, fleet.find("CREATE OR REPLACE VIEW")));
  }

  void CopyTheStoreAndLakebase() {
    fs::copy(Released("log"), folder_ / "log");
    UseLakebase().Query(Slurp(Released("lakebase.sql")));
  }

  // The paused hub and the source whose budget is spent keep two events each.
  void ExpectItDrainsAndKeepsItsState() {
    StartRelay();
    AWAIT(Pending() == 4 && Printed("the data_budget of 9.8 KiB is spent"));
    EXPECT_THAT(Column("n"), UnorderedElementsAre(20, 22, 24, 30));
    EXPECT_EQ(Delivered(kBirths), 2);
    AWAIT(std::ranges::any_of(Rows(kHeartbeats),
                              [](const Json& row) { return row.at("version") == "0.2.0"; }));

    const std::string sent_before = R"({"records": [{"n": 20}, {"n": 21, "type": "alarm"}]})";
    EXPECT_EQ(Post(sent_before, {{"idempotency-key", "shift-7"}}).status, 200);
    EXPECT_EQ(Forebay({"deadletter", "retry", "--all"}).status, 0);
    AWAIT(Pending() == 4);
    EXPECT_EQ(JsonLines(Forebay({"deadletter", "ls", "--json"}).output).at(0)["missing_records"],
              Json::array({1}));
    EXPECT_EQ(Delivered(), 4);
    EXPECT_EQ(Delivered(kAlarmsTable) + Delivered(kData) + Delivered(kMeter), 0);
  }

  const int broker_port_ = FreePort();
};

TEST_F(UpgradeFromRelease2, AKilledStoreOpensWholeAndRepeatsNoRoutesRows) {
  CopyTheStoreAndLakebase();
  ExpectEverythingAsReleased();
  ExpectItDrainsAndKeepsItsState();
  AWAIT(postgres_->Query(
            "SELECT sequence_number FROM forebay.checkpoints WHERE entity_name = 'line'") == "3");
  EXPECT_THAT(Losses(), IsEmpty());

  // Only the stored subscription shows that this broker should have had a session.
  const Process broker(
      {{"/usr/sbin/mosquitto", "-c",
        folder_.Write("mosquitto.conf",
                      fmt::format("listener {} 127.0.0.1\nallow_anonymous true\n", broker_port_))},
       folder_ / "broker.log"});
  AWAIT(!Losses().empty());
}

TEST_F(UpgradeFromRelease2, SoDoesOneThatHasToBeSalvagedFirst) {
  CopyTheStoreAndLakebase();
  fs::resize_file(folder_ / "log/CURRENT", 3);
  ExpectItDrainsAndKeepsItsState();
  EXPECT_TRUE(Printed("log: rebuilt"));
}

TEST_F(UpgradeFromRelease2, AnExportIsImported) {
  EXPECT_EQ(Forebay({"wal", "import", Released("export.forebay")}).status, 0);
  StartRelay();
  AWAIT(Delivered() == 2 && Delivered(kAlarmsTable) == 2);
  EXPECT_THAT(Column("n"), ElementsAre(20, 22));
}

}  // namespace
}  // namespace forebay::testing
