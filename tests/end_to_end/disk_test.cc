// The real store at its cap, on a full volume, and under a program that deletes its files.
#include <sched.h>
#include <sys/mount.h>

#include <fstream>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kCap = 16 << 20;

class Disk : public Site {
 protected:
  // One event, with the sequence number 0, is delivered before Zerobus goes down.
  void StartHealthyThenLoseZerobus() {
    UseHttpSource();
    config_["wal"]["max_size"] = std::to_string(kCap);
    Source()["schema"] = "{ n = 'int', noise = 'string' }";
    StartRelay();
    AWAIT(Post(Event(0, 10)).status == 200);
    AWAIT(Delivered() == 1 && Pending() == 0);
    Emulator("zerobus", {{"outage", true}});
  }
  static std::string Event(int n, std::size_t noise, bool bad = false) {
    return fmt::format(R"({{"n":{}{},"noise":"{}"}})", n, bad ? ".5" : "",
                       Base64(RandomBytes(noise, n)));
  }
  // Each of the events 0 to `last` is either in the table or in a loss record, and not in both.
  void ExpectEachDeliveredOrLost(int last) {
    Emulator("zerobus", {{"outage", false}});
    AWAIT(Total("acked") == last);
    std::vector<Json> fates = Column("n");
    for (const Json& line : JsonLines(Forebay({"wal", "ls", "--json"}).output)) {
      for (int i = line.value("first", 0); i <= line.value("last", -1); ++i) fates.emplace_back(i);
    }
    std::ranges::sort(fates);
    ASSERT_EQ(fates.size(), last + 1);
    for (int i = 0; i <= last; ++i) ASSERT_EQ(fates[i], i);
  }
};

