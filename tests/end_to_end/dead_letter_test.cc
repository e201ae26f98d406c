#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>
#include <set>

#include "base/descriptor.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class DeadLetters : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    Source()["schema"] = "{ n = 'int', note = 'string' }";
    Source()["columns"] = "{ identity = true }";
  }

  void Put(const Strings& bodies, int partition = 0) {
    Emulator("hubs/events", {{"partition", partition}, {"bodies", bodies}});
  }
  std::vector<Json> Letters() { return JsonLines(Forebay({"deadletter", "ls", "--json"}).output); }

  // 10,000 events over four partitions, five of which are `bad`.
  void ExpectFiveLetters(const std::string& bad) {
    Strings bodies;
    for (int n = 0; n < 10'000; ++n) bodies.push_back(fmt::format(R"({{"n":{}}})", n));
    for (const int n : {0, 2500, 2504, 7777, 9001}) bodies[n] = bad;
    Emulator("hubs/events", {{"bodies", bodies}});
    StartRelay();
    AWAIT(Total("acked") == 10'000 - 4);
    const std::vector<Json> numbers = Column("n");
    EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), 9995);
    EXPECT_EQ(Letters().size(), 5);
  }
};

TEST_F(DeadLetters, EventsThatCannotBeRowsAreSetAsideWithoutEndingTheStream) {
  UseLakebase();
  ExpectFiveLetters(R"({"n":"PRIVATE"})");
  EXPECT_EQ(Delivered(), 9995);
  EXPECT_EQ(Counter("json_streams"), 1);
  EXPECT_EQ(Letters()[0]["reason"], "column n (INT): it is not a plain number");
  AWAIT(Checkpointed() == 10'000);
  EXPECT_EQ(postgres_->Query("SELECT kind, count(*) FROM forebay.skipped_ranges s WHERE s::text "
                             "NOT LIKE '%PRIVATE%' GROUP BY kind"),
            "dead_letter|5");
}

TEST_F(DeadLetters, RowsThatOnlyZerobusRefusesAreFoundInFewStreams) {
  Emulator("zerobus", {{"refuse_containing", "PRIVATE"}});
  ExpectFiveLetters(R"({"note":"PRIVATE"})");
  EXPECT_EQ(Delivered(), 9995);
  EXPECT_LE(Counter("json_streams"), 5 * 8 + 1)
      << "some six for each, by how requests happen to fall";
}

TEST_F(DeadLetters, AFloodIsHeldAcrossRestartsAndAFixDeliversAll) {
  Source()["max_bad_in_a_row"] = "3";
  Put(Strings(10, R"({"n":3000000000})"));
  for (int start = 1; start <= 2; ++start) {
    StartRelay();
    AWAIT(CountOf(RelayOutput(), "3 bad events in a row look like a wrong mapping") == start);
    StopRelay();
    EXPECT_EQ(Letters().size(), 3);
    EXPECT_EQ(Pending(), 7);
  }
  const std::string fixed = "main.ingest.fixed";
  Source()["schema"] = "{ n = 'bigint' }";
  Source()["table"] = Quote(fixed);
  CreateTable();
  EXPECT_THAT(Forebay({"deadletter", "retry", "1:0"}).output, HasSubstr("Put 1 dead letter back"));
  StartRelay();
  EXPECT_EQ(JsonLines(Forebay({"deadletter", "retry", "--all", "--json"}).output).size(), 2);
  AWAIT(Delivered(fixed) == 10);
  EXPECT_EQ(Counter("distinct_positions", fixed), 10);
  EXPECT_THAT(Letters(), IsEmpty());
}

TEST_F(DeadLetters, TheCommandsWorkAlikeRunningOrStopped) {
  Put({"\x1B[2Jbad", "b", "c", "d", R"({"n":1})"});
  StartRelay();
  AWAIT(Letters().size() == 4);
  for (const char* id : {"1:1", "1:2"}) {
    EXPECT_THAT(Forebay({"deadletter", "show", "1:0"}).output, HasSubstr("\\x1b[2Jbad"));
    const Json shown = Json::parse(Forebay({"deadletter", "show", "1:0", "--json"}).output);
    EXPECT_EQ(shown["event"]["body"], "\x1B[2Jbad");
    EXPECT_EQ(shown["reason"],
              "the body: it is not valid JSON near line 1, column 1; check format, charset and "
              "body_compression");
    const std::size_t before = Letters().size();
    EXPECT_EQ(Forebay({"deadletter", "drop", "--yes"}).status, 2);
    EXPECT_EQ(Forebay({"deadletter", "drop", id}).errors,
              "This deletes 1 dead letter for good. Add --yes to go ahead.\n");
    EXPECT_EQ(Forebay({"deadletter", "drop", id, "1:99", "--yes"}).status, 1);
    EXPECT_EQ(Forebay({"deadletter", "drop", "--all", "--source", "other", "--yes"}).status, 0);
    EXPECT_EQ(Forebay({"deadletter", "drop", id, "--yes"}).output, "Dropped 1 dead letter.\n");
    EXPECT_EQ(Letters().size(), before - 1);
    if (relay_->running()) StopRelay();
  }
  Forebay({"deadletter", "retry", "--all"});
  StartRelay();
  AWAIT(Letters().size() == 2);  // still bad, so they are back
  EXPECT_EQ(Letters()[1]["sequence"], 3);
}

TEST_F(DeadLetters, APagerOrAPromptDoesNotKeepTheRelayFromStarting) {
  Put(Strings(5000, "bad"));
  StartRelay();
  AWAIT(Total("acked") == 5000 - 4);
  StopRelay();
  ASSERT_EQ(::mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  Process pager({{Program("forebay"), "deadletter", "ls", "-c", WriteConfig()}, folder_ / "pipe"});
  std::ifstream pipe(folder_ / "pipe");
  ASSERT_NE(pipe.get(), EOF);
  const Descriptor keyboard(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  std::array<char, 64> terminal{};
  ASSERT_EQ(
      ::unlockpt(keyboard.get()) | ::ptsname_r(keyboard.get(), terminal.data(), terminal.size()),
      0);
  Process prompt(
      {.command = {Program("forebay"), "deadletter", "drop", "--all", "-c", WriteConfig()},
       .output = folder_ / "prompt",
       .input = terminal.data()});
  AWAIT(CountOf(Slurp(folder_ / "prompt"), "for good") > 0);
  EXPECT_EQ(Forebay({"deadletter", "drop", "1:0", "--yes"}).status, 0);
  StartRelay();
  EXPECT_TRUE(pager.running() && prompt.running());
}

TEST_F(DeadLetters, TheyCountAgainstTheCapUntilDropped) {
  UseHttpSource();
  Source()["schema"] = "{ n = 'int' }";
  config_["wal"]["max_size"] = "'16MiB'";
  StartRelay();
  int seed = 0;
  AWAIT(Post(RandomBytes(500'000, ++seed)).status == 503 && Pending() == 0 &&
        Letters().size() >= 16 && Printed("its part of the log is full"));
  EXPECT_LE(FolderBytes(folder_ / "log"), 16 << 20);
  Forebay({"deadletter", "drop", "--all", "--yes"});
  AWAIT(FolderBytes(folder_ / "log") < 4 << 20 && Post(R"({"n":1})").status == 200);
}

}  // namespace
}  // namespace forebay::testing
