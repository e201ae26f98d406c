#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Lakebase : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    UseLakebase();
  }
  void ExpectCheckpointsFollow() {
    Produce(40);
    AWAIT(Checkpointed() == produced_);
  }
};

TEST_F(Lakebase, UsesTheSchemaItIsGivenWithNoRightToCreateOne) {
  postgres_->Query("CREATE SCHEMA site_7 AUTHORIZATION relay");
  postgres_->Query("REVOKE CREATE ON DATABASE databricks_postgres FROM relay");
  StartRelay();
  AWAIT(Printed("the role must own schema forebay, or have CREATE on the database"));
  StopRelay();
  config_["lakebase"]["schema"] = "'site_7'";
  StartRelay();
  Produce(40);
  AWAIT(postgres_->Query("SELECT sum(sequence_number + 1) FROM site_7.checkpoints") == "40");
  EXPECT_EQ(postgres_->Query("SELECT version FROM site_7.migrations"), "1\n2\n3\n4\n5");
}

TEST_F(Lakebase, MintsAPasswordForEachConnectionInBothFlavours) {
  config_["lakebase"]["url"] =
      Quote(fmt::format("postgresql://relay@127.0.0.1:{}/databricks_postgres", postgres_->port()));
  config_["lakebase"]["endpoint"] = "'projects/p/branches/b/endpoints/e'";
  StartRelay();
  ExpectCheckpointsFollow();
  Emulator("workspace", {{"lakebase_password", "next-SECRET"}});
  postgres_->Query("ALTER ROLE relay PASSWORD 'next-SECRET'");
  postgres_->Query(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'relay'");
  ExpectCheckpointsFollow();
  EXPECT_EQ(Emulator()["workspace"]["autoscaling_credentials"], 2);
  EXPECT_FALSE(Printed("lakebase: waiting"));
  StopRelay();

  config_["lakebase"].erase("endpoint");
  config_["lakebase"]["instance_name"] = "'older'";
  StartRelay();
  ExpectCheckpointsFollow();
  EXPECT_EQ(Emulator()["workspace"]["provisioned_credentials"], 1);
}

TEST_F(Lakebase, ARefusedLoginSaysWhatToCheck) {
  postgres_->Query("ALTER ROLE relay PASSWORD 'other'");
  StartRelay();
  AWAIT(Printed("lakebase: blocked: the login was refused"));
  postgres_->Query("ALTER ROLE relay PASSWORD 'emulator-SECRET-lakebase'");
  ExpectCheckpointsFollow();
}

TEST_F(Lakebase, WorksThroughATransactionPooler) {
  config_["lakebase"]["url"] = LakebaseUrl(postgres_->StartPooler());
  StartRelay();
  ExpectCheckpointsFollow();
  ExpectCheckpointsFollow();
  postgres_->Stop();
  postgres_->Start();
  ExpectCheckpointsFollow();
}

TEST_F(Lakebase, ASilentServerIsGivenUpOnAndReplaced) {
  config_["lakebase"]["operation_timeout_ms"] = "500";
  StartRelay();
  ExpectCheckpointsFollow();
  const pid_t backend =
      std::stoi(postgres_->Query("SELECT pid FROM pg_stat_activity WHERE usename = 'relay'"));
  ASSERT_EQ(::kill(backend, SIGSTOP), 0);
  ExpectCheckpointsFollow();
  ::kill(backend, SIGCONT);
}

TEST_F(Lakebase, ACheckpointNeverGoesBackOrOverAGap) {
  StartRelay();
  ExpectCheckpointsFollow();
  StopRelay();
  postgres_->Query("UPDATE forebay.checkpoints SET sequence_number = 3 WHERE partition_id = '1'");
  // A new box starts after sequence 9 without asking Lakebase, so it cannot speak for 4 to 9.
  std::filesystem::remove_all(folder_ / "log");
  const Keys lakebase = config_.extract("lakebase").mapped();
  Source()["start_mode"] = "'latest'";
  StartRelay();
  AWAIT(Lanes().size() == 4);
  StopRelay();
  config_["lakebase"] = lakebase;
  StartRelay();
  AWAIT(Printed("Lakebase's checkpoint is behind sequence 9"));
  postgres_->Query("UPDATE forebay.checkpoints SET sequence_number = 500 WHERE partition_id = '0'");
  Produce(40);
  AWAIT(postgres_->Query("SELECT sequence_number FROM forebay.checkpoints ORDER BY partition_id") ==
        "500\n3\n19\n19");
}

TEST_F(Lakebase, AfterARestoreOrADroppedSchemaEverythingIsWrittenAgain) {
  const std::string skips =
      "SELECT min(first_sequence), sum(last_sequence - first_sequence + 1) FROM "
      "forebay.skipped_ranges";
  Source()["partitions"] = "[0, 1, 2, 3]";
  StartRelay();
  ExpectCheckpointsFollow();
  Emulator("zerobus", {{"outage", true}});
  Produce(6, 1);
  AWAIT(Pending() == 6);
  for (const char* through : {"12", "15"})
    EXPECT_EQ(Forebay({"wal", "drop", "telemetry", "1", "--to", through, "--yes"}).status, 0);
  Emulator("zerobus", {{"outage", false}});
  for (const char* harm :
       {"SELECT 1", "UPDATE forebay.logs SET writes = 1; DELETE FROM forebay.skipped_ranges",
        "UPDATE forebay.checkpoints SET sequence_number = 2; DELETE FROM forebay.skipped_ranges",
        "DROP SCHEMA forebay CASCADE"}) {
    postgres_->Query(harm);
    Produce(1, 0);  // the other partitions stay idle
    AWAIT(Checkpointed() == produced_ && postgres_->Query(skips) == "10|6") << harm;
  }
}

TEST_F(Lakebase, AddedLaterItLearnsThePositionsOfAnIdleRelay) {
  const Keys lakebase = config_.extract("lakebase").mapped();
  StartRelay();
  Produce(40);
  ExpectAllDelivered();
  StopRelay();
  config_["lakebase"] = lakebase;
  StartRelay();
  AWAIT(Checkpointed() == 40);
  ExpectAllDelivered();
}

}  // namespace
}  // namespace forebay::testing