TEST_F(Disk, DropOldestRefusesNoRequestAndNamesExactlyWhatItDrops) {
  config_["wal"]["when_full"] = "'drop_oldest'";
  StartHealthyThenLoseZerobus();
  for (int n = 1; n <= 300; ++n) {
    ASSERT_EQ(Post(Event(n, 100'000)).status, 200) << n;
    ASSERT_LE(FolderBytes(folder_ / "log"), kCap);
  }
  ExpectEachDeliveredOrLost(300);
  EXPECT_GT(Delivered(), 70);
  EXPECT_EQ(Column("n").back(), 300);
}

TEST_F(Disk, AFullBacklogWhoseEveryOtherEventIsBadDrainsUnderTheCap) {
  StartHealthyThenLoseZerobus();
  int events = 0;
  for (bool taken = true; taken; events += taken ? 2000 : 0) {
    std::string lines;
    for (int n = events + 1; n <= events + 2000; ++n) lines += Event(n, 60, n % 2 == 0) + "\n";
    taken = Post(lines, {{"content-type", "application/x-ndjson"}}).status == 200;
  }
  ASSERT_GT(events, 100'000);
  Emulator("zerobus", {{"outage", false}});
  std::int64_t peak = 0;
  AWAIT((peak = std::max(peak, FolderBytes(folder_ / "log")), Delivered() == 1 + events / 2));
  EXPECT_LE(peak, kCap);
  AWAIT(Pending() == 0);
  EXPECT_EQ(Forebay({"deadletter", "drop", "--all", "--yes"}).output,
            fmt::format("Dropped {}.\n", Counted(events / 2, "dead letter")));
}

TEST_F(Disk, DeletingTheWriteAheadFileLosesNothingEvenIfTheRelayIsThenKilled) {
  StartHealthyThenLoseZerobus();
  for (int n = 1; n <= 40; ++n) {
    ASSERT_EQ(Post(Event(n, 1000)).status, 200);
    for (const auto& file : fs::directory_iterator(folder_ / "log")) {
      if (n == 20 && file.path().extension() == ".log") fs::remove(file.path());
    }
  }
  KillRelay();
  EXPECT_TRUE(Printed("another program deleted"));
  StartRelay();
  ExpectEachDeliveredOrLost(40);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(Disk, AfterTheWholeFolderIsDeletedTheRelayRecoversAndRecordsWhatWent) {
  StartHealthyThenLoseZerobus();
  for (int n = 1; n <= 40; ++n) ASSERT_EQ(Post(Event(n, 50'000)).status, 200);
  std::error_code refilled;
  fs::remove_all(folder_ / "log", refilled);
  AWAIT(Printed("log: rebuilt"));
  for (int n = 41; n <= 60; ++n) AWAIT(Post(Event(n, 1000)).status == 200);
  KillRelay();
  StartRelay();
  ExpectEachDeliveredOrLost(60);
  EXPECT_GE(Delivered(), 21);
  EXPECT_THAT(Forebay({"wal", "ls"}).output, Not(HasSubstr("damaged")));
}

TEST_F(Disk, NoRequestIsConfirmedIntoAFolderThatHasBeenDeleted) {
  StartHealthyThenLoseZerobus();
  std::error_code refilled;
  fs::remove_all(folder_ / "log", refilled);
  const bool confirmed = Post(Event(1, 10)).status == 200;
  KillRelay();
  StartRelay();
  EXPECT_TRUE(!confirmed || Pending() == 1);
}

// A small volume that only this process and its children see.
class Volume {
 public:
  explicit Volume(std::string path) : path_(std::move(path)) {
    fs::create_directory(path_);
    const std::string user = fmt::format("{0} {0} 1", ::geteuid());
    const std::string group = fmt::format("{0} {0} 1", ::getegid());
    if (::unshare(CLONE_NEWNS) != 0) {
      if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return;
      std::ofstream("/proc/self/setgroups") << "deny";
      std::ofstream("/proc/self/uid_map") << user;
      std::ofstream("/proc/self/gid_map") << group;
    }
    mounted_ = ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               ::mount("volume", path_.c_str(), "tmpfs", 0, "size=48m") == 0;
  }
  Volume(const Volume&) = delete;
  ~Volume() {
    if (mounted_) ::umount2(path_.c_str(), MNT_DETACH);
  }

  bool mounted() const { return mounted_; }
  void TakeTheLastByte() const {
    std::ofstream hog(path_ + "/hog", std::ios::app);
    while (hog << std::string(4096, 'x') << std::flush) {
    }
  }
  void GiveItBack() const { fs::remove(path_ + "/hog"); }

 private:
  const std::string path_;
  bool mounted_ = false;
};

TEST_F(Disk, WhenAnotherProgramFillsTheVolumeTheBacklogDrainsAndIntakeComesBack) {
  const Volume volume(folder_ / "volume");
  if (!volume.mounted()) GTEST_SKIP() << "\nReason for skipping: mounting a tmpfs is not allowed";
  config_["wal"]["path"] = "'volume/log'";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Produce(2000);
  AWAIT(Pending() == 2000);
  volume.TakeTheLastByte();
  AWAIT(Printed("volume: waiting: the log's volume is full") &&
        !fs::exists(folder_ / "volume/log/reserve"));
  volume.TakeTheLastByte();  // the reserve too
  Produce(2000);
  KillRelay();
  volume.TakeTheLastByte();
  StartRelay();
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Delivered() == 2000 && Printed("log: waiting: cannot write"));
  volume.GiveItBack();
  ExpectAllDelivered();
  EXPECT_THAT(Losses(), IsEmpty());
  StopRelay();  // before its volume goes
}

TEST_F(Disk, CommandsThatFreeSpaceAndSalvageWorkOnAFullVolume) {
  const Volume volume(folder_ / "volume");
  if (!volume.mounted()) GTEST_SKIP() << "\nReason for skipping: mounting a tmpfs is not allowed";
  config_["wal"]["path"] = "'volume/log'";
  StartHealthyThenLoseZerobus();
  Emulator("zerobus", {{"outage", false}});
  for (int n = 1; n <= 30; ++n) ASSERT_EQ(Post(Event(n, 100'000, /*bad=*/true)).status, 200);
  AWAIT(Pending() == 0);
  Emulator("zerobus", {{"outage", true}});
  for (int n = 31; n <= 60; ++n) ASSERT_EQ(Post(Event(n, 100'000)).status, 200);
  AWAIT((volume.TakeTheLastByte(), !fs::exists(folder_ / "volume/log/reserve")));
  volume.TakeTheLastByte();
  KillRelay();
  volume.TakeTheLastByte();
  const Outcome salvage = Forebay({"wal", "salvage"});
  EXPECT_EQ(salvage.status, 0) << salvage.errors;
  EXPECT_EQ(Pending(), 30);

  // The relay writes its reserves again as soon as there is room.
  volume.GiveItBack();
  StartRelay();
  AWAIT(fs::exists(folder_ / "volume/log/reserve-for-commands"));
  AWAIT((volume.TakeTheLastByte(), !fs::exists(folder_ / "volume/log/reserve")));
  volume.TakeTheLastByte();
  EXPECT_EQ(Forebay({"deadletter", "drop", "--all", "--yes"}).output, "Dropped 30 dead letters.\n");
  AWAIT(fs::exists(folder_ / "volume/log/reserve-for-commands"));
  StopRelay();
  volume.TakeTheLastByte();
  const Outcome drop = Forebay({"wal", "drop", "telemetry", "--yes"});
  EXPECT_EQ(drop.status, 0) << drop.errors;
  EXPECT_THAT(Losses(), ElementsAre("0: 31 to 60"));
  EXPECT_LT(FolderBytes(folder_ / "volume/log"), 4 << 20);
}

}  // namespace
}  // namespace forebay::testing
