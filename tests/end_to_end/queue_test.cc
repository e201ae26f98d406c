#include <set>

#include "base/text.h"
#include "tests/support/azurite.h"
#include "tests/support/site.h"
#include "tests/support/vendor.h"

namespace forebay::testing {
namespace {

using ::testing::UnorderedElementsAre;

// On the emulator's stand-in, until UseAzurite.
class Queue : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    Source() = {{"type", "'queue'"},
                {"queue_name", "'jobs'"},
                {"connection_string", "'${QUEUE_CONNECTION_STRING}'"},
                {"table", Quote(kTable)},
                {"poll_interval_ms", "20"}};
  }

  void UseAzurite() {
    Source()["connection_string"] = Quote(azurite_.emplace().connection_string());
  }
  void UseShortVisibility() {
    Source()["visibility_timeout_seconds"] = "4";
    Source()["operation_timeout_ms"] = "1900";
  }
  void Put(int count) {
    Emulator("queue", {{"generate", count}, {"first", produced_}, {"size", 200}});
    produced_ += count;
  }
  int Count(const char* name) { return Emulator()["queue"].value(name, 0); }

  std::optional<Azurite> azurite_;
};

TEST_F(Queue, WhatMicrosoftsSdkPutsInAzuriteArrivesWholeAndIsDeleted) {
  REQUIRE_VENDOR_PACKAGE(kAzuriteProgram);
  UseAzurite();
  UseLakebase();
  const std::string id = azurite_->Sdk({"send", " <a> & \"é\" "});
  EXPECT_EQ(Forebay({"send", "telemetry"}, "x <y>&amp;\n").output, "Sent 1 event to telemetry.\n");
  StartRelay();
  AWAIT(Delivered() == 2 && Checkpointed() == 2);
  EXPECT_THAT(Column("body"), UnorderedElementsAre(" <a> & \"é\" ", "x <y>&amp;"));
  const Json row = Rows()[0];
  EXPECT_EQ(row["message_id"], id);
  EXPECT_EQ(row["account_name"], "devstoreaccount1");
  EXPECT_EQ(row["queue_name"], "jobs");
  EXPECT_EQ(row["dequeue_count"], 1);
  EXPECT_EQ(row["expiration_time"].get<long>() - row["insertion_time"].get<long>(), 604800000000);
  AWAIT(azurite_->Count() == 0);
}

TEST_F(Queue, AzuriteTakesASharedKeyAndASasToken) {
  REQUIRE_VENDOR_PACKAGE(kAzuriteProgram);
  UseAzurite();
  Source().erase("connection_string");
  Source()["endpoint"] = Quote(azurite_->endpoint() + "/");
  const Keys common = Source();
  const std::vector<Keys> modes = {{{"authentication_type", "'shared_key'"},
                                    {"account_name", "'devstoreaccount1'"},
                                    {"account_key", Quote(kAzuriteKey)}},
                                   {{"authentication_type", "'sas_token'"},
                                    {"sas_token", Quote(azurite_->Sdk({"sas", "apu"}))}}};
  for (Keys mode : modes) {
    mode.insert(common.begin(), common.end());
    Source() = mode;
    EXPECT_EQ(Forebay({"send", "telemetry", "--count", "40"}).status, 0);
    produced_ += 40;
    StartRelay();
    AWAIT(Delivered() == produced_ && azurite_->Count() == 0);
    StopRelay();
  }
  Source()["sas_token"] = Quote(azurite_->Sdk({"sas", "r"}));
  StartRelay();
  AWAIT(Printed("403 (AuthorizationPermissionMismatch) when asked for messages; the SAS must"));
  EXPECT_FALSE(Printed("sig="));
}

TEST_F(Queue, UnderAckAzuriteKeepsMessagesHiddenUntilZerobusAcknowledges) {
  REQUIRE_VENDOR_PACKAGE(kAzuriteProgram);
  UseAzurite();
  UseShortVisibility();
  Source()["delete_after"] = "'ack'";
  Source()["message_encoding"] = "'base64'";
  Forebay({"send", "telemetry"}, "\xFF\x01\ntext\n");
  azurite_->Sdk({"send", "not base64!"});
  Emulator("zerobus", {{"ack_delay_ms", 6000}});  // outlasts the visibility time-out
  StartRelay();
  AWAIT(Pending() == 3);
  EXPECT_EQ(azurite_->Count(), 3);
  AWAIT(azurite_->Count() == 0);
  EXPECT_THAT(Column("body"), UnorderedElementsAre("/wE=", "text"));
  EXPECT_THAT(Forebay({"deadletter", "ls"}).output,
              HasSubstr("not base64; check message_encoding"));
  EXPECT_EQ(Total("durable"), 2);
}

TEST_F(Queue, MicrosoftsSdkAcceptsTheStandIn) {
  REQUIRE_VENDOR_PACKAGE(kAzuriteProgram);
  Emulator("queue", {{"bodies", {"a <b> & c"}}});
  const Outcome sdk = RunToEnd({"node", InProject("tests/support/queue.js"),
                                settings_["QUEUE_CONNECTION_STRING"], "consume"});
  EXPECT_EQ(sdk.output, "a <b> & c\n") << sdk.errors;
}

