// Real relays that share 32 partitions through PostgreSQL.
#include <csignal>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Fleet : public Site {
 protected:
  void SetUp() override {
    StartEmulator({"--partitions", "32"});
    UseLakebase();
    CreateTable();
  }
  void TearDown() override {
    for (auto& [name, relay] : relays_) {
      relay.reset();
      printed_ += Log(name);
      if (HasFailure()) std::cout << "== " << name << "\n" << Log(name);
    }
    Site::TearDown();
  }

  void Use(const std::string& name) { config_["wal"]["path"] = Quote(name); }
  void Start(const std::string& name) {
    Use(name);
    const int starts = CountOf(Log(name), "the log is in");
    relays_[name].emplace(Launch{{Program("forebay"), "run", "-c", WriteConfig(name + ".toml")},
                                 folder_ / (name + ".log")});
    AWAIT(CountOf(Log(name), "the log is in") > starts);
  }
  std::string Log(const std::string& name) const { return Slurp(folder_ / (name + ".log")); }
  std::int64_t PendingAt(const std::string& name) {
    Use(name);
    return Pending();
  }

  // How many partitions each relay holds, as in "11 11 10".
  std::string Split() {
    return ReplaceAll(
        postgres_->Query("SELECT count(*) FROM forebay.ownership WHERE owner IS NOT NULL "
                         "AND expires_at > now() GROUP BY owner ORDER BY 1 DESC"),
        "\n", " ");
  }
  // Events keep coming meanwhile.
  void AwaitSplit(const std::string& split) { AWAIT((Produce(64), Split() == split)) << Split(); }
  void StartThree() {
    for (const char* name : {"a", "b", "c"}) Start(name);
    AwaitSplit("11 11 10");
  }
  void ExpectNothingLost() {
    Produce(64);
    AWAIT(Counter("distinct_positions") == produced_ && Checkpointed() == produced_) << Emulator();
    EXPECT_EQ(postgres_->Query("SELECT count(*) FROM forebay.skipped_ranges"), "0");
  }

  std::map<std::string, std::optional<Process>> relays_;
};

TEST_F(Fleet, JoiningAndLeavingMakeNoDuplicates) {
  // Acks take longer than a claim does, so a partition that was released early would repeat rows.
  config_["lakebase"]["lease_seconds"] = "6";
  Emulator("zerobus", {{"ack_delay_ms", 1200}, {"keep_unacked", true}});
  Start("a");
  AwaitSplit("32");
  Start("b");
  AwaitSplit("16 16");
  Start("c");
  AwaitSplit("11 11 10");
  relays_["a"]->Signal(SIGTERM);
  AwaitSplit("16 16");
  EXPECT_EQ(relays_["a"]->Wait(), 0);
  EXPECT_EQ(PendingAt("a"), 0);
  Start("a");
  AwaitSplit("11 11 10");
  ExpectNothingLost();
  ExpectAllDelivered();
}

TEST_F(Fleet, AKilledOwnerIsReplacedAndOnItsReturnSendsOnlyWhatNobodyHas) {
  Source()["on_gap"] = "'continue'";
  StartThree();
  ExpectNothingLost();
  Emulator("zerobus", {{"outage", true}});
  const int before = produced_;
  Produce(320);
  AWAIT(PendingAt("a") + PendingAt("b") + PendingAt("c") == 320);
  const std::int64_t held = PendingAt("c");
  relays_["c"]->Stop(SIGKILL);
  // The first four of each partition's ten are now in its owner's log alone.
  Emulator("hubs/events", {{"expire_through", before / 32 + 3}});
  Emulator("zerobus", {{"outage", false}});
  AwaitSplit("16 16");
  AWAIT(Checkpointed() == produced_);
  EXPECT_EQ(Delivered(), produced_ - held * 4 / 10);
  Start("c");
  AwaitSplit("11 11 10");
  AWAIT(Counter("distinct_positions") == produced_ && PendingAt("c") == 0);
  EXPECT_EQ(Delivered(), produced_);
}

TEST_F(Fleet, ARestartGetsItsPartitionsBackAtOnceAndACloneDoesNot) {
  config_["lakebase"]["lease_seconds"] = "600";
  Start("a");
  AwaitSplit("32");
  ExpectNothingLost();
  relays_["a"]->Stop(SIGKILL);
  ASSERT_EQ(RunToEnd({"cp", "-a", folder_ / "a", folder_ / "clone"}).status, 0);
  const std::string epochs = "SELECT min(epoch) FROM forebay.ownership";
  const std::string first = postgres_->Query(epochs);
  Start("a");
  ExpectNothingLost();
  const std::string second = postgres_->Query(epochs);
  EXPECT_GT(std::stoll(second), std::stoll(first));
  Start("clone");
  AWAIT(postgres_->Query("SELECT count(*) FROM forebay.relays WHERE relay NOT IN (SELECT owner "
                         "FROM forebay.ownership)") == "1");
  ExpectNothingLost();
  EXPECT_EQ(postgres_->Query("SELECT max(epoch) FROM forebay.ownership"), second);
}

TEST_F(Fleet, RelaysThatAllStoppedCleanlyStartWithoutLakebase) {
  Start("a");
  Start("b");
  AwaitSplit("16 16");
  EXPECT_EQ(relays_["a"]->Stop(), 0);
  EXPECT_EQ(relays_["b"]->Stop(), 0);
  postgres_->Stop();
  Start("a");
  Start("b");
  Produce(64);
  AWAIT(Counter("distinct_positions") == produced_);
  postgres_->Start();
  AwaitSplit("16 16");
  postgres_->Query("DROP SCHEMA forebay CASCADE");
  AwaitSplit("16 16");
  ExpectNothingLost();
}

TEST_F(Fleet, PartitionsAssignedByHandTakeNoLease) {
  Source()["partitions"] = "[0, '1', 40]";
  Start("a");
  Produce(64);
  AWAIT(Delivered() == 4 && CountOf(Log("a"), "the hub has no partition 40") > 0);
  Strings rest;
  for (int i = 2; i < 32; ++i) rest.push_back(std::to_string(i));
  Source()["partitions"] = "[" + Join(rest, ",") + "]";
  Start("b");
  ExpectNothingLost();
  ExpectAllDelivered();
  EXPECT_EQ(Split(), "");
}

}  // namespace
}  // namespace forebay::testing
