// A source's polls, from a fake line into a log in memory.
#include "sources/modbus/poller.h"

#include <filesystem>

#include "sources/modbus/event.h"
#include "sources/modbus/line.h"
#include "sources/modbus/tcp_framing.h"
#include "sources/tags/tag_rows.h"
#include "tests/modbus/config_of.h"
#include "tests/modbus/fake_line.h"
#include "tests/support/memory_engine.h"
#include "tests/support/test_log.h"

namespace forebay::modbus {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* kOneTag = "a = { holding = 0, type = 'uint16' }\n";

class ModbusPoller : public ::testing::Test {
 protected:
  ModbusPoller() {
    context_.space.SetSources({"s"});
    line_.word = [](const Span& /*span*/, int address) { return address; };
  }

  // As after a crash, unless Stop came first.
  void Start(const std::string& lines, const std::string& keys = "") {
    const config::Source source = testing::Must(SourceWithTags(lines, keys));
    poller_.reset();
    poller_.emplace(port_, source.as<Options>(), TagsOf(source.rows.splitting.options), bus_, boot_,
                    testing::Must(Poller::LoadMemo(port_)));
  }
  void Stop() {
    poller_->Stop();
    poller_.reset();
    ASSERT_OK(context_.log.Commit());
  }
  void RunFor(Duration span) {
    for (const Instant end = clock_.now + span; clock_.now < end;) {
      const Instant for_poller = poller_->Step();
      const Instant next = std::min({for_poller, bus_.Step(), line_.next_arrival(), end});
      context_.log.Commit().IgnoreError();
      if (!poller_->has_news()) clock_.now = std::max(clock_.now, next);
    }
  }

  // The tag's values and statuses, in the order stored.
  std::vector<std::string> Stored(const std::string& tag) {
    std::vector<std::string> found;
    times_us_.clear();
    const storage::Lane lane = context_.log.StagedLanes("s").at(0);
    storage::Block block;
    RoundDecoder decoder({});
    for (auto after = storage::kBeforeFirst; after < lane.durable.sequence;
         after = block.extent().last) {
      if (!testing::LoadBlock(context_.log, lane, after, block).ok()) break;
      for (const storage::Event& event : block.After(after)) {
        const std::size_t head = tags::BeginEvent(tags::NewRunId()).size();
        EXPECT_EQ(decoder.Open(event.bytes.substr(head), event.received_at_us), Ok());
        for (std::size_t i = 0; i < decoder.size(); ++i) {
          const tags::Reading reading = testing::Must(decoder.Get(i));
          if (reading.tag != tag) continue;
          const auto* number = std::get_if<std::uint64_t>(&reading.value);
          found.push_back(number != nullptr ? std::to_string(*number)
                                            : std::string(reading.status));
          times_us_.push_back(reading.measured_at_us.value_or(0));
        }
      }
    }
    return found;
  }
  std::vector<std::string> Losses() {
    std::vector<std::string> reasons;
    EXPECT_EQ(context_.ledger.losses.ForEach([&](const storage::Skip& loss) {
      reasons.push_back(loss.reason);
      return Ok();
    }),
              Ok());
    return reasons;
  }
  // Each as "ADDRESS+COUNT", since the last call.
  std::vector<std::string> Requests() {
    std::vector<std::string> all;
    for (const auto& request : std::exchange(line_.requests, {}))
      all.push_back(fmt::format("{}+{}", request.span.address, request.span.count));
    return all;
  }
  State StateOf(const std::string& job) {
    return context_.health.state(relay::SourcePart("s", job));
  }

