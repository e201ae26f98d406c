// What a gateway takes from the control folder, with the emulator's Files API in this process.
#include "base/text.h"
#include "base/time_text.h"
#include "emulator/files_api.h"
#include "remote/allowed.h"
#include "remote/commands.h"
#include "remote/inbox.h"
#include "remote/post.h"
#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

using remote::Order;
using OrderKind = remote::OrderName::Kind;
using Words = std::vector<std::string>;

const std::string kFolder = "/Volumes/main/ops/forebay/site";

class Orders : public ::testing::Test {
 protected:
  Orders() {
    const MutexLock lock(workspace_.mutex);
    workspace_.volumes = {"main.ops.forebay"};
    workspace_.entries_in_a_page = 3;
    Restart();
  }

  void Restart() {
    store_.emplace(log_.path(), Must(remote::ReadControlState(log_.path())));
    inbox_.emplace(gateway_, *store_);
  }
  // Returns the path of its file.
  std::string Post(Order order, const remote::SigningKey& key, Duration lifetime = 1h) {
    order.name = Must(remote::Post(volume_, kFolder, key, order, lifetime));
    return order.PathIn(kFolder);
  }
  std::string Push(const std::string& address, const std::string& text) {
    return Post({address, {OrderKind::kPush}, text}, key_);
  }
  std::string Leave(const Words& words, Duration lifetime = 1h) {
    return Post({"all", {OrderKind::kCommand}, "", words}, key_, lifetime);
  }
  remote::Inbox::News Look() { return Must(inbox_->Look(volume_)); }
  // After a look.
  std::string TextAt(const std::string& address) {
    const auto state = store_->state();
    return state->pushes.contains(address) ? state->pushes.at(address).text : "none";
  }
  std::int64_t Downloads() {
    const MutexLock lock(workspace_.mutex);
    return workspace_.counters["downloads"];
  }
  // Each command appends its arguments to a file, and then runs `more`.
  remote::Commands Runner(const std::string& more = "") {
    return {*store_, [this, more](const Words& arguments) {
              return Words{
                  "/bin/sh", "-c",
                  fmt::format("echo {} >> {}; {}", Join(arguments, " "), log_ / "ran", more)};
            }};
  }
  void RunCommands(const std::string& more = "") {
    remote::Commands commands = Runner(more);
    commands.SetWaiting(Look().commands);
    while (commands.busy()) commands.Step(volume_.now_ms());
  }
  Words Outcomes() {
    Words all;
    for (const remote::Outcome& one : store_->state()->unsent) all.push_back(one.outcome);
    return all;
  }

  const Scratch log_;
  emulator::Workspace workspace_;
  Duration ahead_{};  // of the workspace's clock
  remote::Volume volume_{[this](const net::HttpRequest& request) {
    const MutexLock lock(workspace_.mutex);
    net::HttpResponse response = emulator::AnswerFiles(workspace_, request, /*is_operator=*/true);
    response.headers["date"] = FormatHttpDate(SystemClock().WallMicros() + Micros(ahead_));
    return response;
  }};
  const remote::SigningKey key_ = remote::SigningKey::Generate();
  config::Gateway gateway_{.name = "Hall 7",
                           .groups = {"pumps"},
                           .control_folder = kFolder,
                           .control_keys = {key_.PublicKey()}};
  std::optional<remote::ControlStore> store_;
  std::optional<remote::Inbox> inbox_;
};

TEST_F(Orders, AGatewayTakesThePushesForItsOwnAddressesOnceAndKeepsThem) {
  Push("all", "old");
  Push("all", "for all");
  Push("groups/pumps", "for pumps");
  Push("groups/presses", "for presses");
  Push(remote::GatewayAddress(" hall 7"), "for it");
  Push(remote::GatewayAddress("hall_7"), "for another");
  EXPECT_EQ(Must(volume_.List(kFolder + "/all")).size(), 1);
  const std::int64_t downloads = Downloads();
  ASSERT_OK(Look().doubt);
  Restart();
  Look();
  EXPECT_EQ(Downloads() - downloads, 3);
  EXPECT_EQ(store_->state()->pushes.size(), 3);
  EXPECT_EQ(TextAt("all"), "for all");
  EXPECT_EQ(TextAt(remote::GatewayAddress("HALL 7")), "for it");
}

