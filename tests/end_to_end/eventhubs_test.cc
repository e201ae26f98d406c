#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class EventHubs : public Site {
 protected:
  std::int64_t HubCounter(const std::string& name) {
    return Emulator()["eventhubs"].value(name, 0);
  }
};

TEST_F(EventHubs, LatestSkipsOldEventsOnceAndLaterPartitionsAreReadWhole) {
  Emulator("hubs/events", {{"generate", 40}, {"first", 9000}});
  Source()["start_mode"] = "'latest'";
  StartRelay();
  AWAIT(Lanes().size() == 4);
  StopRelay();

  Produce(40);
  Emulator("hubs/events", {{"grow_to", 5}});
  Produce(10, 4);
  StartRelay();
  ExpectAllDelivered();
  Emulator("hubs/events", {{"grow_to", 6}, {"partition", 5}, {"generate", 10}, {"first", 50}});
  produced_ += 10;
  ExpectAllDelivered();
}

TEST_F(EventHubs, EventsAtOrBelowThePositionAreDropped) {
  StartRelay();
  Produce(400);
  ExpectAllDelivered();
  Emulator("eventhubs", {{"deliver_earlier", 30}, {"detach_links", true}});
  AWAIT(HubCounter("attaches") == 8);
  Produce(400);
  ExpectAllDelivered();
}

TEST_F(EventHubs, TokensAreRenewedBeforeTheyExpire) {
  Source()["token_lifetime_seconds"] = "3";
  StartRelay();
  AWAIT(HubCounter("tokens") >= 4 * 5);
  Produce(40);
  ExpectAllDelivered();
  EXPECT_EQ(HubCounter("expired_links"), 0);
  EXPECT_EQ(HubCounter("attaches"), 4);
}

TEST_F(EventHubs, AWrongKeyOrRightSaysSoAndRecoversWithoutARestart) {
  Emulator("eventhubs", {{"listen_key", "another"}});
  Produce(40);
  StartRelay();
  AWAIT(Printed("the token was refused; check the key"));
  Emulator("eventhubs", {{"listen_key", "emulator+SECRET/listen="}});
  ExpectAllDelivered();
  StopRelay();

  Source()["connection_string"] = "'${FOREBAY_SEND_CONNECTION_STRING}'";
  StartRelay();
  AWAIT(Printed("needs the Listen right"));
}

TEST_F(EventHubs, AStringWithEntityPathWorksAsPasted) {
  Source().erase("event_hub_name");
  Source()["connection_string"] = "'${EVENTHUB_CONNECTION_STRING};EntityPath=events'";
  Source()["consumer_group"] = "'forebay'";
  StartRelay();
  Produce(4);
  ExpectAllDelivered();
  EXPECT_EQ(Rows().at(0)["consumer_group"], "forebay");
}

TEST_F(EventHubs, OnlyAnExclusiveRelayEvictsAndTheEvictedOneAdvises) {
  StartRelay();
  AWAIT(HubCounter("attaches") == 4);
  EXPECT_EQ(HubCounter("epoch_attaches"), 0);

  const std::string config = ReplaceAll(Slurp(folder_ / "forebay.toml"), "'log'", "'other'");
  Process rival(
      {{Program("forebay"), "run", "-c",
        folder_.Write("other.toml", ReplaceAll(config, "type =", "exclusive = true\ntype ="))},
       folder_ / "other.log"});
  AWAIT(CountOf(RelayOutput(), "consumer group of its own") == 4);
  EXPECT_EQ(HubCounter("epoch_attaches"), 4);
  EXPECT_EQ(rival.Stop(), 0);
  Produce(40);
  ExpectAllDelivered();
}

TEST_F(EventHubs, ASilentConnectionOrLinkIsReplaced) {
  Source()["operation_timeout_ms"] = "1000";
  StartRelay();
  AWAIT(HubCounter("attaches") == 4);
  Emulator("eventhubs", {{"mute_links", true}});
  Produce(40);
  ExpectAllDelivered();

  Emulator("eventhubs", {{"silence", true}});
  AWAIT(Printed("no answer from $management"));
  Produce(40);
  Emulator("eventhubs", {{"silence", false}});
  ExpectAllDelivered();
}

TEST_F(EventHubs, AFullBlockDoesNotWaitAndAPartOneDoes) {
  Source()["max_batch_size"] = "10";
  Source()["prefetch_count"] = "10";
  Source()["poll_timeout_ms"] = "5000";
  StartRelay();
  Produce(25, 0);
  AWAIT(Delivered() >= 20);
  StopRelay();  // which seals the rest
  EXPECT_EQ(Lanes().at(0)["durable"], 24);
  EXPECT_EQ(Pending(), 5);
}

TEST_F(EventHubs, ATwentyMebibyteEventIsKeptWholeAndStopsNothing) {
  Emulator("eventhubs", {{"max_message_bytes", 21 << 20}});
  const std::string large = Base64(RandomBytes(6 << 20, 1));
  const std::string huge = Base64(RandomBytes(15 << 20, 2));
  StartRelay();
  ASSERT_EQ(Forebay({"send", "telemetry", "--partition", "0", "--connection-string",
                     "${FOREBAY_SEND_CONNECTION_STRING}"},
                    large + "\n" + huge + "\nlast\n")
                .status,
            0);
  AWAIT(Delivered() == 2);
  EXPECT_TRUE(Rows().at(0)["body"] == large);
  EXPECT_EQ(Rows().at(1)["body"], "last");
  AWAIT(Printed("sequence 1 is a dead letter: its body is 20.0 MiB"));
}

}  // namespace
}  // namespace forebay::testing
