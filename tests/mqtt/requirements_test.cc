// Runs the conversations of server_requirements.txt against the broker.
#include "tests/simulation/broker_gateway.h"

namespace forebay::simulation {
namespace {

class Conversation {
 public:
  explicit Conversation(bool is_5) : is_5_(is_5) {
    gateway_.options.max_packet_bytes = 1024;
    gateway_.Boot();
  }

  void Play(const std::string& line) {
    SCOPED_TRACE(line);
    if (line == "restart") {
      gateway_.RunFor(2s);
      gateway_.Boot();
      return lines_.clear();
    }
    if (line.starts_with("wait "))
      return gateway_.RunFor(100ms * std::lround(10 * std::stod(line.substr(5))));
    if (line.starts_with("stored")) return CheckStored(line.substr(6));
    const std::string who = line.substr(0, 1);
    const std::string verb = line.substr(2, line.find(' ', 2) - 2);
    const std::string rest(Trim(line.substr(2 + verb.size())));
    if (verb == "joins" || verb == "resumes" || verb == "begins") return Join(who, verb);
    if (verb == ">" || verb == "writes")
      return Write(who, verb == ">" ? PacketOf(rest) : PacketOf("00 " + rest).substr(2));
    BrokerGateway::Line& client = *lines_.at(who);
    if (verb == "<") {
      EXPECT_EQ(client.TakePacket(), PacketOf(rest));
    } else if (verb == "quiet") {
      EXPECT_EQ(client.received, "");
      EXPECT_FALSE(client.is_closed);
    } else if (verb == "cut") {
      client.is_cut = true;
      gateway_.Settle();
      lines_.erase(who);
    } else {
      ASSERT_EQ(verb, "closed");
      if (is_5_ && !rest.empty()) {
        EXPECT_EQ(client.TakePacket(), PacketOf(rest));
      }
      EXPECT_EQ(client.received, "");
      EXPECT_TRUE(client.is_closed);
      lines_.erase(who);
    }
  }

  void End() {
    for (const auto& [who, line] : lines_) Play(who + " quiet");
  }

 private:
  // MQTT 3.1.1 leaves out what is in [brackets], and MQTT 5 only the brackets.
  std::string PacketOf(std::string script) const {
    script = ReplaceAll(script, "LEVEL", is_5_ ? "05" : "04");
    script = ReplaceAll(script, "TERMS", "21 0400 27 00000400 2A 00");
    for (std::size_t at = script.find('['); !is_5_ && at != std::string::npos;
         at = script.find('['))
      script.erase(at, script.find(']', at) + 1 - at);
    return Packet(ReplaceAll(ReplaceAll(script, "[", ""), "]", ""));
  }

  void Write(const std::string& who, const std::string& bytes) {
    if (!lines_.contains(who)) lines_[who] = gateway_.Dial();
    lines_[who]->unread += bytes;
    gateway_.Settle();
  }

  void Join(const std::string& who, const std::string& verb) {
    Write(who, PacketOf(fmt::format(R"(10 "MQTT" LEVEL {} "{}")",
                                    verb == "joins" ? "02 0000 [{}]" : "00 0000 [{11 00000064}]",
                                    Lower(who))));
    EXPECT_EQ(lines_[who]->TakePacket(),
              PacketOf(fmt::format("20 {} 00 [{{TERMS}}]", verb == "resumes" ? "01" : "00")));
  }

  void CheckStored(const std::string& bodies) const {
    EXPECT_EQ(forebay::Join(gateway_.Bodies(), " "), Trim(bodies));
  }

  const bool is_5_;
  BrokerGateway gateway_;
  std::map<std::string, std::shared_ptr<BrokerGateway::Line>> lines_;
};

TEST(MqttBrokerRequirements, EachConversationGoesAsTheSpecificationsSay) {
  const std::string text = testing::Slurp(testing::InProject("tests/mqtt/server_requirements.txt"));
  int played = 0;
  for (std::size_t at = text.find("\n== "); at != std::string::npos;) {
    const std::size_t end = text.find("\n== ", at + 1);
    const auto lines = Split(std::string_view(text).substr(at + 1, end - at), '\n');
    for (const bool is_5 : {false, true}) {
      const auto is_for_it = [&](std::string_view line) {
        return line.starts_with(is_5 ? "5: " : "3.1.1: ");
      };
      if (std::ranges::none_of(lines, is_for_it)) continue;
      SCOPED_TRACE(fmt::format("{} (MQTT {})", lines.front(), is_5 ? "5" : "3.1.1"));
      Conversation conversation(is_5);
      for (const std::string_view line : lines) {
        if (line.starts_with("  ")) conversation.Play(std::string(Trim(line)));
      }
      conversation.End();
      ++played;
    }
    at = end;
  }
  EXPECT_GT(played, 80);
}

}  // namespace
}  // namespace forebay::simulation