TEST_F(Queue, AMissingQueueOrWrongKeySaysSo) {
  Source()["queue_name"] = "'other'";
  StartRelay();
  AWAIT(Printed("blocked: account emulator has no queue other"));
  StopRelay();
  Source()["connection_string"] =
      Quote(ReplaceAll(settings_["QUEUE_CONNECTION_STRING"], "queueKey", "wrongKey"));
  StartRelay();
  AWAIT(Printed("(AuthenticationFailed) when asked for messages; check the account's name"));
}

TEST_F(Queue, UnderWalTheQueueEmptiesConcurrentlyWhileZerobusIsDown) {
  Emulator("zerobus", {{"outage", true}});
  Emulator("queue", {{"delay_ms", 50}, {"bodies", {"", " \r\n"}}});
  Put(998);
  StartRelay();
  AWAIT(Count("messages") == 0);
  EXPECT_EQ(Pending(), 1000);
  EXPECT_GT(Count("most_calls_at_once"), 16);
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Delivered() == 1000);
  EXPECT_THAT(Column("body"), ::testing::IsSupersetOf({"", " \r\n"}));
}

TEST_F(Queue, UnderAckWhatWaitsIsRenewedBoundedAndNeverStoredTwice) {
  UseShortVisibility();
  Source()["delete_after"] = "'ack'";
  Source()["batch_size"] = "7";
  Source()["max_in_flight_messages"] = "30";
  Emulator("zerobus", {{"outage", true}});
  Put(20);
  StartRelay();
  AWAIT(Count("renewals") >= 60);
  EXPECT_EQ(Count("lent"), 20);
  EXPECT_EQ(Count("stale_receipts"), 0);
  Emulator("queue", {{"reveal_all", true}});
  AWAIT(Count("lent") >= 30);
  StopRelay();
  StartRelay();
  Put(80);
  const int renewals = Count("renewals");
  AWAIT(Count("renewals") >= renewals + 30);
  EXPECT_LE(Pending(), 50);
  EXPECT_EQ(Count("messages"), 100);
  EXPECT_EQ(Count("most_asked_for"), 7);

  Emulator("zerobus", {{"outage", false}});
  AWAIT(Count("messages") == 0);
  EXPECT_EQ(Delivered(), 100);
}

TEST_F(Queue, ARefusedDeleteIsReportedRetriedAndRepeatsNoRow) {
  Emulator("queue", {{"delete_status", 503}});
  Put(10);
  StartRelay();
  AWAIT(Printed("HTTP 503 (ServerBusy) when asked to delete a message") && Delivered() == 10);
  Emulator("queue", {{"reveal_all", true}});
  AWAIT(Count("lent") == 20);
  Emulator("queue", {{"delete_status", 0}});
  AWAIT(Count("messages") == 0);
  EXPECT_EQ(Total("durable"), 9);
}

TEST_F(Queue, AHaltedQueueGivesBackWhatItHoldsAndReceivesNoMore) {
  Source()["delete_after"] = "'ack'";
  Source()["on_bad_event"] = "'stop'";
  Source()["schema"] = "{ n = 'tinyint' }";
  Emulator("queue", {{"bodies", {R"({"n":1})", R"({"n":"PRIVATE"})", R"({"n":3})"}}});
  StartRelay();
  AWAIT(Count("given_back") == 2 && Count("messages") == 2);
  EXPECT_TRUE(Printed("held at sequence 1: bad event: column n (TINYINT)"));
  const int receives = Count("receives");
  StopRelay();
  EXPECT_EQ(Count("receives"), receives);
  EXPECT_EQ(Column("n"), std::vector<Json>{1});

  Source()["on_bad_event"] = "'dead_letter'";
  StartRelay();
  AWAIT(Count("messages") == 0);
  EXPECT_THAT(Column("n"), ElementsAre(1, 3));
}

TEST_F(Queue, AnEmptyQueueIsPolledAtItsInterval) {
  Source()["poll_interval_ms"] = "3600000";
  StartRelay();
  AWAIT(Printed("connected to queue jobs"));
  Put(1);
  EXPECT_EQ(Pending(), 0);
  StopRelay();
  EXPECT_EQ(Count("receives"), 1);
}

TEST_F(Queue, AClockThatIsYearsOffIsCorrectedFromTheService) {
  Emulator("queue", {{"clock_ahead_s", 200'000'000}});
  Put(5);
  StartRelay();
  AWAIT(Delivered() == 5 && Count("messages") == 0);
  EXPECT_TRUE(Printed("this box's clock is wrong"));
}

TEST_F(Queue, KillingTheRelayLosesNoDeletedMessage) {
  Emulator("queue", {{"delay_ms", 5}});
  for (int round = 0; round < 6; ++round) {
    Put(600);
    StartRelay();
    AWAIT(Count("messages") < 500 - 60 * round);
    KillRelay();
    Emulator("queue", {{"reveal_all", true}});
  }
  StartRelay();
  AWAIT(Count("messages") == 0 && Pending() == 0);
  const std::vector<Json> bodies = Column("body");
  EXPECT_EQ(std::set(bodies.begin(), bodies.end()).size(), produced_);
}

}  // namespace
}  // namespace forebay::testing