TEST_F(Orders, SomeoneWithNoKeyCanNeitherChangeNorReplayNorRedirectAPush) {
  const std::string old_path = Push("all", "old");
  const std::string old_file = Must(volume_.Read(old_path));
  const std::string others = Push("groups/presses", "for presses");
  const std::string path = Push("all", "new");
  Look();
  const std::string file = Must(volume_.Read(path));
  const std::int64_t later = store_->state()->pushes.at("all").version + 1;
  const Order elsewhere{"all", {OrderKind::kPush, later + 3}, "for staging"};
  const std::map<std::string, std::string> forged = {
      {old_path, old_file},
      {fmt::format("{}/all/{}.push", kFolder, later), old_file},
      {fmt::format("{}/all/{}.push", kFolder, later + 1), file + "more"},
      {fmt::format("{}/all/{}.withdrawal", kFolder, later + 2), file},
      {elsewhere.PathIn(kFolder), remote::Seal(elsewhere, "/Volumes/main/ops/staging", key_)},
      {fmt::format("{}/all/{}.push", kFolder, later + 4), ""},
      {ReplaceAll(others, "presses", "pumps"), Must(volume_.Read(others))}};
  ASSERT_OK(volume_.Delete(path));
  for (const auto& [where, content] : forged) ASSERT_OK(volume_.Create(where, content));
  const std::int64_t downloads = Downloads();
  for (int look = 0; look < 2; ++look)
    EXPECT_THAT(Message(Look().doubt), HasSubstr("none of this gateway's control_keys"));
  EXPECT_EQ(Downloads() - downloads, 6);
  EXPECT_EQ(TextAt("all"), "new");
  EXPECT_EQ(TextAt("groups/pumps"), "none");
  EXPECT_EQ(Outcomes(), Words(6, "refused"));
}

