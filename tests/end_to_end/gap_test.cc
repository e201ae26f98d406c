// Hubs that lose their place, operators who move it, and links and clocks that misbehave.
#include <list>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Gap : public Site {
 protected:
  void ReadTenThenMissFive() {
    StartRelay();
    Produce(10, 1);
    AWAIT(Delivered() == 10);
    StopRelay();
    Produce(10, 1);
    Emulator("hubs/events", {{"partition", 1}, {"expire_through", 14}});
  }
  Outcome Reset(const std::string& partition, const std::string& to) {
    return Forebay({"partition", "reset", "telemetry", partition, "--to", to, "--yes"});
  }
};

TEST_F(Gap, ContinueRecordsWhatExpiredAndGoesOn) {
  UseLakebase();
  Source()["on_gap"] = "'continue'";
  ReadTenThenMissFive();
  Emulator("hubs/events", {{"partition", 2}, {"generate", 3}, {"expire_through", 2}});
  StartRelay();
  AWAIT(Delivered() == 15 && Checkpointed() == 23);
  EXPECT_THAT(Losses(), ElementsAre("1: 10 to 14", "2: 0 to 2"));
  EXPECT_EQ(postgres_->Query("SELECT count(*) FROM forebay.skipped_ranges WHERE kind = 'loss'"),
            "2");
}

TEST_F(Gap, ContinueReadsARecreatedHubWholeAndDrainsTheOldBacklog) {
  UseLakebase();
  Source()["on_gap"] = "'continue'";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Produce(40);
  AWAIT(Pending() == 40);
  Emulator("hubs/events", {{"create", 2}, {"generate", 100}, {"first", 9000}});
  AWAIT(Pending() == 140 && Losses().size() == 4);
  EXPECT_EQ(postgres_->Query("SELECT max(resets) FROM forebay.checkpoints"), "0");
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Delivered() == 140 && Checkpointed() == 100);
}

TEST_F(Gap, AResetRestartsAStoppedPartitionAndRecordsTheLoss) {
  ReadTenThenMissFive();
  StartRelay();
  AWAIT(Printed("run `forebay partition reset telemetry 1 --to earliest`"));
  EXPECT_THAT(Forebay({"partition", "reset", "telemetry", "1", "--to", "earliest"}).errors,
              HasSubstr("from sequence 15.\nGoing forward loses events"));
  EXPECT_THAT(Reset("1", "3").errors, HasSubstr("can be read from sequence 15 to 20"));
  EXPECT_EQ(Reset("9", "latest").status, 2);
  EXPECT_EQ(Reset("1", "soon").status, 2);
  EXPECT_THAT(Losses(), IsEmpty());
  EXPECT_THAT(Reset("1", "Earliest").output, HasSubstr("partition 1 sequence 10 to 14"));
  AWAIT(Delivered() == 15);
}

TEST_F(Gap, AClockThatIsYearsOffOrJumpsStopsNothing) {
  constexpr std::int64_t kYear = 31'536'000;
  Emulator("eventhubs", {{"clock_ahead_s", 56 * kYear}});
  StartRelay();
  // The last jump makes the tokens expire in mid-stream.
  for (const std::int64_t years : {56, -10, 5}) {
    Emulator("eventhubs", {{"clock_ahead_s", years * kYear}});
    Produce(40);
    ExpectAllDelivered();
    if (years != 56) continue;
    StopRelay();
    Emulator("eventhubs", {{"clock_ahead_s", 0}});
    StartRelay();
  }
  EXPECT_GT(Emulator()["eventhubs"].value("expired_links", 0), 0);
}

TEST_F(Gap, EverythingCrossesALinkWithLongRoundTripsThatKeepsBreaking) {
  const auto slow = [&](const std::string& setting, const char* lifetime_s) {
    return ThroughBadLink(setting, {"--round-trip", "2.5", "--cut-after", lifetime_s});
  };
  Source()["connection_string"] = slow("EVENTHUB_CONNECTION_STRING", "38");
  Source().erase("partition_refresh_ms");
  config_["databricks"]["zerobus_endpoint"] = slow("ZEROBUS_ENDPOINT", "12");
  config_["databricks"]["workspace_url"] = slow("DATABRICKS_WORKSPACE_URL", "12");
  Produce(2000);
  StartRelay();
  AWAIT(CountOf(Slurp(folder_ / "EVENTHUB_CONNECTION_STRING"), "cut") > 0);
  Produce(40);
  ASSERT_TRUE(Eventually([&] { return Counter("distinct_positions") == produced_; }, 200s));
  ExpectAllDelivered(/*allow_duplicates=*/true);
  EXPECT_GT(CountOf(Slurp(folder_ / "ZEROBUS_ENDPOINT"), "cut"), 2);
}

}  // namespace
}  // namespace forebay::testing