  testing::ManualClock clock_;
  testing::MemoryDisk disk_;
  const std::unique_ptr<relay::Core> core_ = testing::Must(
      testing::OpenCore(std::make_unique<testing::MemoryEngine>(disk_), clock_, {1 << 30}));
  const relay::Context context_ = core_->context();
  const relay::Port port_{context_, {"s", "modbus", {"", "s"}}};
  FakeLine line_{clock_, /*rtu=*/false};
  LineMemory memory_ = {std::make_unique<TcpFraming>()};
  Bus bus_{clock_, line_, memory_, {}, 1};
  std::string boot_ = "first";
  std::optional<Poller> poller_;
  std::vector<std::int64_t> times_us_;  // of what Stored last found
};

TEST_F(ModbusPoller, NeighboursShareARequestWithinTheLimits) {
  const std::string lines = R"(c = { holding = 4, type = 'uint16' }
a = { holding = 0, type = 'uint32' }
b = { holding = 2, type = 'uint32' }
far = { holding = 8, type = 'uint16' }
bits = { holding = 8, bit = 3 }
x = { coil = 20 }
y = { coil = 21 })";
  const auto requests_with = [&](const std::string& keys) {
    Start(lines, keys);
    RunFor(500ms);
    return Requests();
  };
  EXPECT_THAT(requests_with(""), ElementsAre("20+2", "0+5", "8+1"));
  EXPECT_THAT(requests_with("max_request_gap = 3"), ElementsAre("20+2", "0+9"));
  EXPECT_THAT(requests_with("max_request_registers = 3\nmax_request_bits = 1"),
              ElementsAre("20+1", "21+1", "0+2", "2+3", "8+1"));
  EXPECT_THAT(Stored("b"), ElementsAre("131075", "131075", "131075"));
}

TEST_F(ModbusPoller, ARefusedAddressIsIsolatedAndJoinedAgainLater) {
  std::string lines;
  for (int i = 0; i < 8; ++i)
    lines += fmt::format("t{} = {{ input = {}, type = 'uint32' }}\n", i, 2 * i);
  line_.refuse = [](const Span& span) {
    EXPECT_TRUE(span.address % 2 == 0 && span.count % 2 == 0) << "a value was split";
    return span.address <= 11 && span.end() > 11 ? Fault::kIllegalAddress : Fault::kNone;
  };
  Start(lines);
  RunFor(1s);
  Requests();
  RunFor(1s);
  EXPECT_THAT(Requests(), ElementsAre("0+8", "8+2", "10+2", "12+4"));
  EXPECT_THAT(Stored("t4"), ElementsAre("524297", "524297"));
  EXPECT_THAT(Stored("t5"), ElementsAre(HasSubstr("exception 2"), HasSubstr("exception 2")));
  EXPECT_EQ(StateOf("tags of "), State::kBlocked);

  line_.refuse = [](const Span& /*span*/) { return Fault::kNone; };
  RunFor(10min);
  EXPECT_EQ(Requests().back(), "0+16");
  EXPECT_EQ(StateOf("tags of "), State::kOk);
}

