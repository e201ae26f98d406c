// The limits, refusals and ways in that a real Azure site has.
#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Azure : public Site {
 protected:
  int HubCounter(const std::string& name) { return Emulator()["eventhubs"].value(name, 0); }
  void UseQueue() {
    Source() = {{"type", "'queue'"},
                {"queue_name", "'jobs'"},
                {"table", Quote(kTable)},
                {"poll_interval_ms", "50"},
                {"operation_timeout_ms", "2000"},
                {"connection_string", "'${QUEUE_CONNECTION_STRING}'"}};
  }
};

TEST_F(Azure, ABacklogBehindAThinLinkNeedsOneConnection) {
  Source()["connection_string"] =
      ThroughBadLink("EVENTHUB_CONNECTION_STRING", {"--kilobits", "1000", "--round-trip", "0.6"});
  // Each event takes two seconds to cross, so every reply waits longer than this behind them.
  Source()["operation_timeout_ms"] = "3000";
  StartRelay();
  AWAIT(Printed("connected to hub"));
  Produce(8, {}, 250'000);
  ExpectAllDelivered();
  EXPECT_EQ(HubCounter("connections"), 1);
}

TEST_F(Azure, SixtyFourPartitionsStayWellUnderTheManagementLimit) {
  StartEmulator({"--partitions", "64"});
  Produce(640);
  StartRelay();
  ExpectAllDelivered();
  EXPECT_EQ(HubCounter("throttled_calls"), 0);
  EXPECT_LE(HubCounter("management_calls"), 3 * 64);
}

TEST_F(Azure, AThrottledRelayWaitsAsItIsToldAndGoesOnReading) {
  StartRelay();
  Produce(4);
  ExpectAllDelivered();
  Emulator("eventhubs", {{"busy_calls", 1}});
  AWAIT(Printed("waiting: the service is throttling, and asks for a wait of 10 s"));
  const Instant told_at = Now();
  Produce(4);
  ExpectAllDelivered();
  AWAIT(Printed("management calls of source telemetry: ok"));
  EXPECT_GT(Now() - told_at, 5s);
  EXPECT_EQ(HubCounter("connections"), 1);
}

TEST_F(Azure, OnePartitionThatCannotBeDescribedStopsNoOther) {
  StartRelay();
  Produce(4);
  ExpectAllDelivered();
  Emulator("hubs/events", {{"partition", 2}, {"undescribable", true}});
  Emulator("eventhubs", {{"detach_links", true}});
  AWAIT(Printed("it cannot be described") || Printed("partition 2: waiting"));
  Produce(40);
  AWAIT(Delivered() == 34);
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("it cannot be described"));
  Emulator("hubs/events", {{"undescribable", false}});
  ExpectAllDelivered();
}

TEST_F(Azure, ConnectionsThatDieAtAttachAreNeverCalledOk) {
  StartRelay();
  Produce(4);
  ExpectAllDelivered();
  Emulator("eventhubs", {{"close_at_attach", true}, {"detach_links", true}});
  AWAIT(HubCounter("connections") >= 5);
  EXPECT_EQ(CountOf(RelayOutput(), "source telemetry: ok"), 1);
}

TEST_F(Azure, EventsThatExpireJustPastTheDescribedBeginningAreAGap) {
  Produce(10, 0);
  Emulator("hubs/events", {{"partition", 0}, {"stale_begin", 0}, {"expire_through", 2}});
  StartRelay();
  AWAIT(Printed("retention removed sequence 0 to 2"));
  EXPECT_EQ(Delivered(), 0);
}

TEST_F(Azure, EachRefusalOfTheHubNamesItsOwnCause) {
  for (const auto& [fault, cause] :
       Keys{{"firewall", "IP firewall"}, {"local_auth_disabled", "turned SAS keys off"}}) {
    Emulator("eventhubs", {{fault, true}});
    EXPECT_THAT(Forebay({"check"}).output,
                ::testing::AllOf(HasSubstr(cause), HasSubstr("TrackingId 5e1f-77_G4"),
                                 Not(HasSubstr("check the key"))));
    Emulator("eventhubs", {{fault, false}});
  }
}

TEST_F(Azure, EachRefusalOfTheQueueNamesItsOwnCause) {
  UseQueue();
  for (const auto& [code, cause] : Keys{{"AuthorizationFailure", "account's firewall"},
                                        {"KeyBasedAuthenticationNotPermitted", "turned keys"}}) {
    Emulator("queue", {{"status", 403}, {"error_code", code}});
    EXPECT_THAT(Forebay({"check"}).output, ::testing::AllOf(HasSubstr(cause), HasSubstr(code)));
  }
}

TEST_F(Azure, LargeQueueMessagesCrossALinkTooThinForAWholeBatch) {
  UseQueue();
  Source()["connection_string"] = ThroughBadLink("QUEUE_CONNECTION_STRING", {"--kilobits", "2000"});
  Source()["visibility_timeout_seconds"] = "5";
  Emulator("queue", {{"generate", 24}, {"size", 50'000}});
  StartRelay();
  AWAIT(Delivered() == 24);
}

TEST_F(Azure, ACustomEndpointIsDialledButTheNamespaceIsNamedAndVerified) {
  const std::string name = "site.servicebus.windows.net";
  StartEmulator({"--tls", "--tls-names", "IP:127.0.0.1,DNS:" + name});
  config_["network"]["ca_file"] = "'certificate.pem'";
  const std::string pasted = settings_["EVENTHUB_WEBSOCKET_CONNECTION_STRING"];
  const std::string address(Split(pasted, '/')[2]);
  Source()["custom_endpoint"] = Quote(address);
  Source()["connection_string"] =
      Quote(ReplaceAll(pasted, address, "other.invalid") + "; transporttype = AmqpWebSockets");
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("is not trusted"));
  Source()["connection_string"] = ReplaceAll(Source()["connection_string"], "other.invalid", name);
  StartRelay();
  Produce(8);
  ExpectAllDelivered();
  EXPECT_EQ(HubCounter("opened as " + name), 1);
  EXPECT_EQ(HubCounter("websockets"), 1);
}

TEST_F(Azure, SendWaitsWhenThrottledAndShowsWhyItIsRefused) {
  Emulator("eventhubs", {{"busy_sends", 7}});
  EXPECT_EQ(Forebay({"send", "telemetry", "--count", "500"}).output,
            "Sent 500 events to telemetry.\n");
  const std::vector<int> ends = Emulator()["hubs"]["events"];
  EXPECT_THAT(ends, ::testing::Each(124));
  Emulator("eventhubs", {{"firewall", true}});
  EXPECT_THAT(Forebay({"send", "telemetry", "--count", "1"}).errors,
              HasSubstr("Ip has been prevented to connect"));
  UseQueue();
  Emulator("queue", {{"busy_puts", 7}});
  EXPECT_EQ(Forebay({"send", "telemetry", "--count", "50"}).status, 0);
  EXPECT_EQ(Emulator()["queue"]["messages"], 50);
}

}  // namespace
}  // namespace forebay::testing
