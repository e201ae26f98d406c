// Which push runs, and when a gateway goes back, with a scripted relay and a manual clock.
#include "remote/pushes.h"

#include "base/text.h"
#include "relay/parts.h"
#include "remote/order.h"
#include "tests/support/config_text.h"

namespace forebay::testing {
namespace {

const std::string kSettings = R"(
wal = { path = "log" }
databricks = { workspace_url = "w", zerobus_endpoint = "z", client_id = "i", client_secret = "s" }
[gateway]
name = "hall-7"
groups = ["pumps", "north"]
heartbeat_table = "c.s.beats"
control_folder = "/Volumes/c/s/v"
control_keys = "ed25519:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
)";

std::string SourceText(const std::string& table, const std::string& name = "plant", int port = 1) {
  return fmt::format("[sources.{}]\ntype = 'http'\nlisten = '127.0.0.1:{}'\ntable = 'c.s.{}'\n",
                     name, port, table);
}

class PushesOfAGateway : public ::testing::Test, public remote::Pushes::Host {
 protected:
  PushesOfAGateway() {
    Restart();
    Change([this](remote::ControlState& state) {
      state.folder = config_.gateway.control_folder;
      state.addresses = remote::AddressesOf("hall-7", {"pumps", "north"});
    });
    source_.lanes.resize(1);
    Pass(1000, 0);
  }

  const config::Config& config() const override { return config_; }
  admin::Report Report() override { return {.sources = {source_}, .troubles = troubles_}; }
  Result<config::Config> ConfigWith(const std::optional<config::Push>& push) override {
    return config::Parse({"/forebay.toml", kSettings + SourceText(own_table_), env_, push},
                         app::SourceKinds());
  }
  Status Apply(const config::Config& config) override {
    config_ = config;
    ++reloads_;
    return Ok();
  }
  Status Reassign(const std::string& from, const config::Source& to) override {
    reassigned_.push_back(from + " to " + to.name);
    return Ok();
  }
  Status RetryLetters(const std::string& source, std::int64_t since_us) override {
    if (has_room_) retried_.emplace_back(source, since_us);
    return has_room_ ? Ok() : Fail(Code::kResourceExhausted, "full");
  }

  void Restart() {
    store_.emplace(log_.path(), Must(remote::ReadControlState(log_.path())));
    const Result<config::Config> kept = ConfigWith(store_->state()->running);
    config_ = kept.ok() ? *kept : Must(ConfigWith(config::NoSources()));
    pushes_.emplace(*this, *store_, clock_);
  }
  void Change(const std::function<void(remote::ControlState&)>& change) {
    ASSERT_OK(store_->Update(change));
  }
  void Push(const std::string& address, const std::string& text) {
    ++version_;
    Change([&](remote::ControlState& state) {
      state.pushes[address] = {version_, address, fmt::format("push {}", version_), text};
    });
    RunFor(1s);
  }
  void RunFor(Duration time) {
    for (const Instant end = clock_.now + time; clock_.now < end; clock_.now += 1s)
      report_ = pushes_->Step().value();
  }
  void ReceiveEvery(Duration gap, int times) {
    for (int i = 0; i < times; ++i, ++source_.received) RunFor(gap);
  }
  void Pass(std::int64_t good, std::int64_t bad) {
    source_.lanes[0].lane.cursors[0].outcomes += {.delivered = good, .dead_letters = bad};
    source_.dead_letters += bad;
  }
  std::string Table() const { return config_.sources.at(0).table.substr(4); }

