#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

// An HTTP source that has no link to Zerobus, unless a test gives it one.
class Wal : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    UseHttpSource();
    SetLink(false);
  }
  void SetLink(bool up) { Emulator("zerobus", {{"outage", !up}}); }

  // One block, whose events are PREFIX0, PREFIX1 and so on through the test.
  void PostBlock(int count, const std::string& prefix = "e") {
    std::string lines;
    for (int i = 0; i < count; ++i) lines += fmt::format("{}{}\n", prefix, posted_++);
    ASSERT_EQ(Post(lines, {{"content-type", "application/x-ndjson"}}).status, 200);
  }

  std::vector<Json> Run(Strings arguments) {
    arguments.insert(arguments.begin(), "wal");
    arguments.emplace_back("--json");
    const Outcome outcome = Forebay(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return JsonLines(outcome.output);
  }
  std::string Sequences(const Strings& arguments) {
    Strings numbers;
    for (const Json& line : Run(arguments)) numbers.push_back(line["sequence"].dump());
    return Join(numbers, " ");
  }
  void MoveTo(const std::string& log) {
    if (relay_ && relay_->running()) StopRelay();
    config_["wal"]["path"] = Quote(log);
  }
  std::string Listing() const {
    return RunToEnd({"ls", "-l", "--full-time", folder_ / "log"}).output;
  }

  const std::string stick_ = folder_ / "stick";
  int posted_ = 0;
};

TEST_F(Wal, CatChoosesBySequenceAndTimeAndChangesNothing) {
  StartRelay();
  PostBlock(3);
  const std::int64_t between = SystemClock().WallMicros() + 2000;
  AWAIT(SystemClock().WallMicros() > between + 2000);
  PostBlock(3);
  const std::vector<Json> running = Run({"cat"});
  KillRelay();
  std::filesystem::remove(folder_ / ".env");
  const std::string before = Listing();
  EXPECT_EQ(Run({"cat"}), running);
  EXPECT_EQ(running.at(4)["event"]["body"], "e4");
  EXPECT_EQ(Sequences({"cat", "TELEMETRY", "0", "--from", "2", "--to", "04"}), "2 3 4");
  EXPECT_EQ(Sequences({"cat", "--from", "1", "--limit", "2"}), "1 2");
  EXPECT_EQ(Sequences({"cat", "--since", FormatMicros(between)}), "3 4 5");
  EXPECT_EQ(Sequences({"cat", "--until", running[0]["received_at"]}), "0 1 2");
  EXPECT_EQ(Sequences({"cat", "--since", "1 hour ago"}), "0 1 2 3 4 5");
  EXPECT_EQ(Sequences({"tail", "-n", "4"}), "2 3 4 5");
  EXPECT_THAT(Forebay({"wal", "cat", "--since", "2026-01-02 03:04"}).errors,
              HasSubstr("no time zone"));
  EXPECT_EQ(Forebay({"wal", "cat", "nobody"}).status, 2);
  EXPECT_EQ(Forebay({"wal", "cat", "telemetry", "9"}).status, 2);
  EXPECT_THAT(Forebay({"wal", "tail", "-5"}).errors, HasSubstr("-n 5"));
  EXPECT_EQ(Run({"ls", "Telemetry", "0"}).at(0)["pending_events"], 6);
  EXPECT_EQ(Forebay({"wal", "ls", "nobody"}).status, 2);
  EXPECT_EQ(Forebay({"status"}).status, 1);
  Run({"export", stick_});
  EXPECT_EQ(Listing(), before);
}

