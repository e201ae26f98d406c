#include "tests/support/site.h"

namespace forebay::testing {
namespace {

using Zerobus = Site;

TEST_F(Zerobus, SeveralStreamsEachKeepTheirPartitionsInOrder) {
  Source()["streams"] = "3";
  Produce(4000);
  StartRelay();
  ExpectAllDelivered();
  EXPECT_EQ(Counter("json_streams"), 3);
  Emulator("zerobus", {{"outage", true}});
  Produce(40);
  AWAIT(Pending() == 40);
  Forebay({"wal", "drop", "telemetry", "2", "--yes"});
  EXPECT_THAT(Losses(), ElementsAre("2: 1000 to 1009"));
}

TEST_F(Zerobus, BatchesArePipelinedWithinTheirLimits) {
  config_["databricks"]["max_batch_rows"] = "7";
  Emulator("zerobus", {{"ack_delay_ms", 300}});
  Produce(400);
  StartRelay();
  ExpectAllDelivered();
  EXPECT_EQ(Counter("most_rows_in_a_request"), 7);
  EXPECT_GT(Counter("most_requests_in_flight"), 5);
}

TEST_F(Zerobus, ByteLimitsBoundARequestAndWhatIsInFlight) {
  config_["databricks"]["max_batch_bytes"] = "'8KiB'";
  config_["databricks"]["max_in_flight_bytes"] = "'16KiB'";
  Emulator("zerobus", {{"ack_delay_ms", 30}});
  Produce(200, 0);
  StartRelay();
  ExpectAllDelivered();
  EXPECT_LE(Counter("most_bytes_in_a_request"), 8192 + 32);
  EXPECT_GT(Counter("most_bytes_in_a_request"), 7000);
  EXPECT_LE(Counter("most_requests_in_flight"), 4);
}

TEST_F(Zerobus, RotationMakesNoDuplicateAndNoNoise) {
  config_["databricks"]["max_batch_rows"] = "20";
  config_["databricks"]["max_in_flight_bytes"] = "'64KiB'";
  Emulator("zerobus", {{"ack_delay_ms", 30}, {"keep_unacked", true}, {"rotate_after_requests", 5}});
  Produce(3000);
  StartRelay();
  ExpectAllDelivered();
  EXPECT_GT(Counter("json_streams"), 5);
  EXPECT_FALSE(Printed("waiting:"));
}

TEST_F(Zerobus, RowsStillUnacknowledgedWhenTheGraceEndsAreSentAgain) {
  Emulator("zerobus", {{"ack_delay_ms", 600'000}, {"grace_ms", 50}});
  Produce(400);
  StartRelay();
  AWAIT(Counter("rows_received") == 400);
  Emulator("zerobus", {{"rotate", true}, {"ack_delay_ms", 0}});
  ExpectAllDelivered();
}

TEST_F(Zerobus, TokensAreReusedRenewedAndReplacedWhenRevoked) {
  const auto count = [this](const char* name) { return Emulator()["workspace"].value(name, 0); };
  Emulator("workspace", {{"token_lifetime_s", 4}});
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  // The catalog and the stream each have a token, so the third is a renewal.
  AWAIT(count("tokens") >= 3 && count("stream_attempts") > count("tokens"));
  Emulator("workspace", {{"token_lifetime_s", 3600}});
  const int before = count("tokens");
  AWAIT(count("tokens") > before);

  Emulator("workspace", {{"revoke_tokens", true}});
  Emulator("zerobus", {{"outage", false}});
  Produce(40);
  ExpectAllDelivered();
}

TEST_F(Zerobus, ARefusedCredentialTableOrGrantHoldsTheDataAndSaysWhatToFix) {
  create_table_ = false;
  Emulator("workspace", {{"client_secret", "another"}});
  Produce(40);
  StartRelay();
  AWAIT(Printed("check client_id and client_secret"));
  Emulator("workspace", {{"client_secret", settings_["DATABRICKS_CLIENT_SECRET"]}});
  AWAIT(Printed("table main.ingest.events does not exist, or the service principal lacks"));

  Emulator("zerobus", {{"refuse_status", 12}, {"refuse_number", 1015}});
  CreateTable();
  AWAIT(Printed("Zerobus cannot write to main.ingest.events (UNIMPLEMENTED, error 1015)"));
  AWAIT(Pending() == 40);
  Emulator("zerobus", {{"refuse_status", 0}});
  ExpectAllDelivered();

  Sql("REVOKE MODIFY ON TABLE main.ingest.events FROM `emulator-client`");
  Emulator("zerobus", {{"rotate", true}});
  AWAIT(Printed("no right to write to main.ingest.events"));
  Produce(40);
  AWAIT(Pending() == 40);
  CreateTable();
  ExpectAllDelivered();
}

TEST_F(Zerobus, OneStalledTableTakesNeitherTheFlowNorTheDiskOfAnother) {
  constexpr std::int64_t kCap = 16 << 20;
  const std::string stalled = "main.ingest.stalled";
  config_["wal"]["max_size"] = std::to_string(kCap);
  AddHubSource("noisy", "noise", stalled);
  CreateTable("noisy");
  Emulator("hubs/noise", {{"create", 2}, {"generate", 80'000}});
  Emulator("zerobus", {{"outage", true}, {"only_table", stalled}});
  StartRelay();
  std::int64_t peak = 0;
  const auto watch = [&] { return peak = std::max(peak, FolderBytes(folder_ / "log")); };
  AWAIT(watch() > kCap / 3 && Printed("log space for noisy: waiting"));

  // More than the whole cap passes through beside the stalled backlog.
  for (int part = 0; part < 12; ++part, watch()) Produce(10'000, {}, 1024);
  AWAIT(watch() > 0 && Delivered() == produced_);
  EXPECT_LT(Pending(), 80'000);
  Emulator("zerobus", {{"outage", false}});
  AWAIT(watch() > 0 && Delivered(stalled) == 80'000);
  EXPECT_EQ(Counter("distinct_positions", stalled), 80'000);
  EXPECT_EQ(Counter("distinct_positions"), produced_);
  EXPECT_LE(peak, kCap);
  AWAIT(FolderBytes(folder_ / "log") < kCap / 5);  // over half of this is the two reserves
}

}  // namespace
}  // namespace forebay::testing