  const Scratch log_;
  ManualClock clock_;
  std::string env_;
  std::string own_table_ = "own";
  config::Config config_;
  std::vector<Condition> troubles_;
  admin::SourceReport source_{.name = "plant", .table = "c.s.own", .state = "ok", .intake = {"ok"}};
  std::optional<remote::ControlStore> store_;
  std::optional<remote::Pushes> pushes_;
  admin::PushReport report_;
  std::int64_t version_ = 0;
  int reloads_ = 0;
  bool has_room_ = true;
  std::vector<std::string> reassigned_;
  std::vector<std::pair<std::string, std::int64_t>> retried_;
};

TEST_F(PushesOfAGateway, TheMostSpecificAppliesWhateverItsAgeUntilItIsWithdrawn) {
  const std::vector<std::tuple<std::string, std::string, std::string>> steps = {
      {"groups/north", "north", "north"}, {"all", "all", "north"},
      {"gateways/hall-7", "it", "it"},    {"groups/pumps", "pumps", "it"},
      {"gateways/hall-7", "", "pumps"},   {"groups/pumps", "", "north"},
      {"groups/north", "", "all"},        {"all", "", "own"}};
  for (const auto& [address, table, expected] : steps) {
    Push(address, table.empty() ? "" : SourceText(table));
    Restart();
    EXPECT_EQ(Table(), expected) << address;
  }
  EXPECT_EQ(reloads_, 6);
}

TEST_F(PushesOfAGateway, ARefusedPushChangesNothingIsReportedOnceAndAppliesWhenItCan) {
  Push("all", SourceText("${TABLE_OF_THE_PUSH}"));
  RunFor(5min);
  EXPECT_EQ(reloads_, 0);
  EXPECT_THAT(report_.failure, HasSubstr("push 1 was refused: line 4: sources.plant.table"));
  EXPECT_EQ(store_->state()->unsent.size(), 1);
  EXPECT_TRUE(remote::PushIsSettled(*store_->state()));
  env_ = "TABLE_OF_THE_PUSH=set";
  RunFor(1min);
  EXPECT_EQ(Table(), "set");
  EXPECT_EQ(report_.failure, "");
}

TEST_F(PushesOfAGateway, APushIsNotAppliedUnlessTheWayBackIsOnTheDisk) {
  Change([](remote::ControlState& state) {
    state.pushes["all"] = {1, "all", "p", SourceText("new")};
  });
  EXPECT_FALSE(remote::PushIsSettled(*store_->state()));
  std::filesystem::create_directory(log_ / "control.json.new");
  RunFor(1s);
  EXPECT_EQ(Table(), "own");
  EXPECT_EQ(report_.version, 0);
}

TEST_F(PushesOfAGateway, DeadLettersTakeAPushBackAlsoAfterAKillAndAreRetried) {
  Push("all", SourceText("good"));
  const std::int64_t pushed_at_us = clock_.WallMicros();
  Push("all", SourceText("bad"));
  has_room_ = false;
  source_.dead_letter_reason = "level is not a number";
  Pass(27, 3);
  Restart();
  RunFor(1s);
  EXPECT_EQ(Table(), "good");
  EXPECT_EQ(report_.failure,
            "push 2 was taken back: 3 of 30 events of source plant became dead letters: level is "
            "not a number");
  Restart();
  has_room_ = true;
  RunFor(1h);
  EXPECT_THAT(retried_, ElementsAre(std::pair(std::string("plant"), pushed_at_us)));
  EXPECT_EQ(Table(), "good");
  Push("all", SourceText("good"));
  EXPECT_EQ(report_, (admin::PushReport{3, "all", true}));
}

TEST_F(PushesOfAGateway, AQuietSourceIsWatchedUntilItsEventsCome) {
  Push("all", SourceText("bad"));
  RunFor(5h);
  Pass(0, 1);
  RunFor(31s);
  EXPECT_EQ(Table(), "own");
}

TEST_F(PushesOfAGateway, TheUsualShareOfBadEventsIsNoHarmAndTheTrialEnds) {
  Pass(0, 100);
  Push("all", SourceText("good"));
  Pass(90, 10);
  RunFor(11min);
  EXPECT_FALSE(report_.on_trial);
  source_.state = "blocked";
  Pass(0, 100);
  RunFor(1min);
  EXPECT_EQ(Table(), "good");
}

TEST_F(PushesOfAGateway, ASourceThatIsBlockedOrNoLongerReadTakesAPushBack) {
  Push("all", SourceText("missing"));
  source_.state = "blocked";
  RunFor(11s);
  EXPECT_THAT(report_.failure, HasSubstr("it blocked source plant"));
  EXPECT_EQ(Table(), "own");
  source_.state = "ok";
  Push("all", SourceText("unreachable"));
  source_.intake = {"waiting"};
  RunFor(61s);
  EXPECT_THAT(report_.failure, HasSubstr("source plant has not been read for a minute"));
  EXPECT_EQ(Table(), "own");
}

TEST_F(PushesOfAGateway, AReplayThatItsTableRefusesIsNotBlamedOnAPushAndHidesNoHarm) {
  const auto block = [this](const std::string& route) {
    source_.state = "blocked";
    troubles_.push_back(
        {{.stage = Part::Stage::kZerobus, .source = "plant", .route = route}, State::kBlocked});
  };
  Push("all", SourceText("good"));
  block(relay::RouteOfReplay("c.s.mistyped"));
  RunFor(1min);
  EXPECT_EQ(Table(), "good");
  Push("all", SourceText("missing"));
  block("");
  RunFor(11s);
  EXPECT_THAT(report_.failure, HasSubstr("it blocked source plant"));
}

TEST_F(PushesOfAGateway, NeitherAnOutageNorAnEarlierFaultNorAnUnchangedSourceIsBlamedOnIt) {
  Push("all", SourceText("during_outage"));
  source_.state = "waiting";
  RunFor(25h);
  source_.state = "blocked";
  Push("all", SourceText("attempt"));
  RunFor(25h);
  source_.state = "ok";
  Push("all", SourceText("attempt") + SourceText("added", "other", 2));
  source_.state = "blocked";
  RunFor(1min);
  EXPECT_EQ(report_, (admin::PushReport{3, "all"}));
}

TEST_F(PushesOfAGateway, APushThatSilencesASteadySourceIsTakenBackUnlessItSkipsItsTrial) {
  ReceiveEvery(5min, 12);
  Push("all", SourceText("good"));
  ReceiveEvery(5min, 1);
  ReceiveEvery(2s, 3700);
  Push("all", SourceText("silent"));
  RunFor(16s);
  EXPECT_THAT(report_.failure,
              HasSubstr("source plant had events steadily, and has had none for 15s"));
  EXPECT_EQ(Table(), "good");
  ReceiveEvery(2s, 30);
  Change([](remote::ControlState& state) {
    state.pushes["all"] = {9, "all", "p", SourceText("meant"), true};
  });
  RunFor(1h);
  EXPECT_EQ(report_, (admin::PushReport{9, "all"}));
}

TEST_F(PushesOfAGateway, ASilencedSourceIsStillAwaitedAfterAKillButNotOneThatHasHadAnEvent) {
  ReceiveEvery(2s, 60);
  Push("all", SourceText("good"));
  ReceiveEvery(2s, 2);
  Restart();
  RunFor(25h);
  EXPECT_EQ(Table(), "good");
  Restart();
  ReceiveEvery(2s, 60);
  Push("all", SourceText("silent"));
  RunFor(5s);
  Restart();
  RunFor(16s);
  EXPECT_THAT(report_.failure, HasSubstr("had events steadily"));
  EXPECT_EQ(Table(), "good");
}

TEST_F(PushesOfAGateway, APushThatRefusesEachMinutesRequestIsTakenBack) {
  ReceiveEvery(1min, 12);
  Push("all", SourceText("mistyped_token"));
  for (int half_minute = 0; half_minute < 8; ++half_minute) {
    source_.intake.state = half_minute % 2 == 0 ? "ok" : "waiting";
    RunFor(30s);
  }
  EXPECT_EQ(Table(), "own");
}

TEST_F(PushesOfAGateway, APushThatChangesNoSourceLeavesTheOneBeforeItOnTrial) {
  Push("all", SourceText("bad"));
  Push("all", SourceText("bad") + "# the same sources\n");
  source_.state = "blocked";
  RunFor(1min);
  EXPECT_EQ(Table(), "own");
}

TEST_F(PushesOfAGateway, TwoBadPushesInARowAreBothTakenBack) {
  Push("all", SourceText("bad"));
  source_.state = "blocked";
  Push("all", SourceText("worse"));
  RunFor(11s);
  EXPECT_EQ(Table(), "bad");
  RunFor(1h);
  EXPECT_EQ(Table(), "own");
  EXPECT_EQ(reloads_, 4);
}

TEST_F(PushesOfAGateway, ARenamedSourceIsJudgedAsTheOneThatItReplaces) {
  Push("all", SourceText("own", "renamed"));
  source_.name = "renamed";
  Pass(0, 5);
  RunFor(1s);
  EXPECT_EQ(config_.sources.at(0).name, "plant");
  EXPECT_THAT(reassigned_, ElementsAre("renamed to plant"));
}

TEST_F(PushesOfAGateway, TheEventsOfAnotherSourceNeverGoToTheOneThatItReplaced) {
  Push("all", SourceText("own", "other", 2));
  source_.name = "other";
  Pass(0, 5);
  RunFor(1s);
  EXPECT_THAT(reassigned_, IsEmpty());
  EXPECT_THAT(report_.failure, HasSubstr("wait until a push has other again"));
}

TEST_F(PushesOfAGateway, EachRefusedWithdrawalIsSettled) {
  Push("all", SourceText("pushed"));
  own_table_ = "${NO_LONGER_SET}";
  for (int i = 0; i < 2; ++i) {
    Push("all", "");
    EXPECT_TRUE(remote::PushIsSettled(*store_->state()));
  }
  EXPECT_EQ(Table(), "pushed");
}

TEST_F(PushesOfAGateway, AKeptPushThatCannotStartRunsNoOtherSourcesMeanwhile) {
  env_ = "TABLE_OF_THE_PUSH=set";
  Push("all", SourceText("${TABLE_OF_THE_PUSH}"));
  const std::string env = std::exchange(env_, "");
  Restart();
  RunFor(5min);
  EXPECT_THAT(config_.sources, IsEmpty());
  EXPECT_THAT(report_.failure, HasSubstr("the gateway runs no source: push 1:4"));
  env_ = env;
  RunFor(11s);
  EXPECT_EQ(Table(), "set");
  EXPECT_EQ(report_.failure, "");
}

TEST_F(PushesOfAGateway, ATrialEndsAlthoughTheGatewayRestartsEveryFewHours) {
  Push("all", SourceText("quiet"));
  for (int run = 0; run < 5; ++run) {
    Restart();
    RunFor(5h);
  }
  EXPECT_FALSE(report_.on_trial);
}

}  // namespace
}  // namespace forebay::testing