TEST_F(Wal, CatShowsRowsAndBadEventsAndCannotDriveTheTerminal) {
  Source()["schema"] = "{ n = 'int', s = 'string' }";
  StartRelay();
  Post("{\"n\":\"7\",\"s\":\"\\u001b]0;x\\u0007\xC2\x9B\x7F\xE2\x80\xAE\xE2\x80\xAC\"}");
  Post("\x1B[2J\r\n\xFF");
  const std::vector<Json> rows = Run({"cat", "--row"});
  EXPECT_EQ(rows.at(0)["n"], 7);
  EXPECT_EQ(rows.at(1)["bad_event"],
            "the body is not UTF-8; set charset, or body_compression if it is zipped");
  for (const char* flag : {"--pending", "--json", "--row"}) {
    const std::string shown = Forebay({"wal", "cat", flag}).output;
    EXPECT_EQ(CountOf(shown, "\n"), 2);
    EXPECT_TRUE(
        std::ranges::all_of(shown, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  }
}

TEST_F(Wal, TailFollowsAcrossARestartAndEndsWithItsPipe) {
  StartRelay();
  PostBlock(2);
  Process tail({{"bash", "-c",
                 R"(set -o pipefail; "$0" wal tail -f -n 1 -c "$1" | head -n 3 | cut -d' ' -f6)",
                 Program("forebay"), folder_ / "forebay.toml"},
                folder_ / "tail"});
  Process witness(
      {{Program("forebay"), "wal", "tail", "-f", "--from", "1", "-c", folder_ / "forebay.toml"},
       folder_ / "all"});
  AWAIT(CountOf(Slurp(folder_ / "all"), "\n") == 1);
  KillRelay();
  StartRelay();
  AWAIT((PostBlock(1), !tail.running()));
  EXPECT_EQ(tail.Wait(), 0);
  EXPECT_EQ(CountOf(Slurp(folder_ / "tail"), "\n"), 3);
  AWAIT(CountOf(Slurp(folder_ / "all"), " pending e") == posted_ - 1);
}

TEST_F(Wal, APagerThatNobodyReadsDoesNotKeepTheRelayFromStarting) {
  StartRelay();
  PostBlock(5000);
  StopRelay();
  ASSERT_EQ(::mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  Process cat({{Program("forebay"), "wal", "cat", "--wal", folder_ / "log"}, folder_ / "pipe"});
  std::ifstream pipe(folder_ / "pipe");
  ASSERT_EQ(pipe.get(), 't');
  StartRelay();
  EXPECT_TRUE(cat.running());
}

TEST_F(Wal, ABacklogIsCarriedToAnotherBoxOnceWithItsIdentity) {
  StartRelay();
  PostBlock(10);
  const Json original = Run({"cat", "--row"});
  EXPECT_EQ(Run({"export", stick_}).at(0)["events"], 10);
  EXPECT_THAT(Forebay({"wal", "export", stick_}).errors, HasSubstr("exists"));
  PostBlock(5);
  Run({"export", stick_ + "2", "--from", "4"});
  const Outcome unasked = Forebay({"wal", "drop", "--exported", stick_});
  EXPECT_EQ(unasked.status, 2);
  EXPECT_THAT(unasked.errors, HasSubstr("partition 0: sequence 0 to 9\n"));
  EXPECT_THAT(Run({"drop", "--exported", stick_ + "2", "--yes"}), IsEmpty());
  Run({"drop", "--exported", stick_, "--yes"});
  EXPECT_THAT(Losses(), ElementsAre("0: 0 to 9"));
  EXPECT_EQ(Pending(), 5);

  MoveTo("office");
  Source("other") = config_.extract("sources.telemetry").mapped();
  SetLink(true);
  EXPECT_EQ(Forebay({"wal", "import", stick_}).status, 2);
  EXPECT_EQ(Run({"import", stick_, "--as", "other"}).at(0)["events"], 10);
  StartRelay();
  AWAIT(Delivered() == 10 && Pending() == 0);
  EXPECT_EQ(Forebay({"wal", "export", stick_ + "3"}).status, 1);
  EXPECT_EQ(Json(Rows()), original);
  EXPECT_EQ(Run({"import", stick_, "--as", "other"}).at(0)["events"], 0);
  EXPECT_EQ(Run({"import", stick_ + "2", "--as", "other"}).at(0)["events"], 5);
  AWAIT(Delivered() == 15 && Pending() == 0);
  EXPECT_EQ(Column("body").back(), "e14");
  EXPECT_EQ(Run({"import", stick_, "--as", "other", "--again"}).at(0)["events"], 10);
}

TEST_F(Wal, ADamagedExportIsRefusedBeforeAnythingChanges) {
  StartRelay();
  for (int i = 0; i < 3; ++i) PostBlock(10);
  Run({"export", stick_});
  std::string bytes = Slurp(stick_);
  bytes[bytes.size() - 60] ^= 1;
  folder_.Write("stick", bytes);
  EXPECT_THAT(Forebay({"wal", "drop", "--exported", stick_, "--yes"}).errors,
              HasSubstr("is damaged"));
  EXPECT_EQ(Pending(), 30);
  MoveTo("office");
  const Outcome refused = Forebay({"wal", "import", stick_});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("nothing was imported"));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "office"));
}

