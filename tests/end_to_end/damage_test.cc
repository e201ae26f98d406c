#include <fstream>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

namespace fs = std::filesystem;

// Twenty events that do not compress, so that each can be found in the files, in blocks of two.
class Damage : public Site {
 protected:
  static std::string Body(int number) { return "\xFF" + RandomBytes(1999, number); }

  // After one start the backlog is in the write-ahead file; after two, in a blob file.
  void StoreBacklog(int starts) {
    Emulator("zerobus", {{"outage", true}});
    if (http_port_ == 0) Source()["max_batch_size"] = "2";
    if (http_port_ == 0) Source()["poll_timeout_ms"] = "1000";
    for (int i = 0; i < 20 && http_port_ == 0; ++i) {
      const std::string message = std::string("\0\x53\x75\xB0\0\0\x07\xD0", 8) + Body(i);
      Emulator("hubs/events", {{"partition", 0}, {"amqp_base64", {Base64(message)}}});
    }
    StartRelay();
    for (int i = 0; i < 20 && http_port_ != 0; ++i) Post(Body(i));
    AWAIT(Pending() == 20);
    KillRelay();
    if (starts == 2) {
      StartRelay();
      StopRelay();
    }
  }

  // Flips the first byte of `text`, or the file's tenth if that is empty.
  void Flip(const std::string& kind, const std::string& text) {
    int flipped = 0;
    for (const auto& file : fs::directory_iterator(folder_ / "log")) {
      std::string bytes = Slurp(file.path());
      const std::size_t at = text.empty() ? 9 : bytes.find(text);
      if (CountOf(file.path().filename(), kind) == 0 || at >= bytes.size()) continue;
      bytes[at] ^= 4;
      std::ofstream(file.path()) << bytes;
      ++flipped;
    }
    EXPECT_GT(flipped, 0);
  }
  void FlipEvent(const std::string& kind, int number) { Flip(kind, Body(number).substr(900, 16)); }

  void ExpectDeliveredExcept(const std::vector<int>& lost) {
    Emulator("zerobus", {{"outage", false}});
    std::vector<Json> expected;
    for (int i = 0; i < 20; ++i) {
      if (std::ranges::count(lost, i) == 0) expected.emplace_back(Base64(Body(i)));
    }
    AWAIT(Delivered() >= std::ssize(expected) && Pending() == 0);
    std::vector<Json> bodies = Column("body");
    std::ranges::sort(expected);
    std::ranges::sort(bodies);
    EXPECT_TRUE(bodies == expected);
    EXPECT_EQ(Forebay({"wal", "verify"}).status, 0);
  }
};

TEST_F(Damage, ABlockIsFetchedAgainWhileTheRestDrainsAndTheCheckpointWaits) {
  UseLakebase();
  StoreBacklog(2);
  EXPECT_EQ(Forebay({"wal", "verify"}).output, "No damage was found.\n");
  FlipEvent(".blob", 7);
  Emulator("eventhubs", {{"outage", true}});
  const auto expect_named = [this] {
    const Outcome verify = Forebay({"wal", "verify"});
    EXPECT_EQ(verify.status, 1);
    EXPECT_THAT(verify.output, HasSubstr("source telemetry partition 0 sequence 6 to 7"));
  };
  expect_named();
  StartRelay();
  expect_named();
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Delivered() == 18 && Checkpointed() == 6);
  EXPECT_TRUE(Printed("sequence 6 to 7 is damaged in the log; fetching it from the hub again"));
  StopRelay();
  EXPECT_EQ(Checkpointed(), 6);

  Emulator("eventhubs", {{"outage", false}});
  StartRelay();
  ExpectDeliveredExcept({});
  Produce(4);
  AWAIT(Checkpointed() == 24);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(Damage, NumbersThatAFailOverReusedAreNotFetchedAsTheOldEvents) {
  StoreBacklog(2);
  FlipEvent(".blob", 17);
  Emulator("hubs/events", {{"partition", 0}, {"lose_from", 10}});
  StartRelay();
  AWAIT(Printed("no longer has the event that was read as sequence 19"));
  StopRelay();
  Produce(30, 0);
  StartRelay();
  AWAIT(CountOf(RelayOutput(), "no longer has the event that was read as sequence 19") == 2);
  ExpectDeliveredExcept({16, 17});
  AWAIT(Losses() == Strings{"0: 16 to 17"});
}

TEST_F(Damage, TheLastRecordOfTheWriteAheadFileIsNotTakenForATornWrite) {
  UseHttpSource();
  StoreBacklog(1);
  FlipEvent(".log", 19);
  const Outcome verify = Forebay({"wal", "verify", "--json"});
  EXPECT_EQ(verify.status, 1);
  EXPECT_EQ(Json::parse(verify.output)["first"], 19);
  StartRelay();
  ExpectDeliveredExcept({19});
  EXPECT_THAT(Losses(), ElementsAre("0: 19 to 19"));
  EXPECT_TRUE(Printed("LOST sequence 19 to 19: damaged in the log"));
}

TEST_F(Damage, ARunningRelayRebuildsALogWhoseIndexIsDamaged) {
  UseHttpSource();
  StoreBacklog(2);
  Flip(".sst", std::string("I\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\5", 17));
  Emulator("zerobus", {{"outage", false}});
  StartRelay();
  AWAIT(Printed("log: rebuilt: it lacks 0 ranges"));
  ExpectDeliveredExcept({});
  AWAIT(Post("more").status == 200);
}

TEST_F(Damage, ARebuildDoesNotForgetThatAReloadNeedsARestart) {
  UseHttpSource();
  StartRelay();
  config_["wal"]["max_size"] = "'1GiB'";
  ReloadRelay();
  std::error_code refilled;
  fs::remove_all(folder_ / "log", refilled);
  AWAIT(Printed("log: rebuilt") && Post("more").status == 200);
  AWAIT(Json::parse(Forebay({"status", "--json"}).output)["needs_restart"] ==
        Json({"wal.max_size"}));
}

TEST_F(Damage, SalvageRebuildsAStoreThatWillNotOpenAndKeepsTheOriginal) {
  UseHttpSource();
  StoreBacklog(2);
  Flip("MANIFEST", "");
  FlipEvent(".blob", 3);
  EXPECT_THAT(Forebay({"wal", "ls"}).errors, HasSubstr("the log is damaged"));
  const std::string current = Slurp(folder_ / "log/CURRENT");
  const Outcome salvage = Forebay({"wal", "salvage"});
  EXPECT_EQ(salvage.status, 0) << salvage.errors;
  EXPECT_THAT(salvage.output, HasSubstr("partition 0 sequence 3 to 3"));
  EXPECT_EQ(Slurp(folder_ / "log/original-1/CURRENT"), current);
  EXPECT_GT(FolderBytes(folder_ / "log/original-1"), 40'000);
  StartRelay();
  EXPECT_THAT(Forebay({"wal", "salvage"}).errors, HasSubstr("stop the relay first"));
  ExpectDeliveredExcept({3});
}

}  // namespace
}  // namespace forebay::testing
