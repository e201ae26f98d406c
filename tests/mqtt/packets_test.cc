#include "sources/mqtt/messages/packets.h"

#include <random>

#include "sources/mqtt/messages/topics.h"
#include "tests/support/basics.h"
#include "tests/support/hex.h"

namespace forebay::mqtt {
namespace {

using ::testing::ElementsAre;
using testing::Hex;
using testing::Must;
using ::testing::Pair;

// A CONNACK with a keepalive of 30 s, 10 messages in flight and no subscription ids; a resent
// message with properties; a SUBACK that refuses; a PINGRESP.
const std::string kStream =
    Hex("200b 0100 08 13001e 21000a 2900"
        "3a1c 0003'a/b' 0007 12 0101 0b8101 030001't' 260001'k'0003'v'01'w' 'hi'"
        "9004 0002 00 87 d000");

Result<std::vector<Packet>> ReadAll(PacketReader& reader, std::string_view bytes,
                                    std::size_t step) {
  std::vector<Packet> packets;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    reader.Add(bytes.substr(at, step));
    while (true) {
      ASSIGN_OR_RETURN(auto packet, reader.Next());
      if (!packet) break;
      packets.push_back(*std::move(packet));
    }
  }
  return packets;
}

TEST(MqttPackets, TheyAreReadHoweverTheyAreCut) {
  for (const std::size_t step : {1, 3, 1000}) {
    PacketReader reader(Version::k5);
    const std::vector<Packet> packets = Must(ReadAll(reader, kStream, step));
    ASSERT_EQ(packets.size(), 4);
    const Welcome& welcome = packets[0].welcome;
    EXPECT_TRUE(welcome.session_present && !welcome.has_subscription_ids);
    EXPECT_EQ(welcome.keepalive, 30s);
    EXPECT_EQ(welcome.receive_maximum, 10);
    const MqttMessage& message = packets[1].message;
    EXPECT_EQ(std::tie(message.topic, message.body, message.content_type),
              std::tuple("a/b", "hi", "t"));
    EXPECT_TRUE(message.resent && message.qos == 1 && message.packet_id == 7);
    EXPECT_THAT(message.subscription_ids, ElementsAre(129));
    // A control character does not end the connection, or the broker would resend it for ever.
    EXPECT_THAT(message.properties, ElementsAre(Pair("k", "v\1w")));
    EXPECT_EQ(std::tie(packets[2].id, packets[2].code), std::tuple(2, 0x87));
  }
}

TEST(MqttPackets, AMessageThatIsTooLargeKeepsItsIdAndSpoilsNoOther) {
  for (const std::size_t size : {kMaxBodyBytes + 1, kMaxBodyBytes + (2 << 20)}) {
    PacketReader reader(Version::k311);
    const std::string stream = EncodePublish(Version::k311, 9, {"big", std::string(size, 'x'), 1}) +
                               EncodePublish(Version::k311, 10, {"small", "y", 1});
    const std::vector<Packet> packets = Must(ReadAll(reader, stream, 100'000));
    ASSERT_EQ(packets.size(), 2);
    EXPECT_TRUE(packets[0].message.too_large && packets[0].message.body.empty());
    EXPECT_EQ(packets[0].message.packet_id, 9);
    EXPECT_EQ(packets[1].message.body, "y");
  }
}

TEST(MqttPackets, WhatIsNotMqttIsRefused) {
  for (const char* bytes :
       {"30ffffffff01", "3003 0009 61", "3605 0001'a' 0001", "1000", "9002 0001"}) {
    PacketReader reader(Version::k311);
    EXPECT_FALSE(ReadAll(reader, Hex(bytes), 1).ok()) << bytes;
  }
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string stream = kStream;
    for (int i = 0; i < 3; ++i) stream[random() % stream.size()] = static_cast<char>(random());
    PacketReader reader(Version::k5);
    refused += ReadAll(reader, stream, 7).ok() ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
}

TEST(MqttTopics, FiltersMatchCoverAndOverlap) {
  EXPECT_TRUE(Matches("a/#", "a") && Matches("a/+", "a/") && Matches("$share/g/+/b", "a/b"));
  EXPECT_FALSE(Matches("a/+", "a") || Matches("a/+", "a/b/c") || Matches("#", "$SYS/x"));
  EXPECT_TRUE(Covers("a/#", "a/+/c") && Covers("+/+", "a/+") && Covers("#", "a/#"));
  EXPECT_FALSE(Covers("a/+", "a/#") || Covers("a/b", "a/+") || Covers("a/+/#", "a/#"));
  EXPECT_TRUE(Overlap("a/+/c", "a/b/+") && Overlap("a", "a/#") && Overlap("$share/g/a", "+"));
  EXPECT_FALSE(Overlap("a/+", "b/+") || Overlap("a", "a/+") || Overlap("#", "$sparkplug/#"));
  EXPECT_TRUE(IsValidFilter("+/a/#") && IsValidFilter("$share/g/#"));
  for (const char* filter : {"", "a#", "#/a", "a/+b", "$share/g", "$share//a", "a\n"})
    EXPECT_FALSE(IsValidFilter(filter)) << filter;
}

}  // namespace
}  // namespace forebay::mqtt
