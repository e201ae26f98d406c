// Faults that raise no error: a fail-over, a deleted folder, a wrong clock, and plain silence.
#include <csignal>
#include <fstream>

#include "base/text.h"
#include "base/time_text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

namespace fs = std::filesystem;

class Unseen : public Site {
 protected:
  std::vector<Json> LossRecords() {
    std::vector<Json> losses = JsonLines(Forebay({"wal", "ls", "--json"}).output);
    std::erase_if(losses, [](const Json& line) { return line["type"] != "loss"; });
    return losses;
  }
  std::size_t DistinctBodies() {
    const std::vector<Json> bodies = Column("body");
    return std::set(bodies.begin(), bodies.end()).size();
  }
  bool StatusSays(const std::string& text) { return CountOf(Forebay({"status"}).output, text) > 0; }
};

TEST_F(Unseen, TheRelayThatTakesOverNoticesThatAFailOverReusedTheCheckpointsNumber) {
  UseLakebase();
  Source()["on_gap"] = "'continue'";
  StartRelay();
  Produce(200, 1);
  AWAIT(Checkpointed() == 200);
  KillRelay();
  Emulator("hubs/events", {{"partition", 1}, {"lose_from", 150}});
  Produce(100, 1);

  config_["wal"]["path"] = "'another-box'";
  StartRelay();
  AWAIT(DistinctBodies() == 300 && Checkpointed() == 250);
  ASSERT_EQ(LossRecords().size(), 1);
  EXPECT_EQ(LossRecords()[0]["size_unknown"], true);
  EXPECT_THAT(postgres_->Query("SELECT cause FROM forebay.skipped_ranges"), HasSubstr("fail-over"));
}

TEST_F(Unseen, AFailOverStopsThePartitionThoughTheNewEventsHaveTheSameBodies) {
  const Json twenty = {{"partition", 1}, {"bodies", Strings(20, "ping")}};
  StartRelay();
  Emulator("hubs/events", twenty);
  AWAIT(Delivered() == 20);
  StopRelay();
  Emulator("hubs/events", {{"partition", 1}, {"lose_from", 10}});
  Emulator("hubs/events", twenty);
  StartRelay();
  AWAIT(Printed("no longer has the event that was read as sequence 19"));
  EXPECT_EQ(Delivered(), 20);
}

TEST_F(Unseen, ARelayThatReturnsToAReplicatedHubSendsItsOwnCopies) {
  UseLakebase();
  Emulator("hubs/events", {{"replicated", true}});
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Produce(20, 1);
  AWAIT(Pending() == 20);
  KillRelay();
  Emulator("hubs/events", {{"partition", 1}, {"lose_from", 10}});
  Produce(30, 1);
  Emulator("zerobus", {{"outage", false}});

  config_["wal"]["path"] = "'another-box'";
  StartRelay();
  AWAIT(Checkpointed() == 40);
  StopRelay();
  config_["wal"]["path"] = "'log'";
  StartRelay();
  AWAIT(Pending() == 0);
  EXPECT_EQ(DistinctBodies(), 50);
}

TEST_F(Unseen, APartitionThatIsAlwaysBusyHoldsNoOtherAndStillStartsAtTheLatest) {
  UseLakebase();
  Source()["start_mode"] = "'latest'";
  Produce(40);
  Emulator("hubs/events", {{"partition", 1}, {"busy", true}});
  StartRelay();
  AWAIT(Lanes().size() == 4);
  Produce(8);
  AWAIT(Delivered() == 6);
  StopRelay();

  Emulator("hubs/events", {{"partition", 1}, {"busy", false}});
  StartRelay();
  AWAIT(Checkpointed() == 48);
  EXPECT_EQ(Delivered(), 8);
  EXPECT_THAT(LossRecords(), IsEmpty());
}

TEST_F(Unseen, AFolderThatWasDeletedWhileTheRelayWasStoppedLeavesOneLossRecord) {
  UseLakebase();
  UseHttpSource();
  StartRelay();
  AWAIT(Post("first").status == 200);
  AWAIT(Checkpointed() == 1);
  Emulator("zerobus", {{"outage", true}});
  Post("second");
  StopRelay();
  EXPECT_THAT(LossRecords(), IsEmpty());
  fs::remove_all(folder_ / "log");
  Emulator("zerobus", {{"outage", false}});

  for (int run = 0; run < 2; ++run) {
    StartRelay();
    AWAIT(Post("later").status == 200);
    AWAIT(Checkpointed() == 2 + run &&
          postgres_->Query("SELECT count(*) FROM forebay.skipped_ranges") == "1");
    StopRelay();
    ASSERT_EQ(LossRecords().size(), 1);
  }
  EXPECT_EQ(LossRecords()[0]["source"], "telemetry");
  EXPECT_EQ(LossRecords()[0]["size_unknown"], true);
  EXPECT_THAT(LossRecords()[0].value("cause", ""), HasSubstr("earlier log"));

  config_["wal"]["path"] = "'another-box'";
  config_["gateway"]["name"] = "'another'";
  StartRelay();
  AWAIT(Post("elsewhere").status == 200);
  AWAIT(Checkpointed() == 4);
  EXPECT_THAT(LossRecords(), IsEmpty());
}