TEST_F(Orders, NeitherJunkNorAVersionFromTheFutureShutsOutARealPush) {
  const std::int64_t now_ms = SystemClock().WallMicros() / 1000;
  const Order future{"all", {OrderKind::kPush, now_ms + 86'400'000}, "by a stolen key"};
  ASSERT_OK(volume_.Create(future.PathIn(kFolder), remote::Seal(future, kFolder, key_)));
  Push("all", "real");
  for (int i = 0; i < 40; ++i)
    ASSERT_OK(volume_.Create(fmt::format("{}/all/{}.push", kFolder, now_ms + 60'000 + i), "junk"));
  Look();
  EXPECT_EQ(Downloads(), 32);
  Look();
  EXPECT_EQ(TextAt("all"), "real");
}

TEST_F(Orders, AKeyIsRotatedByTrustingBothForAWhile) {
  const auto next = Must(remote::SigningKey::FromPem(remote::SigningKey::Generate().Pem()));
  Push("all", "by the first key");
  Post({"all", {OrderKind::kPush}, "by the next key"}, next);
  EXPECT_EQ(Look().doubt.code(), Code::kPermissionDenied);
  EXPECT_EQ(TextAt("all"), "by the first key");
  gateway_.control_keys.push_back(next.PublicKey());
  Restart();
  ASSERT_OK(Look().doubt);
  gateway_.control_keys = {next.PublicKey()};
  Restart();
  Push("all", "by the old key");
  Look();
  EXPECT_EQ(TextAt("all"), "by the next key");
}

TEST_F(Orders, AMissingVolumeIsAFaultAndAnEmptyPageIsNotTheEnd) {
  Push("all", "found");
  {
    const MutexLock lock(workspace_.mutex);
    workspace_.first_page_is_empty = true;
  }
  Look();
  EXPECT_EQ(TextAt("all"), "found");
  gateway_.control_folder = "/Volumes/main/ops/mistyped";
  Restart();
  EXPECT_THAT(Message(inbox_->Look(volume_).status()), HasSubstr("no volume main.ops.mistyped"));
  EXPECT_EQ(TextAt("all"), "found");
}

TEST_F(Orders, CommandsRunInOrderAndOnceAndNotAfterTheirExpiry) {
  Look();
  Leave({"pause"});
  Leave({"check"}, 1min);
  Leave({"wal", "export", "file"});
  Leave({"resume"});
  const auto cancelled = remote::OrderName::Parse(Split(Leave({"pause", "a"}), '/').back());
  ASSERT_OK(remote::CancelCommand(volume_, kFolder, "all",
                                  cancelled.value_or(remote::OrderName()).version));
  ahead_ = 2min;
  for (int start = 0; start < 2; ++start) {
    Restart();
    RunCommands();
  }
  EXPECT_EQ(Slurp(log_ / "ran"), "pause\nresume\n");
  EXPECT_THAT(Outcomes(), ElementsAre("succeeded", "expired", "refused", "succeeded"));
}

TEST_F(Orders, ACommandThatAKillHasInterruptedIsReportedAndNotRunAgain) {
  Leave({"pause"});
  {
    remote::Commands commands = Runner("exec sleep 600");
    commands.SetWaiting(Look().commands);
    AWAIT((commands.Step(volume_.now_ms()), !Slurp(log_ / "ran").empty()));
  }
  Restart();
  RunCommands();
  EXPECT_EQ(Slurp(log_ / "ran"), "pause\n");
  EXPECT_THAT(Outcomes(), ElementsAre("interrupted"));
}

TEST_F(Orders, ACommandDoesNotRunUnlessThatIsOnTheDiskFirst) {
  Leave({"pause"});
  std::filesystem::create_directory(log_ / "control.json.new");
  RunCommands();
  EXPECT_EQ(Slurp(log_ / "ran"), "");
  EXPECT_THAT(Outcomes(), ElementsAre("failed"));
}

TEST_F(Orders, ANewDiskRunsNoCommandFromBeforeItsTime) {
  Leave({"wal", "drop", "pumps"});
  ahead_ = 1min;
  RunCommands();
  Leave({"check"});
  RunCommands();
  EXPECT_EQ(Slurp(log_ / "ran"), "check\n");
  EXPECT_THAT(Outcomes(), ElementsAre("skipped", "succeeded"));
}

TEST_F(Orders, AGatewayThatJoinsAGroupRunsNoneOfItsEarlierCommands) {
  Look();
  Post({"groups/presses", {OrderKind::kCommand}, "", {"wal", "drop", "plant"}}, key_);
  Leave({"check"});
  ahead_ = 1min;
  gateway_.groups = {"presses"};
  Restart();
  RunCommands();
  EXPECT_EQ(Slurp(log_ / "ran"), "check\n");
}

TEST_F(Orders, OutputIsBoundedAndSoAreTheResultsThatWait) {
  for (int i = 0; i < 6; ++i) Leave({"check"});
  RunCommands("head -c 300000 /dev/zero | tr '\\0' '\\377'; exit 3");
  Restart();
  const std::vector<remote::Outcome> unsent = store_->state()->unsent;
  ASSERT_EQ(unsent.size(), 6);
  EXPECT_EQ(unsent.front().output, "");
  EXPECT_GE(unsent.back().output.size(), remote::Commands::kMaxOutputBytes);
  EXPECT_TRUE(unsent.back().output_is_cut);
  EXPECT_EQ(unsent.back().exit_status, 3);
}

TEST(AllowedCommands, OnlyTheListedOnesPassAndNoneCanNameAFile) {
  const auto allow = [](const std::string& line) {
    const std::vector<std::string_view> parts = Split(line, ' ');
    return remote::Allow({parts.begin(), parts.end()});
  };
  for (const char* line : {"run",
                           "wal",
                           "wal export f",
                           "wal salvage",
                           "deadletter show --all",
                           "sh -c ls",
                           "",
                           "fleet keygen f",
                           "check -c /etc/shadow",
                           "check -c/etc/shadow",
                           "check --config=f",
                           "wal drop --wal /tmp",
                           "wal drop --exported f",
                           "wal drop -yc f",
                           "browse press -o f",
                           "browse press --output=f",
                           "support-bundle f",
                           "pause ++ run",
                           "pause -- -c",
                           "pause a\nb"})
    EXPECT_EQ(allow(line).status().code(), Code::kInvalidArgument) << line;
  EXPECT_THAT(Must(allow("support-bundle --offline")).arguments,
              ElementsAre("support-bundle", "--offline", "-"));
  for (const char* line : {"deadletter drop --all -y", "wal drop a --to=5", "pause --intake",
                           "partition reset a 1 --to latest"})
    EXPECT_NE(Must(allow(line)).harm, "") << line;
  for (const char* line : {"pause", "resume --intake", "deadletter retry --all", "check --json",
                           "wal replay a --in-full --since 2h", "browse press i=85;$(reboot)"})
    EXPECT_EQ(Must(allow(line)).harm, "") << line;
}

}  // namespace
}  // namespace forebay::testing