TEST_F(Wal, ClonesOfADiskAreNotTakenForEachOther) {
  StartRelay();
  PostBlock(1);
  StopRelay();
  ASSERT_EQ(RunToEnd({"cp", "-a", folder_ / "log", folder_ / "clone"}).status, 0);
  for (const std::string log : {"log", "clone"}) {
    MoveTo(log);
    StartRelay();
    PostBlock(4, log);
    Run({"export", stick_ + log});
  }
  EXPECT_THAT(Forebay({"wal", "drop", "--exported", stick_ + "log", "--yes"}).errors,
              HasSubstr("has other events"));
  EXPECT_EQ(Pending(), 5);
  MoveTo("office");
  Run({"import", stick_ + "log"});
  EXPECT_THAT(Run({"drop", "--exported", stick_ + "log", "--yes"}), IsEmpty());
  EXPECT_EQ(Run({"import", stick_ + "clone"}).at(0)["events"], 5);
}

TEST_F(Wal, AnImportLargerThanTheLogGoesOnWhereItStopped) {
  StartRelay();
  for (int i = 0; i < 100; ++i) ASSERT_EQ(Post(RandomBytes(200'000, i)).status, 200);
  EXPECT_EQ(Run({"export", stick_ + "part", "--max-size", "1MB"}).at(0)["events"], 4);
  Run({"export", stick_});
  MoveTo("office");
  config_["wal"].insert({{"max_size", "'16MiB'"}, {"when_full", "'drop_oldest'"}});
  Source("other") = Source();
  Source("other")["listen"] = fmt::format("'127.0.0.1:{}'", FreePort());
  EXPECT_THAT(Forebay({"wal", "import", stick_}).errors, HasSubstr("the log is full, after"));
  StartRelay();
  AWAIT(Printed("zerobus for telemetry: waiting"));
  SetLink(true);
  AWAIT(Forebay({"wal", "import", stick_}).status == 0 && Pending() == 0);
  EXPECT_EQ(Delivered(), 100);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(Wal, DropFreesAStrandedBacklogAndOneThatIsInFlight) {
  Emulator("zerobus", {{"outage", false}, {"silence", true}});
  StartRelay();
  PostBlock(10);
  AWAIT(Counter("rows_received") == 10);
  EXPECT_EQ(Forebay({"wal", "drop", "--yes"}).status, 2);
  EXPECT_THAT(Run({"drop", "--stranded", "--yes"}), IsEmpty());
  Run({"drop", "telemetry", "--to", "3", "--yes"});
  Emulator("zerobus", {{"silence", false}});
  AWAIT(Pending() == 0);
  EXPECT_EQ(Json(Column("sequence_number")), Json({4, 5, 6, 7, 8, 9}));

  SetLink(false);
  PostBlock(2);
  StopRelay();
  Source("other") = config_.extract("sources.telemetry").mapped();
  StartRelay();
  AWAIT(Forebay({"status"}).status == 1);
  Run({"drop", "--stranded", "--yes"});
  EXPECT_THAT(Losses(), ElementsAre("0: 0 to 3", "0: 10 to 11"));
  AWAIT(Forebay({"status"}).status == 0);
  EXPECT_EQ(Run({"ls", "telemetry"}).back()["last"], 11);
  for (const Json& line : Run({"ls", "other"})) EXPECT_EQ(line["source"], "other");
}

TEST_F(Wal, ReplaySendsAKeptRangeAgain) {
  config_["wal"]["keep_delivered"] = "'1h'";
  SetLink(true);
  StartRelay();
  PostBlock(5);
  PostBlock(5);
  AWAIT(Pending() == 0);
  EXPECT_EQ(Forebay({"wal", "replay", "telemetry"}).status, 2);
  EXPECT_EQ(Run({"replay", "telemetry", "--from", "3", "--to", "6", "--yes"}).at(0)["events"], 4);
  AWAIT(Delivered() == 14 && Pending() == 0);
  const std::vector<Json> rows = Rows();
  EXPECT_EQ(std::vector(rows.begin() + 10, rows.end()),
            std::vector(rows.begin() + 3, rows.begin() + 7));
  StopRelay();
  Run({"replay", "--to", "1", "--yes"});
  EXPECT_EQ(Pending(), 2);
  config_["wal"]["keep_delivered"] = "'1s'";
  StartRelay();
  AWAIT(Lanes().at(0)["truncated"] == 9);
  EXPECT_THAT(Forebay({"wal", "replay", "--yes"}).errors, HasSubstr("keeps no delivered event"));
}

TEST_F(Wal, ADeadLetterIsNeitherShownAsDeliveredNorReplayed) {
  config_["wal"]["keep_delivered"] = "'1h'";
  Source()["schema"] = "{ n = 'int' }";
  SetLink(true);
  StartRelay();
  Post("{\"n\":1}\nbad\n{\"n\":2}", {{"content-type", "application/x-ndjson"}});
  AWAIT(Pending() == 0);
  EXPECT_EQ(Run({"cat"}).at(1)["state"], "dead_letter");
  EXPECT_EQ(Run({"replay", "--yes"}).at(0)["events"], 2);
}

TEST_F(Wal, WhatIsKeptGivesWayBeforeAnythingIsRefusedOrDropped) {
  config_["wal"].insert(
      {{"keep_delivered", "'7d'"}, {"max_size", "'16MiB'"}, {"when_full", "'drop_oldest'"}});
  SetLink(true);
  StartRelay();
  const auto post = [&](int count) {
    for (int i = 0; i < count; ++i) AWAIT(Post(RandomBytes(100'000, posted_ + i)).status == 200);
    posted_ += count;
  };
  for (int round = 0; round < 6; ++round) {
    post(40);
    AWAIT(Pending() == 0);
  }
  EXPECT_EQ(Sequences({"tail", "-n", "1"}), "239");
  EXPECT_GT(Total("truncated"), 100);
  SetLink(false);
  post(70);
  EXPECT_EQ(Pending(), 70);
  EXPECT_THAT(Losses(), IsEmpty());
  EXPECT_LT(FolderBytes(folder_ / "log"), 16 << 20);
}

TEST_F(Wal, RootLeavesTheStoreToItsOwner) {
  StartRelay();
  PostBlock(10);
  StopRelay();
  const uid_t owner = ::geteuid() == 0 ? 65534 : ::geteuid();
  ASSERT_EQ(RunToEnd({"chown", "-R", std::to_string(owner), folder_ / "log"}).status, 0);
  ::chmod(folder_.path().c_str(), 0711);
  Run({"export", stick_});
  Run({"drop", "--exported", stick_, "--yes"});
  Run({"import", stick_});
  StartRelay();
  EXPECT_EQ(Pending(), 10);
  StopRelay();
  EXPECT_EQ(RunToEnd({"find", folder_ / "log", "!", "-uid", std::to_string(owner)}).output, "");
}

}  // namespace
}  // namespace forebay::testing
