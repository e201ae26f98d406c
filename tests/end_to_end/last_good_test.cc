// A service starts on the last config that ran, if its file has been spoilt since.
#include <thread>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class LastGood : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    UseHttpSource();
    StartService();
  }
  void StartService() { StartRelay({"--last-good", folder_ / "last-good.json"}); }
  bool Warns() {
    return CountOf(Forebay({"status"}).output, "the last config that ran is in use") > 0;
  }
};

TEST_F(LastGood, ATypoStopsOnlyARunByHandAndIsWarnedOfUntilItIsFixed) {
  KillRelay();
  Source()["tabel"] = "1";
  EXPECT_EQ(Forebay({"run"}).status, 2);
  StartService();
  EXPECT_EQ(Post("a").status, 200);
  AWAIT(Delivered() == 1 && Warns());
  ReloadRelay();
  EXPECT_TRUE(Warns());
  Source().erase("tabel");
  ReloadRelay();
  AWAIT(!Warns());
}

TEST_F(LastGood, SoIsOneInTheEnv) {
  KillRelay();
  folder_.Write(".env",
                ReplaceAll(Slurp(folder_ / ".env"), "ZEROBUS_ENDPOINT=", "ZEROBUS_ENDPOINT "));
  StartService();
  EXPECT_EQ(Post("a").status, 200);
  AWAIT(Delivered() == 1 && Warns());
  EXPECT_EQ(std::filesystem::status(folder_ / "last-good.json").permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

TEST_F(LastGood, SoIsOneInATagsFile) {
  folder_.Write("tags.csv", "tag,coil\nrunning,0\n");
  config_["sources.meters"] = {{"type", "'modbus'"},
                               {"endpoint", Quote(fmt::format("tcp://127.0.0.1:{}", FreePort()))},
                               {"table", Source()["table"]},
                               {"tags_file", "'tags.csv'"}};
  KillRelay();
  StartService();
  KillRelay();
  folder_.Write("tags.csv", "tag,coil\nrunning,O\n");
  StartService();
  EXPECT_EQ(Post("a").status, 200);
  AWAIT(Delivered() == 1 && Warns());
  folder_.Write("tags.csv", "tag,coil\nrunning,1\n");
  ReloadRelay();
  AWAIT(!Warns());
}

TEST_F(LastGood, ACopyThatCannotBeKeptIsWarnedOf) {
  const auto warns = [this] {
    return CountOf(Forebay({"status"}).output, "would stop the next start") > 0;
  };
  EXPECT_FALSE(warns());
  KillRelay();
  StartRelay({"--last-good", folder_ / "later/last-good.json"});
  AWAIT(warns());
  std::filesystem::create_directory(folder_ / "later");
  ReloadRelay();
  AWAIT(!warns());
}

TEST_F(LastGood, AConfigThatReadsWellButCannotStartNeverBecomesTheLastGoodOne) {
  // The emulator has this address.
  Source()["listen"] = Quote(settings_["DATABRICKS_WORKSPACE_URL"].substr(7));
  ReloadRelay();
  KillRelay();
  StartService();
  EXPECT_EQ(Post("a").status, 200);
  AWAIT(Warns());
}

TEST_F(LastGood, ANewConfigThatCannotStartForAMomentIsWaitedFor) {
  KillRelay();
  const std::string blocker = folder_.Write("volume", "not a folder yet");
  config_["wal"]["path"] = "'volume/log'";
  const std::jthread mount([&] {
    EXPECT_TRUE(Eventually([&] { return Printed("cannot start yet"); }));
    std::filesystem::remove(blocker);
  });
  StartService();
  EXPECT_TRUE(Printed("volume/log\n"));
  EXPECT_FALSE(Printed("last config that ran"));
}

TEST_F(LastGood, AReloadedConfigIsTheOneThatRanLastThoughAPartOfItNeedsARestart) {
  config_["wal"]["max_size"] = "'77MiB'";
  const int port = FreePort();
  Source()["listen"] = Quote(fmt::format("127.0.0.1:{}", port));
  ReloadRelay();
  AWAIT(CountOf(Slurp(folder_ / "last-good.json"), std::to_string(port)) > 0);
  KillRelay();
  Source()["tabel"] = "1";
  StartService();
  http_port_ = port;
  EXPECT_EQ(Post("a").status, 200);
}

TEST_F(LastGood, WithADamagedCopyABadConfigStillExits2) {
  KillRelay();
  Source()["tabel"] = "1";
  const Outcome run = Forebay({"run", "--last-good", folder_.Write("last-good.json", "{\"fi")});
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.errors, ::testing::AllOf(HasSubstr("is damaged"), HasSubstr("tabel")));
}

}  // namespace
}  // namespace forebay::testing