TEST_F(ModbusPoller, PollsKeepTheirGridThroughAClockStepWithOneSyncForEachRound) {
  Start(kOneTag +
        std::string("slow = { unit = 2, holding = 1, type = 'uint16', poll_interval_ms = 5000 }"));
  line_.meddle = [](auto& answer) { answer.delay = 70ms; };
  RunFor(10s);
  const int syncs = disk_.syncs;
  clock_.wall_offset_us += 3600 * 1'000'000LL;
  RunFor(10s);
  EXPECT_EQ(disk_.syncs - syncs, 10);
  EXPECT_EQ(Stored("slow").size(), 4);
  ASSERT_EQ(Stored("a").size(), 20);
  EXPECT_EQ(times_us_[9] - times_us_[0], 9'000'000);
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(ModbusPoller, ADeadUnitGivesBadRowsAndNoGapInTheOthers) {
  Start(kOneTag + std::string("other = { unit = 2, holding = 5, type = 'uint16' }"));
  RunFor(1s);
  line_.dead = {1};
  RunFor(60s);
  const std::vector<std::string> rows = Stored("a");
  ASSERT_GT(rows.size(), 40);
  EXPECT_THAT(std::span(rows).subspan(1), Each("no answer"));
  EXPECT_THAT(Stored("other"), ::testing::AllOf(Each("5"), ::testing::SizeIs(::testing::Ge(60))));
  EXPECT_EQ(StateOf("unit 1 of "), State::kWaiting);
  EXPECT_THAT(Losses(), IsEmpty());
  line_.dead = {};
  RunFor(20s);
  EXPECT_EQ(Stored("a").back(), "0");
  EXPECT_EQ(StateOf("unit 1 of "), State::kOk);
}

TEST_F(ModbusPoller, ALinkThatIsDownIsReportedAndGivesBadRows) {
  line_.connecting = Fail(Code::kUnavailable, "refused");
  Start(kOneTag);
  RunFor(2s);
  EXPECT_THAT(Stored("a"), ElementsAre("no connection", "no connection"));
  EXPECT_EQ(StateOf(""), State::kWaiting);
  line_.connecting = Ok();
  RunFor(5s);
  EXPECT_EQ(StateOf(""), State::kOk);
}

TEST_F(ModbusPoller, AQuickRestartIsNoLossButALongOneIsOneWithItsSpan) {
  Start(kOneTag);
  RunFor(2500ms);
  Stop();
  clock_.now += 1s;
  Start(kOneTag);
  const std::string last_poll = FormatMicros(clock_.WallMicros());
  RunFor(500ms);
  EXPECT_THAT(Losses(), IsEmpty());

  clock_.now += 1h;
  const std::string span = last_poll + " and " + FormatMicros(clock_.WallMicros());
  for (int crash = 0; crash < 2; ++crash) {
    Start(kOneTag);
    RunFor(1ms);
  }
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr(span + ", because the source was not running")));
}

TEST_F(ModbusPoller, ARebootIsALossThoughNoClockHasMoved) {
  Start(kOneTag);
  RunFor(500ms);
  boot_ = "second";
  Start(kOneTag);
  RunFor(500ms);
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("the machine has restarted")));
}

TEST_F(ModbusPoller, NothingIsPolledWhilePausedAndThatIsALoss) {
  Start(kOneTag);
  RunFor(1s);
  context_.ledger.pauses.Pause("s", relay::Pauses::kIntake, 0);
  RunFor(1min);
  EXPECT_EQ(Requests().size(), 1);
  context_.ledger.pauses.Resume("s", relay::Pauses::kIntake);
  RunFor(2s);
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("an operator had paused")));
}

TEST_F(ModbusPoller, OneHeldPollIsALossThoughTheRoundBeforeWasLate) {
  Start(kOneTag);
  RunFor(1s);
  clock_.now += 3ms;
  RunFor(500ms);
  context_.ledger.pauses.Pause("s", relay::Pauses::kIntake, 0);
  RunFor(1s);
  context_.ledger.pauses.Resume("s", relay::Pauses::kIntake);
  RunFor(3s);
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("an operator had paused")));
}

TEST_F(ModbusPoller, ASourceThatIsHeldFromItsFirstRoundHasALoss) {
  context_.ledger.pauses.Pause("s", relay::Pauses::kIntake, 0);
  const std::string from = FormatMicros(clock_.WallMicros());
  Start(kOneTag);
  RunFor(5s);
  context_.ledger.pauses.Resume("s", relay::Pauses::kIntake);
  RunFor(2s);
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("between " + from)));
}

TEST_F(ModbusPoller, AHoldFromTheFirstRoundIsRememberedThroughACrash) {
  context_.ledger.pauses.Pause("s", relay::Pauses::kIntake, 0);
  const std::string from = FormatMicros(clock_.WallMicros());
  Start(kOneTag);
  RunFor(500ms);
  context_.ledger.pauses.Resume("s", relay::Pauses::kIntake);
  Start(kOneTag);
  RunFor(2s);
  Start(kOneTag);
  RunFor(2s);
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("between " + from)));
}

