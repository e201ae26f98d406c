// What a release stored must open, whole. tests/fixtures/write_release.py made these fixtures.
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::UnorderedElementsAre;

class Upgrade : public Site {
 protected:
  static std::string Released(const std::string& name) {
    return InProject("tests/fixtures/release-0.1.0/" + name);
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
      for (const auto& [name, value] : released[i].items())
        EXPECT_EQ(today[i].at(name), value) << file << " line " << i + 1 << " " << name;
    }
  }

  void ExpectEverythingAsReleased() {
    ExpectOutputOfTheRelease({"wal", "ls", "--json"}, "wal-ls.jsonl");
    ExpectOutputOfTheRelease({"wal", "cat", "--json"}, "wal-cat.jsonl");
    ExpectOutputOfTheRelease({"deadletter", "show", "--all", "--json"}, "dead-letters.jsonl");
    EXPECT_EQ(Forebay({"wal", "verify"}).status, 0);
  }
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

}  // namespace
}  // namespace forebay::testing
