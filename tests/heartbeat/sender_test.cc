#include "heartbeat/sender.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "admin/monitor.h"
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using Json = nlohmann::json;

// Acknowledges at once, unless it is down.
class HeartbeatTable final : public relay::Sink {
 public:
  std::unique_ptr<relay::RowStream> Open(std::string /*descriptor*/) override {
    return std::make_unique<Stream>(*this);
  }

  bool down = false;
  std::vector<Json> rows;

 private:
  class Stream final : public relay::RowStream {
   public:
    explicit Stream(HeartbeatTable& table) : table_(table) {}
    relay::StreamState Poll() override {
      if (table_.down) state_.ended = Fail(Code::kUnavailable, "down");
      return state_;
    }
    void Send(Buffer batch, std::int64_t rows) override {
      std::string_view rest = batch.view();
      for (; rows > 0; --rows) {
        rest = rest.substr(rest.find(R"({"gateway_name)"));
        std::istringstream text{std::string(rest)};
        text >> table_.rows.emplace_back();
        rest.remove_prefix(1);
      }
      ++state_.acked_requests;
    }
    void Finish() override {}

   private:
    HeartbeatTable& table_;
    relay::StreamState state_{.opened = true, .writable = true};
  };
};

// It answers at once.
class HeartbeatColumns final : public relay::Catalog {
 public:
  View Latest() const override { return {seen_, seen_.ok()}; }
  void Refresh() override {
    seen_ = std::make_shared<const std::vector<config::Column>>(columns);
    ++looks;
  }

  std::vector<config::Column> columns;
  int looks = 0;

 private:
  Result<Columns> seen_ = std::make_shared<const std::vector<config::Column>>();
};

class Heartbeats : public Scenario {
 protected:
  // Also after each Boot.
  void StartSender() {
    monitor_.emplace(context(), admin::Monitor::Setting{.sources = {{kHttpKind, "t"}},
                                                        .sources_known = false,
                                                        .gateway_name = "hall 7"});
    uplink_.emplace(context(), "target");
    sender_.emplace(context(), config::Gateway{}, beats_, catalog_, *uplink_, [this] {
      admin::Report report = monitor_->Current();
      report.sources.resize(1);
      return report;
    });
    ASSERT_OK(sender_->Load());
  }
  void Minutes(int count) {
    for (const Instant end = world.Now() + count * 1min; world.Now() < end; Step(5s))
      sender_->Step();
  }

  HeartbeatTable beats_;
  HeartbeatColumns catalog_;
  std::optional<admin::Monitor> monitor_;
  std::optional<relay::Uplink> uplink_;
  std::optional<heartbeat::Sender> sender_;
};

TEST_F(Heartbeats, TheyCountEachOutcomeAndSendEachPositionAndLossOnce) {
  StartHealthy();
  StartSender();
  for (int i = 0; i < 2; ++i) world.delivered[Produce(kHttp, world.NewBody("noise"))] = 0;
  Send(kHttp, 1, "bad");
  Send(kHttp, 3);
  Minutes(1);
  table.down_until = kNever;
  Send(kHttp, 5);
  RUN_UNTIL(Pending() == 5);
  auditor.allowed_causes.insert(SkipCause::kDroppedByOperator);
  testing::Must(
      context().ledger.cursors.Drop(LaneOf(kHttp).id, 8, SkipCause::kDroppedByOperator, 0));
  Minutes(3);
  const Json& last = beats_.rows.back();
  for (const auto& [column, count] : std::map<std::string, int>{{"received_events", 12},
                                                                {"delivered_events", 4},
                                                                {"filtered_events", 2},
                                                                {"dead_lettered_events", 1},
                                                                {"lost_events", 2},
                                                                {"pending_events", 3}})
    EXPECT_EQ(last[column], count) << column;
  EXPECT_EQ(last["state"], "waiting");
  EXPECT_FALSE(last.contains("positions"));
  Json losses = Json::array();
  for (const Json& row : beats_.rows) {
    for (const Json& loss : row.value("losses", Json::array()))
      losses.push_back({loss["first_sequence"], loss["last_sequence"]});
  }
  EXPECT_EQ(losses, Json::parse("[[7, 8]]"));
}

TEST_F(Heartbeats, AnOlderTableGetsTheColumnsThatItHasUntilItHasThemAll) {
  StartHealthy();
  StartSender();
  Minutes(2);
  EXPECT_TRUE(beats_.rows.back().contains("received_events"));
  EXPECT_FALSE(beats_.rows.back().contains("other_events"));
  EXPECT_TRUE(Printed("`forebay sql --fleet --apply` adds them"));
  for (const std::string& name : heartbeat::ColumnsLackedBy({})) catalog_.columns.push_back({name});
  Minutes(60);
  EXPECT_TRUE(beats_.rows.back().contains("other_events"));
  EXPECT_EQ(catalog_.looks, 1);
}

TEST_F(Heartbeats, PastTheBudgetOneADayIsSentAndTheRestFollowOnceItAllows) {
  StartHealthy();
  StartSender();
  Minutes(2);
  uplink_->budget().SetLimit({10'000, config::DataBudget::Period::kMonth});
  uplink_->OnSent(0, 11'000);
  beats_.rows.clear();
  Minutes(25 * 60);
  EXPECT_EQ(beats_.rows.size(), 2);
  EXPECT_TRUE(Printed("only one a day is sent"));
  uplink_->budget().SetLimit({});
  Minutes(2);
  EXPECT_GT(beats_.rows.size(), 10);
}

TEST_F(Heartbeats, ALossOfUnknownSizeHasNoCount) {
  StartHealthy();
  StartSender();
  disk.on_synced = [](auto /*batch*/) {};  // the auditor would find this loss invented
  const storage::Skip loss =
      SkipOf(LaneOf(kHttp), SkipCause::kUnknownCount, {5, 5}, world.clock.WallMicros());
  context().log.Stage(
      [&](storage::Change& change) { context().ledger.losses.Record(change, {loss}); });
  Minutes(1);
  const Json& row = beats_.rows.at(0);
  EXPECT_FALSE(row.contains("lost_events"));
  EXPECT_FALSE(row.at("losses").at(0).contains("events"));
  for (const std::string text : {row.at("warnings"), row.at("losses").at(0).at("cause")})
    EXPECT_THAT(text, ::testing::HasSubstr("an unknown number of events"));
}

TEST_F(Heartbeats, AnOutagesHistoryIsThinnedOutlivesARestartAndFollowsTheNewest) {
  StartHealthy();
  StartSender();
  Minutes(2);
  beats_.rows.clear();
  beats_.down = true;
  const std::int64_t began_us = world.clock.WallMicros();
  Minutes(450);
  sender_.reset();
  Boot();
  StartSender();
  Minutes(2);
  beats_.down = false;
  Minutes(3);
  std::vector<std::int64_t> minutes;
  minutes.reserve(beats_.rows.size());
  for (const Json& row : beats_.rows)
    minutes.push_back((row["reported_at"].get<std::int64_t>() - began_us) / 60'000'000);
  EXPECT_NEAR(minutes.size(), heartbeat::Unsent::kMaxBeats, 4);
  EXPECT_GE(minutes.front(), 451);
  std::ranges::sort(minutes);
  EXPECT_LE(minutes.front(), 1);
  EXPECT_EQ(std::ranges::adjacent_find(minutes, [](auto a, auto b) { return b - a > 5; }),
            minutes.end());
  heartbeat::Unsent left(context().log);
  ASSERT_OK(left.Load());
  EXPECT_THAT(left.beats(), IsEmpty());
}

}  // namespace
}  // namespace forebay::simulation
