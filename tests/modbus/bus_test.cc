// Requests and answers over a wire that delays, cuts and spoils them.
#include "sources/modbus/bus.h"

#include <random>

#include "sources/modbus/rtu_framing.h"
#include "sources/modbus/tcp_framing.h"
#include "tests/modbus/fake_line.h"
#include "tests/support/hex.h"

namespace forebay::modbus {
namespace {

using ::forebay::testing::Hex;

// Every reply with data is checked to be the answer to a request that was made for it.
class BusRig {
 public:
  explicit BusRig(bool rtu, Duration character = {})
      : line(clock, rtu),
        memory{rtu ? std::unique_ptr<Framing>(std::make_unique<RtuFraming>(clock.now))
                   : std::make_unique<TcpFraming>()},
        bus(clock, line, memory, character, 1) {}

  std::vector<Reply> ReadAll(const std::vector<Span>& spans) {
    const auto earlier = std::ssize(line.requests);
    for (std::size_t i = 0; i < spans.size(); ++i) bus.Ask(client, i, spans[i]);
    for (int steps = 0; client.replies.size() < spans.size(); ++steps) {
      const Instant for_bus = bus.Step();
      const Instant next = std::min(for_bus, line.next_arrival());
      if (client.replies.size() == spans.size()) break;
      if (next == kNever || steps > 100'000) throw std::runtime_error("the bus is stuck");
      clock.now = std::max(clock.now, next);
    }
    std::vector<Reply> replies = std::exchange(client.replies, {});
    std::ranges::sort(replies, {}, &Reply::ticket);
    for (const Reply& reply : replies) {
      const auto is_its_own = [&](const FakeLine::Request& request) {
        return request.span == spans[reply.ticket] && request.data == reply.data;
      };
      if (reply.fault == Fault::kNone) {
        EXPECT_TRUE(std::any_of(line.requests.begin() + earlier, line.requests.end(), is_its_own));
      } else if (IsRefusal(reply.fault)) {
        EXPECT_EQ(reply.fault, line.refuse(spans[reply.ticket]));
      }
    }
    return replies;
  }
  Fault Read(const Span& span) { return ReadAll({span}).front().fault; }
  void SpoilNext(const std::function<void(FakeLine::Sending&)>& how) {
    line.meddle = [how, done = false](FakeLine::Sending& answer) mutable {
      if (!std::exchange(done, true)) how(answer);
    };
  }

  testing::ManualClock clock;
  FakeLine line;
  LineMemory memory;
  Bus bus;
  Client client;
};

constexpr Span kVolts = {1, Table::kHolding, 100, 2};
constexpr Span kAmps = {1, Table::kHolding, 200, 2};
constexpr Span kOtherUnit = {2, Table::kHolding, 100, 2};

// The parameter is true for RTU.
class ModbusBus : public ::testing::TestWithParam<bool>, public BusRig {
 protected:
  ModbusBus() : BusRig(GetParam()) {}
  void SetUp() override { ASSERT_EQ(Read(kVolts), Fault::kNone); }
};
INSTANTIATE_TEST_SUITE_P(TcpAndRtu, ModbusBus, ::testing::Bool());

TEST(ModbusFrames, AreThoseOfTheStandard) {
  const Span span = {0x11, Table::kHolding, 0x6B, 3};
  EXPECT_EQ(RtuFraming({}).Send(span, {}), Hex("11 03 006B 0003 7687"));
  EXPECT_EQ(TcpFraming().Send(span, {}), Hex("0001 0000 0006 11 03 006B 0003"));
}

TEST_P(ModbusBus, ALateAnswerOfTheSameSizeIsNotTakenForTheNext) {
  for (const Duration delay : {2100ms, 3900ms}) {
    SpoilNext([&](auto& answer) { answer.delay = delay; });
    const std::vector<Reply> replies = ReadAll({kVolts, kAmps});
    EXPECT_EQ(replies[0].fault, Fault::kNoAnswer);
    EXPECT_EQ(replies[1].fault, Fault::kNone);
  }
}

TEST_P(ModbusBus, ALateExceptionIsNotTakenForTheNextRequests) {
  line.refuse = [](const Span& span) {
    return span == kVolts ? Fault::kIllegalAddress : Fault::kNone;
  };
  SpoilNext([](auto& answer) { answer.delay = 2100ms; });
  EXPECT_EQ(ReadAll({kVolts, {1, Table::kHolding, 200, 5}})[1].fault, Fault::kNone);
}

TEST_P(ModbusBus, ACutAnswerIsNotCompletedByTheNext) {
  // The second cut is by exactly the size of the next answer on TCP.
  for (const std::size_t missing : {1U, 13U}) {
    SpoilNext([&](auto& answer) { answer.bytes.resize(answer.bytes.size() - missing); });
    EXPECT_EQ(ReadAll({{1, Table::kHolding, 0, 20}, kOtherUnit})[0].fault, Fault::kCorrupt);
    clock.now += 1min;
    EXPECT_EQ(ReadAll({kVolts, kOtherUnit})[0].fault, Fault::kNone);
  }
}

TEST_P(ModbusBus, ACorruptAnswerFailsWithoutWaitingOutTheTimeout) {
  SpoilNext([](auto& answer) { answer.bytes[6] ^= 1; });
  const Instant began = clock.now;
  EXPECT_EQ(Read(kVolts), Fault::kCorrupt);
  EXPECT_LT(clock.now - began, 200ms);
  EXPECT_EQ(Read(kVolts), Fault::kNone);
}

TEST_P(ModbusBus, ADeadUnitDoesNotSlowTheOthersAndIsReadOnceItIsBack) {
  line.dead = {1};
  // On a serial line, only the first timeout shows that it is dead.
  if (GetParam()) Read(kVolts);
  for (int round = 0; round < 100; ++round) {
    const Instant began = clock.now;
    bus.Ask(client, 0, kVolts);
    Client other;
    bus.Ask(other, 0, kOtherUnit);
    while (clock.now < began + 1s)
      clock.now = std::min({bus.Step(), line.next_arrival(), began + 1s});
    ASSERT_EQ(other.replies.size(), 1);
    EXPECT_EQ(other.replies[0].fault, Fault::kNone);
    EXPECT_LT(other.replies[0].at - began, 150ms);
  }
  for (const Reply& reply : std::exchange(client.replies, {}))
    EXPECT_EQ(reply.fault, Fault::kNoAnswer);
  EXPECT_LT(std::ranges::count(line.requests, 1, [](auto& sent) { return sent.span.unit; }), 25);
  bus.Leave(client);
  line.dead = {};
  clock.now += 20s;
  bus.Step();
  clock.now += 20s;
  EXPECT_EQ(Read(kVolts), Fault::kNone);
}

TEST_P(ModbusBus, AnAddressThatAUnitIgnoresDoesNotStopItsOthers) {
  line.meddle = [](auto& answer) {
    if (answer.span.address == kVolts.address) answer.bytes.clear();
  };
  for (int round = 0; round < 10; ++round)
    EXPECT_EQ(ReadAll({kVolts, kAmps})[1].fault, Fault::kNone);
}

TEST_P(ModbusBus, AUnitThatRefusesEverythingIsReportedAsRefusing) {
  line.refuse = [](const Span& /*span*/) { return Fault::kIllegalAddress; };
  EXPECT_EQ(Read(kOtherUnit), Fault::kIllegalAddress);
}

TEST_P(ModbusBus, AGatewaysWordThatAUnitIsGoneRestsThatUnit) {
  line.refuse = [](const Span& /*span*/) { return Fault::kNoAnswerToGateway; };
  const std::size_t before = line.requests.size();
  for (const Reply& reply : ReadAll(std::vector(10, kVolts)))
    EXPECT_EQ(reply.fault, Fault::kNoAnswerToGateway);
  EXPECT_EQ(line.requests.size() - before, 2);
}

TEST_P(ModbusBus, AClosedConnectionIsReplacedAndARefusedOneFailsThePolls) {
  line.broken = Fail(Code::kUnavailable, "closed");
  EXPECT_EQ(Read(kVolts), Fault::kNone);
  EXPECT_EQ(line.dials, 2);
  line.connecting = line.broken = Fail(Code::kUnavailable, "refused");
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Read(kVolts), Fault::kNoConnection);
  EXPECT_EQ(line.dials, 3);
  EXPECT_EQ(bus.link_failure(), line.connecting);
}

TEST_P(ModbusBus, AConnectionThatStaysSilentIsReplaced) {
  line.dead = {1};
  for (int i = 0; i < 3; ++i, clock.now += 20s) EXPECT_EQ(Read(kVolts), Fault::kNoAnswer);
  EXPECT_EQ(line.dials, 2);
}

TEST_P(ModbusBus, AGatewayThatSaysItIsBusyAndClosesFailsThePolls) {
  client.pacing.after_connecting = 1s;
  line.broken = Fail(Code::kUnavailable, "closed");
  line.on_dial = [&] { line.Inject("Port already in use\r\n", 1ms); };
  line.closes = true;
  for (int i = 0; i < 100; ++i, clock.now += 1s) ASSERT_EQ(Read(kVolts), Fault::kNoConnection);
  EXPECT_EQ(bus.link_failure().code(), Code::kUnavailable);
  EXPECT_LT(line.dials, 30);
}

TEST_P(ModbusBus, AnIdleConnectionIsClosedAndNotUsedAgain) {
  clock.now += 1min;
  EXPECT_EQ(Read(kVolts), Fault::kNone);
  EXPECT_EQ(line.dials, 1);
  clock.now = std::min(bus.Step(), clock.now + 2min);
  bus.Step();
  EXPECT_EQ(line.open, 0);
  // The longest pauses do not count as idleness.
  client.pacing = {.after_connecting = 1min, .between_requests = 1min};
  for (int dials = 2; dials < 5; ++dials, clock.now += 5min) {
    EXPECT_EQ(ReadAll({kVolts, kAmps})[1].fault, Fault::kNone);
    EXPECT_EQ(line.dials, dials);
  }
}

TEST_P(ModbusBus, AnIdleConnectionWaitsForALateAnswerUntilTheNextRequest) {
  SpoilNext([](auto& answer) { answer.delay = 2min + 1s; });
  EXPECT_EQ(Read(kVolts), Fault::kNoAnswer);
  clock.now += 2min - 2s;
  bus.Step();
  EXPECT_EQ(line.open, 1);
  EXPECT_EQ(Read(kAmps), Fault::kNone);
  EXPECT_EQ(line.dials, 2);
}

TEST_P(ModbusBus, PausesAreKept) {
  client.pacing = {.after_connecting = 1s, .between_requests = 50ms};
  line.broken = Fail(Code::kUnavailable, "closed");
  line.requests.clear();
  const Instant began = clock.now;
  ReadAll({kVolts, kAmps});
  ASSERT_EQ(line.requests.size(), 2);
  EXPECT_EQ(line.requests[0].at, began + 1s);
  EXPECT_EQ(line.requests[1].at, began + 1s + 5ms + 50ms);
}

TEST_P(ModbusBus, TheAnswerForAClientThatHasLeftGoesToNoOther) {
  Client leaving;
  bus.Ask(leaving, 0, kAmps);
  bus.Step();
  bus.Leave(leaving);
  EXPECT_EQ(Read(kVolts), Fault::kNone);
  EXPECT_TRUE(leaving.replies.empty());
}

TEST(ModbusTcp, WithoutOverlapOnlyOneRequestIsEverOut) {
  BusRig rig(/*rtu=*/false);
  rig.client.pacing.overlap = false;
  rig.SpoilNext([](auto& answer) { answer.delay = 1s; });
  rig.ReadAll({kVolts, kOtherUnit});
  EXPECT_EQ(rig.line.requests.at(1).at - rig.line.requests.at(0).at, 1s);
}

TEST(ModbusTcp, RequestsThatQueueAtASlowGatewayDoNotTimeOut) {
  BusRig rig(/*rtu=*/false);
  Instant free_at;
  rig.line.meddle = [&](auto& answer) {
    free_at = std::max(free_at, rig.clock.now) + 900ms;
    answer.delay = free_at - rig.clock.now;
  };
  std::vector<Span> spans(20);
  for (int unit = 0; Span & span : spans) span.unit = ++unit;
  for (const Reply& reply : rig.ReadAll(spans)) EXPECT_EQ(reply.fault, Fault::kNone);
}

TEST(ModbusTcp, ASlowUnitHoldsTheNextOnlyBriefly) {
  BusRig rig(/*rtu=*/false);
  rig.line.meddle = [](auto& answer) { answer.delay = answer.span == kVolts ? 1900ms : 5ms; };
  for (int round = 0; round < 3; ++round) {
    const Instant began = rig.clock.now;
    EXPECT_LT(rig.ReadAll({kVolts, kOtherUnit})[1].at - began, 600ms);
  }
}

TEST(ModbusRtu, AfterAReloadADeadUnitStillGoesLast) {
  BusRig rig(/*rtu=*/true);
  rig.line.dead = {1};
  rig.ReadAll({kVolts});
  Bus reopened(rig.clock, rig.line, rig.memory, {}, 1);
  reopened.Ask(rig.client, 0, kVolts);
  reopened.Ask(rig.client, 1, kOtherUnit);
  reopened.Step();
  EXPECT_EQ(rig.line.requests.back().span.unit, kOtherUnit.unit);
}

TEST(ModbusRtu, AnAnswerToAnEarlierProcessIsNotTaken) {
  BusRig rig(/*rtu=*/true);
  rig.line.Inject(WithCrc(Hex("01 03 04 DEAD BEEF")));
  EXPECT_EQ(rig.Read(kVolts), Fault::kNone);
}

TEST(ModbusRtu, TheEchoOfARequestIsNoAnswer) {
  BusRig rig(/*rtu=*/true);
  rig.line.meddle = [](auto& answer) {
    answer.bytes.insert(0, WithCrc(EncodeRequest(answer.span)));
  };
  // This request is also a valid answer to itself.
  for (int i = 0; i < 2; ++i) EXPECT_EQ(rig.Read({1, Table::kCoil, 0x300, 24}), Fault::kNone);
}

TEST(ModbusRtu, AnEchoBehindNoiseIsNoAnswer) {
  for (const std::string& noise : {Hex("00"), Hex("01"), Hex("FF 01 01 03")}) {
    BusRig rig(/*rtu=*/true);
    rig.line.meddle = [&](auto& answer) {
      for (const char byte : noise + WithCrc(EncodeRequest(answer.span))) rig.line.Inject({byte});
    };
    for (int i = 0; i < 3; ++i) EXPECT_EQ(rig.Read({1, Table::kCoil, 0x300, 24}), Fault::kNone);
  }
}

TEST(ModbusRtu, OneLostEchoDoesNotMakeTheNextAnAnswer) {
  BusRig rig(/*rtu=*/true);
  rig.line.meddle = [](auto& answer) {
    if (answer.span != kAmps) answer.bytes.insert(0, WithCrc(EncodeRequest(answer.span)));
  };
  EXPECT_EQ(rig.ReadAll({kVolts, kAmps, {1, Table::kCoil, 0x300, 24}})[2].fault, Fault::kNone);
}

TEST(ModbusRtu, WithoutEchoesAnAnswerMayEqualItsRequest) {
  constexpr Span kCoils = {1, Table::kCoil, 0x300, 24};
  for (const Duration character : {0ms, 1ms}) {
    for (const Duration interval : {1s, 600s}) {
      BusRig rig(/*rtu=*/true, character);
      rig.line.word = [](const Span& /*span*/, int address) {
        return address == 0x300 ? 0 : 0x1800;
      };
      rig.Read(kCoils);
      for (int i = 0; i < 3; ++i) {
        rig.clock.now += interval;
        EXPECT_EQ(rig.ReadAll({kCoils})[0].data, EncodeRequest(kCoils).substr(3));
      }
    }
  }
}

TEST(ModbusRtu, ASerialPortStaysOpenHoweverIdle) {
  BusRig rig(/*rtu=*/true, /*character=*/1ms);
  for (int i = 0; i < 2; ++i, rig.clock.now += 1h) EXPECT_EQ(rig.Read(kVolts), Fault::kNone);
  EXPECT_EQ(rig.line.dials, 1);
}

TEST(ModbusRtu, AUnitThatIgnoresEveryProbeIsReadInTheEnd) {
  BusRig rig(/*rtu=*/true);
  rig.line.meddle = [](auto& answer) {
    if (answer.span != kVolts) answer.bytes.clear();
  };
  EXPECT_EQ(rig.Read(kVolts), Fault::kNoAnswer);
  rig.clock.now += kLatestAnswer;
  EXPECT_EQ(rig.Read(kVolts), Fault::kNone);
}

TEST(ModbusRtu, ASlowLineAddsItsTimeToTheTimeoutAndKeepsAGapBetweenFrames) {
  BusRig rig(/*rtu=*/true, /*character=*/10ms);
  rig.line.meddle = [](auto& answer) { answer.delay = 10ms * std::ssize(answer.bytes); };
  EXPECT_EQ(rig.Read({1, Table::kHolding, 0, 125}), Fault::kNone);
  EXPECT_EQ(rig.line.requests.at(1).at - rig.line.requests.at(0).at, 90ms + 35ms);
}

void MeddleAtRandom(std::mt19937& random, bool rtu, FakeLine::Sending& answer) {
  switch (random() % 24) {
    case 0:
      return answer.bytes.clear();
    case 1:
      return answer.bytes.resize(random() % answer.bytes.size());
    case 2:
      // TCP has no checksum of its own here, so only damage to its framing can be seen.
      answer.bytes[rtu ? random() % answer.bytes.size() : 2 + random() % 5] ^= 0x40;
      return;
    case 3:
      answer.bytes.insert(0, testing::RandomBytes(1 + random() % 4, random()));
      return;
    case 4:
    case 5:
      answer.delay = 1ms * (random() % 9000);
      return;
    default:
      return;
  }
}

TEST(ModbusProperty, WhateverTheWireDoesNoReplyIsWrongAndAllRecovers) {
  int good = 0;
  int bad = 0;
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const bool rtu = seed % 2 == 0;
    BusRig rig(rtu);
    std::vector<Span> spans(1 + random() % 8);
    for (Span& span : spans) {
      span = {static_cast<int>(1 + random() % 3), static_cast<Table>(2 + random() % 2),
              static_cast<int>(random() % 100), static_cast<int>(1 + random() % 3)};
    }
    rig.line.refuse = [&](const Span& span) {
      const bool refused = span.address % 10 == 0 || (seed % 3 == 0 && span.count == 1);
      return refused ? Fault::kIllegalAddress : Fault::kNone;
    };
    rig.line.meddle = [&](auto& answer) { MeddleAtRandom(random, rtu, answer); };
    for (int round = 0; round < 40; ++round, rig.clock.now += 1ms * (random() % 3000)) {
      for (const Reply& reply : rig.ReadAll(spans)) ++(reply.fault == Fault::kNone ? good : bad);
    }
    rig.line.meddle = [](auto& /*answer*/) {};
    for (int round = 0; round < 2; ++round, rig.clock.now += 20s) rig.ReadAll(spans);
    for (const Reply& reply : rig.ReadAll(spans))
      EXPECT_EQ(reply.fault, rig.line.refuse(spans[reply.ticket]));
  }
  EXPECT_GT(good, 10'000);
  EXPECT_GT(bad, 5000);
}

}  // namespace
}  // namespace forebay::modbus