TEST_F(Unseen, ASalvageKeepsAPauseAndIdempotencyKeysButNoPauseThatWasEnded) {
  UseHttpSource();
  Source()["idempotency_window"] = "'1h'";
  const net::Headers key = {{"idempotency-key", "shift-7"}};
  StartRelay();
  for (const Strings& command : {Strings{"pause", "--intake"}, {"resume", "--intake"}, {"pause"}})
    ASSERT_EQ(Forebay(command).status, 0);
  AWAIT(Post("once", key).status == 200);
  KillRelay();
  for (const auto& file : fs::directory_iterator(folder_ / "log")) {
    if (file.path().filename().string().starts_with("MANIFEST")) std::ofstream(file.path()) << "?";
  }

  StartRelay();
  ASSERT_TRUE(Printed("log: rebuilt"));
  AWAIT(Post("once", key).status == 200);
  AWAIT(StatusSays("paused"));
  EXPECT_EQ(Pending(), 1);
  EXPECT_EQ(Delivered(), 0);
}

TEST_F(Unseen, ASilentHubIsReportedLongBeforeItsTimeOut) {
  Source()["operation_timeout_ms"] = "600000";
  StartRelay();
  Produce(4);
  AWAIT(Delivered() == 4);
  Emulator("eventhubs", {{"silence", true}});
  AWAIT(StatusSays("the hub has not answered for"));
}

TEST_F(Unseen, AFrozenLakebaseIsReportedLongBeforeItsTimeOut) {
  UseLakebase();
  Source()["partitions"] = "'all'";
  config_["lakebase"]["operation_timeout_ms"] = "300000";
  StartRelay();
  Produce(4);
  AWAIT(Checkpointed() == 4);
  const pid_t backend =
      std::stoi(postgres_->Query("SELECT pid FROM pg_stat_activity WHERE usename = 'relay'"));
  ASSERT_EQ(::kill(backend, SIGSTOP), 0);
  Produce(4);
  EXPECT_TRUE(Eventually([&] { return StatusSays("it has not answered for"); }));
  ::kill(backend, SIGCONT);
  AWAIT(Checkpointed() == 8 && !StatusSays("has not answered"));
}

// libfaketime gives the relay a wall clock of its own, which a file sets.
class SteppedClock : public Unseen {
 protected:
  void SetUp() override {
    Site::SetUp();
    UseHttpSource();
    for (const auto& folder : fs::directory_iterator("/usr/lib")) {
      const fs::path library = folder.path() / "faketime/libfaketimeMT.so.1";
      if (folder.is_directory() && fs::exists(library)) library_ = library;
    }
    ASSERT_FALSE(library_.empty()) << "install libfaketime";
  }
  void SetClock(const std::string& offset) {
    fs::rename(folder_.Write("next-clock", offset + "\n"), folder_ / "clock");
  }
  void StartOnThatClock() {
    environment_ = {"LD_PRELOAD=" + library_, "FAKETIME_TIMESTAMP_FILE=" + folder_ / "clock",
                    "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1",
                    "ASAN_OPTIONS=verify_asan_link_order=0",
                    // libfaketime hides from ThreadSanitizer that a timed wait unlocks its mutex.
                    "TSAN_OPTIONS=report_mutex_bugs=0:report_destroy_locked=0"};
    StartRelay();
    environment_.clear();
  }
  void ExpectRowsWithTrueTimes(int count) {
    Emulator("zerobus", {{"outage", false}});
    AWAIT(Delivered() == count);
    for (const Json& ingested_at : Column("ingested_at")) {
      EXPECT_GT(ingested_at, began_at_us_ - 10s / 1us);
      EXPECT_LT(ingested_at, SystemClock().WallMicros() + 10s / 1us);
    }
  }

  const std::int64_t began_at_us_ = SystemClock().WallMicros();
  std::string library_;
};

TEST_F(SteppedClock, EventsFromBeforeTheClockWasSetGetTrueTimesAfterARestart) {
  const Keys databricks = config_["databricks"];
  CreateTable();
  create_table_ = false;
  const std::string heartbeats = "main.ops.heartbeats";
  config_["gateway"] = {{"heartbeat_table", Quote(heartbeats)}};
  const std::string fleet = Forebay({"sql", "--fleet"}).output;
  Sql(fleet.substr(0, fleet.find("CREATE OR REPLACE VIEW")));
  config_["databricks"]["workspace_url"] = fmt::format("'http://127.0.0.1:{}'", FreePort());
  SetClock("-5y");
  StartOnThatClock();
  AWAIT(Post("early").status == 200);
  StopRelay();
  // A command's clock is right already.
  EXPECT_THAT(Forebay({"wal", "cat", "--since", "1h"}).output, HasSubstr("early"));

  SetClock("+0");
  StartOnThatClock();
  AWAIT(Post("late").status == 200);
  StopRelay();
  EXPECT_EQ(JsonLines(Forebay({"wal", "cat", "--since", "1h", "--json"}).output).size(), 2);
  config_["databricks"] = databricks;
  StartRelay();
  ExpectRowsWithTrueTimes(2);
  AWAIT(Delivered(heartbeats) >= 2);
  for (const Json& row : Rows(heartbeats)) EXPECT_GT(row["reported_at"], began_at_us_ - 10s / 1us);
}

TEST_F(SteppedClock, TheWorkspaceIsAskedAboutAStepAndOverrulesAWrongOne) {
  SetClock("+0");
  StartOnThatClock();
  AWAIT(Post("before").status == 200);
  AWAIT(Delivered() == 1);
  SetClock("+5y");
  AWAIT(Printed("ahead of the workspace's"));
  Post("during");
  ExpectRowsWithTrueTimes(2);

  // Now the workspace agrees with the step, and only a new question can show that.
  Emulator("eventhubs", {{"clock_ahead_s", 3 * 3600}});
  SetClock("+3h");
  AWAIT(Printed("so the relay's was 3h"));
}

}  // namespace
}  // namespace forebay::testing
