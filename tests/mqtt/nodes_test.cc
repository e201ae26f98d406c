#include "sources/mqtt/messages/nodes.h"

#include <random>

#include "base/crypto.h"
#include "base/text.h"
#include "tests/mqtt/memo_store.h"
#include "tests/support/sparkplug_payloads.h"

namespace forebay::mqtt {
namespace {

using testing::BirthOf;
using testing::Data;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::string WithBdSeq(const std::string& bytes, int bd_seq) {
  sparkplug::Payload payload;
  payload.ParseFromString(bytes);
  payload.add_metrics()->set_name("bdSeq");
  payload.mutable_metrics()->rbegin()->set_long_value(bd_seq);
  return payload.SerializeAsString();
}

class SparkplugNodes : public ::testing::Test {
 protected:
  void SetUp() override { Restart(); }
  void Restart(const std::vector<std::string>& filters = {"spBv1.0/#"},
               std::size_t max_bytes = 1 << 20) {
    nodes_.emplace(store_.state(), clock_, Nodes::Options{filters, max_bytes, 1min},
                   [this](const MqttMessage& message) {
                     if (message.topic.find("DATA") == std::string::npos) return;
                     sparkplug::Payload payload;
                     payload.ParseFromString(message.body);
                     const std::string name = message.known.empty() ? "?" : message.known[0].name;
                     out_.push_back(fmt::format("{}{}", name, payload.seq()));
                   });
    ASSERT_OK(nodes_->Load());
  }
  void Commit() {
    const Nodes::News news = nodes_->TakeNews();
    store_.Write(news.memos);
    for (const Nodes::Gap& gap : news.gaps) gaps_.push_back(gap.at_least);
  }
  void Receive(const std::string& type_and_node, const std::string& body, int qos = 0) {
    nodes_->OnMessage({"spBv1.0/g/" + type_and_node, body, qos});
    Commit();
  }
  void Certificate(const std::string& type_and_node, const std::string& body,
                   bool retained = true) {
    nodes_->OnCertificate(
        {"$sparkplug/certificates/spBv1.0/g/" + type_and_node, body, 0, retained});
  }
  void Wait(Duration time = SeqOrder::kLongestWait) {
    clock_.now += time;
    nodes_->Step();
    Commit();
  }
  // The data messages put out since the last call, each as its name and seq.
  std::string Out() { return Join(std::exchange(out_, {}), " "); }
  std::string Asked() {
    clock_.now += 1s;
    return nodes_->rebirths().TakeRequest().value_or(MqttMessage()).topic;
  }
  void BornWithData() {
    Receive("NBIRTH/n", BirthOf("T", 0, 100));
    Receive("NDATA/n", Data(1, 101));
    ASSERT_EQ(Out(), "T1");
  }

