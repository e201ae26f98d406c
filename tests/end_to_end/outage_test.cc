// Source, Zerobus and Lakebase fail independently, and so does the relay itself.
#include <random>

#include "tests/support/site.h"

namespace forebay::testing {
namespace {

using Outage = Site;

TEST_F(Outage, OneEventGoesThroughAllFourParts) {
  UseLakebase();
  StartRelay();
  Produce(1, 2);
  ExpectAllDelivered();
  AWAIT(Checkpointed() == 1);
  EXPECT_EQ(postgres_->Query("SELECT namespace, entity_name, consumer_group, sequence_number, "
                             "\"offset\" FROM forebay.checkpoints WHERE partition_id = '2'"),
            "127.0.0.1|events|$default|0|0");
}

TEST_F(Outage, AllThreeDownAtTheStart) {
  UseLakebase().Stop();
  Produce(400);
  CreateTable();
  Emulator("eventhubs", {{"outage", true}});
  Emulator("zerobus", {{"outage", true}});
  Emulator("workspace", {{"api_status", 503}});
  StartRelay();
  AWAIT(Printed("source telemetry: waiting") && Printed("zerobus for telemetry: waiting") &&
        Printed("lakebase: waiting"));

  Emulator("eventhubs", {{"outage", false}});
  AWAIT(Printed("no position for partition 0, 1, 2, 3, so reading there waits for Lakebase"));
  EXPECT_THAT(Lanes(), IsEmpty());
  postgres_->Start();
  AWAIT(Pending() == 400);
  Emulator("workspace", {{"api_status", 0}});
  Emulator("zerobus", {{"outage", false}});
  ExpectAllDelivered();
  AWAIT(Checkpointed() == 400);
}

TEST_F(Outage, SigkillAtSeededPointsLosesNothing) {
  UseLakebase();
  config_["databricks"]["max_batch_rows"] = "50";
  config_["databricks"]["max_in_flight_bytes"] = "'128KiB'";
  Emulator("zerobus", {{"ack_delay_ms", 10}});
  std::mt19937 random(20261225);
  for (int round = 0; round < 8; ++round) {
    Produce(1500);
    StartRelay();
    // What the hub forgets is then in the log or the table, or lost.
    if (round % 2 == 1) {
      AWAIT(Total("durable") == produced_ - 4);
      Emulator("hubs/events", {{"expire_through", produced_}});
    }
    const std::int64_t point = Counter("rows_received") + static_cast<int>(random() % 1000);
    AWAIT(Counter("rows_received") >= point || Counter("distinct_positions") == produced_);
    KillRelay();
    const std::int64_t checkpointed = Checkpointed();
    EXPECT_LE(checkpointed, Counter("distinct_positions"));
  }
  StartRelay();
  ExpectAllDelivered(/*allow_duplicates=*/true);
  AWAIT(Checkpointed() == produced_);
}

TEST_F(Outage, SigtermGivesUpOnAcksAfterItsTimeoutAndKeepsTheRows) {
  Emulator("zerobus", {{"silence", true}});
  StartRelay({"--stop-timeout", "1"});
  Produce(400);
  AWAIT(Counter("rows_received") == 400);
  StopRelay();
  EXPECT_TRUE(Printed("some acks did not come"));
  EXPECT_EQ(Pending(), 400);
}

TEST_F(Outage, ACleanStopWaitsForAcksCheckpointsAndMakesNoDuplicate) {
  UseLakebase();
  config_["lakebase"]["checkpoint_interval_ms"] = "600000";
  Emulator("zerobus", {{"ack_delay_ms", 1000}, {"keep_unacked", true}});
  for (int round = 0; round < 3; ++round) {
    const std::int64_t before = Delivered();
    Produce(2000);
    StartRelay();
    AWAIT(Delivered() > before);
    StopRelay();
    EXPECT_EQ(Checkpointed(), Delivered());
  }
  StartRelay();
  ExpectAllDelivered();
}

TEST_F(Outage, AReplacementBoxResumesFromLakebase) {
  UseLakebase();
  Source()["start_mode"] = "'latest'";
  StartRelay();
  AWAIT(Checkpointed() == 0);
  Produce(400);
  ExpectAllDelivered();
  StopRelay();

  std::filesystem::remove_all(folder_ / "log");
  Produce(400);
  StartRelay();
  ExpectAllDelivered();
  AWAIT(Checkpointed() == 800);
}

}  // namespace
}  // namespace forebay::testing