TEST_F(ModbusPoller, ALateRoundDoesNotHideAPollThatIsMissedAfterIt) {
  Start(kOneTag);
  RunFor(1s);
  for (const bool restarts : {false, true}) {
    clock_.now += 400ms;
    RunFor(100ms);
    clock_.now += 1600ms;
    if (restarts) Start(kOneTag);
    RunFor(900ms);
  }
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("held up"), HasSubstr("not running")));
}

TEST_F(ModbusPoller, TagsThatWaitForAFailingPartOfTheirGroupAreALoss) {
  line_.refuse = [](const Span& span) {
    return span.end() > 1 ? Fault::kIllegalAddress : Fault::kNone;
  };
  line_.meddle = [](auto& answer) { answer.delay = answer.span.address == 1 ? 1500ms : 5ms; };
  Start(kOneTag + std::string("b = { holding = 1, type = 'uint16' }"));
  RunFor(10s);
  EXPECT_EQ(Stored("a").size(), 5);
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("took longer than their interval")));
}

TEST_F(ModbusPoller, AFullLogStopsThePollsAndIsALoss) {
  Start(kOneTag);
  RunFor(1s);
  const std::int64_t volume = std::exchange(disk_.volume, 0);
  const auto run_with_upkeep = [&] {
    for (int i = 0; i < 60; ++i, RunFor(1s)) context_.space.Step();
  };
  run_with_upkeep();
  EXPECT_LT(Requests().size(), 20);
  EXPECT_EQ(StateOf(""), State::kWaiting);
  disk_.volume = volume;
  run_with_upkeep();
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("the log was full")));
  EXPECT_EQ(StateOf(""), State::kOk);
}

TEST_F(ModbusPoller, WhileTheDiskFailsABoundedNumberOfRoundsWaitAndKeepTheirTimes) {
  Start(kOneTag);
  RunFor(1s);
  disk_.fault = [] { return Fail(Code::kInternal, "broken"); };
  RunFor(5min);
  const std::size_t polls = Requests().size();
  EXPECT_LT(polls, 40);
  disk_.fault = [] { return Ok(); };
  RunFor(1min);
  ASSERT_GT(Stored("a").size(), polls);
  EXPECT_EQ(times_us_[polls - 1] - times_us_[0], (polls - 1) * 1'000'000);
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("could not be written")));
}

TEST_F(ModbusPoller, RoundsThatOutlastTheirIntervalAreALossNowAndThen) {
  Start(kOneTag);
  line_.meddle = [](auto& answer) { answer.delay = 1500ms; };
  RunFor(5min);
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("took longer than their interval")));
  // The rest are remembered through a crash.
  Start(kOneTag);
  RunFor(1ms);
  EXPECT_THAT(Losses(), ::testing::Contains(HasSubstr("took longer")).Times(2));
}

TEST(ModbusLine, IsKnownByTheNameThatItOpens) {
  namespace fs = std::filesystem;
  const testing::Scratch dir;
  const fs::path& root = dir.path();
  const auto plug = [&](const char* name, const char* port) {
    fs::create_directory(root / port);
    fs::remove(root / name);
    fs::create_symlink(root / port, root / name);
  };
  const auto line_for = [&](const char* name) {
    return testing::Must(
        Line::For({.link = Endpoint::Link::kSerial, .device = root / name, .baud = 9600}));
  };
  plug("a", "0");
  plug("b", "0");
  line_for("a");
  auto first = line_for("b");
  plug("a", "1");
  const auto second = line_for("a");
  EXPECT_NE(second, first);
  EXPECT_EQ(line_for("b"), first);

  // A line that is closed does not hide an open one on the same port.
  first.reset();
  plug("b", "1");
  EXPECT_EQ(line_for("b"), second);
}

}  // namespace
}  // namespace forebay::modbus