  testing::MemoStore store_;
  testing::ManualClock clock_;
  std::optional<Nodes> nodes_;
  std::vector<std::string> out_;
  std::vector<int> gaps_;
};

TEST_F(SparkplugNodes, AGapAcrossARestartIsALossAndAliasesLoseTheirNames) {
  BornWithData();
  Restart();
  Receive("NDATA/n", Data(62));
  Receive("NDATA/n", Data(63));
  Wait(1s);
  EXPECT_THAT(gaps_, IsEmpty());
  Wait(1s);
  EXPECT_THAT(gaps_, ElementsAre(60));
  EXPECT_EQ(Asked(), "spBv1.0/g/NCMD/n");
  Restart();
  Receive("NDATA/n", Data(64));
  Receive("NBIRTH/n", BirthOf("P", 0));
  Receive("NDATA/n", Data(1));
  EXPECT_EQ(Out(), "?62 ?63 ?64 P1");
  EXPECT_EQ(Asked(), "");
}

TEST_F(SparkplugNodes, NamesLastWhileSeqGoesOnAndOneRebirthConfirmsThem) {
  BornWithData();
  EXPECT_EQ(Asked(), "");
  Restart();
  for (int seq = 2; seq < 300; ++seq) Receive("NDATA/n", Data(seq));
  EXPECT_EQ(Out().find('?'), std::string::npos);
  EXPECT_THAT(gaps_, IsEmpty());
  EXPECT_EQ(Asked(), "spBv1.0/g/NCMD/n");
  Wait(1h);
  Receive("NDATA/n", Data(300));
  EXPECT_EQ(Asked(), "");
}

TEST_F(SparkplugNodes, ASeqThatAnotherBirthWouldGiveTooProvesNothing) {
  Receive("NBIRTH/n", BirthOf("T", 0));
  Restart();
  Receive("NDATA/n", Data(1));
  EXPECT_EQ(Out(), "?1");
  BornWithData();
  nodes_->OnDisconnected();
  Receive("NDATA/n", Data(1));
  Receive("NDATA/n", Data(2));
  EXPECT_EQ(Out(), "?1 ?2");
}

TEST_F(SparkplugNodes, ASeqThatComesRoundToTheMissingNumberFillsNoGap) {
  for (const int first : {3, 100, 250}) {
    BornWithData();
    for (int seq = first; seq < 262; ++seq) Receive("NDATA/n", Data(seq));
    Wait();
    EXPECT_EQ(std::ssize(out_), 262 - first);
    EXPECT_EQ(Out().find('T'), std::string::npos);
  }
  EXPECT_THAT(gaps_, ElementsAre(1, 98, 248));
}

TEST_F(SparkplugNodes, ReorderedMessagesAreNoLossAndKeepTheirNames) {
  BornWithData();
  Receive("DDATA/n/d", Data(3, 103));
  Receive("DBIRTH/n/d", BirthOf("D", 2, 102));
  Receive("NDATA/n", Data(1, 201));
  Receive("NBIRTH/n", BirthOf("P", 0, 200));
  Receive("NDATA/n", Data(4, 104));
  Receive("NDATA/n", Data(3, 203), /*qos=*/1);
  EXPECT_EQ(Out(), "D3 P1 ?4 ?3") << "a message at QoS 1 cannot wait";
  Receive("NDATA/n", Data(2, 202));
  Receive("NDATA/n", Data(4, 204));
  Receive("NDATA/n", Data(4, 204));
  Wait();
  EXPECT_EQ(Out(), "P2 P4 P4");
  EXPECT_THAT(gaps_, IsEmpty());
}

TEST_F(SparkplugNodes, WhatWaitsIsPutOutBeforeANewBirthAndAtADisconnect) {
  BornWithData();
  Receive("NDATA/n", Data(3, 103));
  Receive("NBIRTH/n", BirthOf("P", 2, 200));
  Receive("NDATA/n", Data(5, 205));
  nodes_->OnDisconnected();
  Commit();
  EXPECT_EQ(Out(), "?3 ?5");
  EXPECT_THAT(gaps_, ElementsAre(1, 2));
}

TEST_F(SparkplugNodes, DataOfAMissedOrOvertakenBirthTakesNoOldName) {
  BornWithData();
  Receive("NDATA/n", Data(1, 201));
  Receive("NDATA/n", Data(2, 202));
  Wait();
  EXPECT_EQ(Out(), "?1 ?2");
  BornWithData();
  Receive("NDATA/n", Data(3, 103));
  Receive("NDATA/n", Data(2, 202));
  Wait();
  EXPECT_EQ(Out(), "?3 ?2");
  Receive("NBIRTH/n", BirthOf("New", 0, 400));
  Receive("NBIRTH/n", BirthOf("Old", 0, 300));
  Receive("NDATA/n", Data(1, 401));
  EXPECT_EQ(Out(), "?1");
}

TEST_F(SparkplugNodes, ANodeThatNeverCountsKeepsItsNames) {
  Receive("NBIRTH/n", BirthOf("T", 0, 100));
  Receive("NDATA/n", Data(0, 101));
  Receive("NDATA/n", Data(0, 102));
  EXPECT_EQ(Out(), "T0 T0");
  EXPECT_THAT(gaps_, IsEmpty());
}

TEST_F(SparkplugNodes, ADeathEndsItsOwnBirthOnly) {
  Receive("NBIRTH/n", WithBdSeq(BirthOf("T", 0), 5));
  Receive("DBIRTH/n/d", BirthOf("D", 1));
  Receive("NDEATH/n", WithBdSeq("", 4));
  Receive("DDATA/n/d", Data(2));
  Receive("DDEATH/n/d", testing::Numbered(3, 0).SerializeAsString());
  Receive("DDATA/n/d", Data(4));
  Receive("NDATA/n", Data(5));
  Receive("NDEATH/n", WithBdSeq("", 5));
  Restart();
  Receive("NDATA/n", Data(6));
  EXPECT_EQ(Out(), "D2 ?4 T5 ?6");
}

TEST_F(SparkplugNodes, ACertificateNamesWhatWasSentAfterIt) {
  BornWithData();
  Restart();
  Certificate("NBIRTH/n", BirthOf("P", 0, 200));
  Certificate("DBIRTH/n/d", BirthOf("D", 1, 201));
  Certificate("DBIRTH/n/old", BirthOf("O", 1, 150));
  Receive("NDATA/n", Data(9, 190));
  Wait();
  Receive("NDATA/n", Data(10, 210));
  Receive("DDATA/n/d", Data(11, 211));
  Receive("DDATA/n/old", Data(12, 212));
  EXPECT_EQ(Out(), "?9 P10 D11 ?12");
}

TEST_F(SparkplugNodes, ACertificateThatMayBeOutOfDateNamesNothing) {
  const std::vector<std::function<void()>> outdate = {
      [&] { Certificate("NBIRTH/n", BirthOf("P", 0, 50)); },
      [&] { Certificate("NBIRTH/n", BirthOf("Q", 0, 205), /*retained=*/false); },
      [&] { Receive("NDEATH/n", ""); }, [&] { nodes_->OnDisconnected(); },
      [&] { Receive("NDATA/n", Data(2, 102)); }};
  for (const auto& event : outdate) {
    BornWithData();
    Restart();
    Certificate("NBIRTH/n", BirthOf("P", 0, 200));
    event();
    Out();
    Receive("NDATA/n", Data(9, 210));
    Wait();
    EXPECT_EQ(Out(), "?9");
  }
}

TEST_F(SparkplugNodes, ABirthThatNoSeqVouchesForNamesNothing) {
  // As Forebay 0.2.0 stored it, or as a salvage may bring it back beside a newer seq.
  const storage::Memos births(Digest("births of s"));
  sparkplug::Payload summary;
  summary.ParseFromString(BirthOf("Old", 0));
  summary.clear_seq();
  summary.set_uuid("g/n/");
  const storage::Mutation old =
      births.Put({storage::Memos::NameOf(Digest("g/n/")), summary.SerializeAsString()});
  for (int round = 0; round < 2; ++round) {
    store_.Write({old});
    Restart();
    Receive("NDATA/n", Data(2));
    EXPECT_EQ(Out(), "?2");
    BornWithData();
  }
}

TEST_F(SparkplugNodes, FiltersThatBringOnlyPartOfANodeShowNoLoss) {
  Restart({"spBv1.0/g/+/n/d"});
  Receive("DBIRTH/n/d", BirthOf("D", 1));
  Receive("DDATA/n/d", Data(7));
  nodes_->OnDisconnected();
  Receive("DDATA/n/d", Data(8));
  EXPECT_EQ(Out(), "D7 ?8");
  EXPECT_EQ(Asked(), "spBv1.0/g/NCMD/n");
  Restart({"$share/all/spBv1.0/#"});
  BornWithData();
  Receive("NDATA/n", Data(3));
  Wait();
  EXPECT_EQ(Out(), "?3");
  EXPECT_EQ(Asked(), "");
  EXPECT_THAT(gaps_, IsEmpty());
}

TEST_F(SparkplugNodes, EveryNodeIsAskedInTurnAndNoneTooOften) {
  std::map<std::string, int> requests;
  for (int second = 0; second < 160; ++second) {
    for (int node = 0; node < 80; ++node)
      nodes_->OnMessage({fmt::format("spBv1.0/g/NDATA/{}", node), Data(second)});
    ++requests[Asked()];
  }
  EXPECT_EQ(requests.size(), 80);
  for (const auto& [topic, count] : requests) EXPECT_EQ(count, 2) << topic;
}

TEST_F(SparkplugNodes, ANodeWhoseBirthsDoNotHelpIsAskedLessAndLessUntilAGap) {
  int requests = 0;
  for (int minute = 0; minute < 200; ++minute) {
    Receive("NDATA/n", Data(minute));
    requests += Asked().empty() ? 0 : 1;
    Wait(1min);
  }
  EXPECT_EQ(requests, 9);
  Receive("NDATA/n", Data(210));
  Wait();
  EXPECT_EQ(Asked(), "spBv1.0/g/NCMD/n");
}

TEST_F(SparkplugNodes, DataThatCannotBeReadIsNoGap) {
  BornWithData();
  for (const int seq : {3, 4}) {  // the first took a seq, and the second did not
    Receive("NDATA/n", "\xff");
    Receive("NDATA/n", Data(seq));
  }
  Wait();
  EXPECT_EQ(Out(), "?0 T3 ?0 T4");
  EXPECT_THAT(gaps_, IsEmpty());
}

TEST_F(SparkplugNodes, ABrokerThatHangsUpOnRequestsGetsNoneForAnHour) {
  for (int round = 0; round < 2; ++round) {
    Wait(1min);
    Receive("NDATA/n", Data(round));
    EXPECT_NE(Asked(), "");
    EXPECT_EQ(nodes_->rebirths().OnDisconnected(), round == 1);
  }
  Receive("NDATA/n", Data(2));
  Wait(59min);
  EXPECT_EQ(Asked(), "");
  Wait(1min);
  EXPECT_NE(Asked(), "");
}

TEST_F(SparkplugNodes, SilentNodesMakeRoomForNewOnes) {
  Restart({"#"}, 4096);
  for (int node = 0; node < 200; ++node, clock_.now += 1s)
    Receive(fmt::format("NBIRTH/{}", node), BirthOf("T", 0));
  Receive("NDATA/199", Data(1));
  Receive("NDATA/0", Data(1));
  EXPECT_EQ(Out(), "T1 ?1");
}

// Each birth has a name of its own, and each message's time tells which birth it follows.
TEST_F(SparkplugNodes, DropsAndReorderingNeverGiveAWrongNameOrLoseAMessage) {
  std::mt19937 random(1);
  std::vector<MqttMessage> sent;
  std::map<std::uint64_t, std::string> right_names;
  std::string name;
  for (int time = 1, seq = 0; time < 20'000; ++time, ++seq) {
    // A birth just after seq 0 can pass unseen, as docs/sparkplug.md says: its data goes on
    // counting.
    const bool is_birth = time == 1 || (seq % 256 > 8 && seq % 256 < 248 && random() % 50 == 0);
    if (is_birth) name = std::to_string(time), seq = 0;
    right_names[time] = name;
    if (random() % 100 == 0) continue;
    sent.push_back({is_birth ? "spBv1.0/g/NBIRTH/n" : "spBv1.0/g/NDATA/n",
                    is_birth ? BirthOf(name, 0, time) : Data(seq, time)});
    if (sent.size() > 3 && random() % 10 == 0)
      std::swap(sent.back(), sent.rbegin()[1 + random() % 3]);
  }
  std::size_t stored = 0;
  std::size_t named = 0;
  Nodes nodes(store_.state(), clock_, {{"#"}, 1 << 20}, [&](const MqttMessage& message) {
    ++stored;
    if (message.known.empty()) return;
    ++named;
    sparkplug::Payload payload;
    payload.ParseFromString(message.body);
    EXPECT_EQ(message.known[0].name, right_names[payload.timestamp()]);
  });
  for (const MqttMessage& message : sent) {
    nodes.OnMessage(message);
    clock_.now += 100ms;
    nodes.Step();
  }
  nodes.OnDisconnected();
  EXPECT_EQ(stored, sent.size());
  EXPECT_GT(named, stored / 4);
}

}  // namespace
}  // namespace forebay::mqtt
