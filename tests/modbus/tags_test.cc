// From a tag in the config, through a stored event, to its value.
#include "sources/modbus/event.h"
#include "sources/tags/tag_rows.h"
#include "tests/modbus/config_of.h"
#include "tests/support/hex.h"

namespace forebay::modbus {
namespace {

// The payload of an event in which the first of these tags was answered with `hex`, 5 ms ago.
std::string StoredAnswer(const std::string& lines, const std::string& hex) {
  const std::vector<Tag> list = TagsOf(OptionsWithTags(lines));
  const std::string run_id = tags::NewRunId();
  const Outcome outcome = {.tags = list, .span = list.at(0).span, .data = testing::Hex(hex)};
  return EncodeRound(run_id, {outcome}, outcome.at + 5ms).substr(tags::BeginEvent(run_id).size());
}

std::string Decoded(const std::string& payload, const config::FormatOptions& options = {}) {
  RoundDecoder decoder(options);
  EXPECT_EQ(decoder.Open(payload, 1'000'000), Ok());
  const tags::Reading reading = testing::Must(decoder.Get(0));
  EXPECT_EQ(reading.measured_at_us, 995'000);
  EXPECT_EQ(reading.quality == tags::Quality::kBad, reading.value.index() == 0);
  return std::visit(
      [&]<typename Held>(const Held& held) {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          return fmt::format("bad: {}", reading.status);
        } else {
          return fmt::format("{}{}", std::is_floating_point_v<Held> ? "real " : "", held);
        }
      },
      reading.value);
}

TEST(ModbusValues, EachTypeAndOrderGivesWhatAPersonExpects) {
  const std::vector<std::array<const char*, 3>> cases = {
      {"type = 'int16'", "FFA9", "-87"},
      {"type = 'uint16'", "FFA9", "65449"},
      {"type = 'uint16', order = 'badc'", "0100", "1"},
      {"type = 'uint16', order = 'cdab'", "0001", "1"},
      {"type = 'uint32'", "01020304", "16909060"},
      {"type = 'uint32', order = 'badc'", "02010403", "16909060"},
      {"type = 'uint32', order = 'CDAB'", "03040102", "16909060"},
      {"type = 'uint32', order = 'dcba'", "04030201", "16909060"},
      {"type = 'int32'", "FFFFFFFE", "-2"},
      {"type = 'int64'", "8000000000000001", "-9223372036854775807"},
      {"type = 'uint64'", "FFFFFFFFFFFFFFFF", "18446744073709551615"},
      {"type = 'int64', order = 'cdab'", "0708 0506 0304 0102", "72623859790382856"},
      {"type = 'int64', order = 'badc'", "0201 0403 0605 0807", "72623859790382856"},
      {"type = 'int64', order = 'dcba'", "0807 0605 0403 0201", "72623859790382856"},
      {"type = 'float32'", "4366199A", "real 230.1"},
      {"type = 'float64'", "3FB999999999999A", "real 0.1"},
      {"type = 'float32'", "7FC00000", "bad: not a number"},
      {"type = 'float32', scale = 2", "FF800000", "bad: minus infinity"},
      {"type = 'int16', scale = 0.1", "007B", "real 12.3"},
      {"type = 'int16', scale = 0.1", "0003", "real 0.3"},
      {"type = 'int16', scale = -0.1, offset = 0.2", "0002", "real 0"},
      {"type = 'uint16', scale = 0.01, offset = -273.15", "7477", "real 25"},
      {"type = 'float32', scale = 0.001", "4366199A", "real 0.2301"},
      {"type = 'float64', offset = 1", "7E37E43C8800759C", "real 1e+300"},
      {"type = 'float64', scale = 1e10", "7E37E43C8800759C",
       "bad: out of range after scale and offset"},
      {"type = 'int64', scale = 10, offset = -1", "0020000000000001", "90071992547409929"},
      {"type = 'int16', offset = -40", "0000", "-40"},
      {"type = 'uint64', scale = 10", "FFFFFFFFFFFFFFFF",
       "bad: out of range after scale and offset"},
      {"bit = 0", "0001", "true"},
      {"bit = 8", "FEFF", "false"},
      {"bit = 15", "8000", "true"},
      {"type = 'string', registers = 3", "'abc' 00 FF FF", "abc"},
      {"type = 'string', registers = 2, order = 'badc'", "'badc'", "abcd"},
      {"type = 'string', registers = 1", "B0 'C'", "bad: not UTF-8: b043"}};
  for (const auto& [keys, hex, expected] : cases)
    EXPECT_EQ(Decoded(StoredAnswer(fmt::format("t = {{ holding = 7, {} }}", keys), hex)), expected)
        << keys;
}

TEST(ModbusValues, ACorrectedTagAppliesToTheBacklogOnlyAtTheSamePlace) {
  const std::string stored = StoredAnswer("t = { holding = 7, type = 'int16' }", "FFFF");
  EXPECT_EQ(Decoded(stored, OptionsWithTags("t = { holding = 7, type = 'uint16', scale = 0.1 }")),
            "real 6553.5");
  for (const char* elsewhere :
       {"t = { holding = 8, type = 'uint16' }", "t = { input = 7, type = 'uint16' }",
        "t = { holding = 7, type = 'uint32' }", "t = { holding = 7, type = 'uint16', unit = 2 }",
        "u = { holding = 7, type = 'uint16' }"})
    EXPECT_EQ(Decoded(stored, OptionsWithTags(elsewhere)), "-1") << elsewhere;
}

TEST(ModbusValues, AnEventThatIsCutOrTooLongIsRefused) {
  const std::string stored = StoredAnswer("t = { holding = 7, type = 'int32' }", "00000001");
  RoundDecoder decoder({});
  for (std::size_t size = 0; size < stored.size(); ++size)
    EXPECT_FALSE(decoder.Open(stored.substr(0, size), 0).ok()) << size;
  EXPECT_FALSE(decoder.Open(stored + "x", 0).ok());
  EXPECT_EQ(decoder.size(), 0);
}

TEST(ModbusConfig, ATagThatCouldBeMisreadIsAMistake) {
  const std::vector<std::array<const char*, 2>> cases = {
      {"type = 'int16'", "exactly one of holding"},
      {"holding = 1, input = 1, type = 'int16'", "exactly one of holding"},
      {"holding = 1", "needs a bit, or a type"},
      {"holding = 1, type = 'float'", "type must be one of"},
      {"holding = 400101, type = 'int16'", "from 0 to 65535"},
      {"holding = 65535, type = 'int32'", "past the last address"},
      {"holding = 1, type = 'bool'", "needs its bit"},
      {"holding = 1, bit = 16", "from 0 to 15"},
      {"holding = 1, type = 'int32', bit = 1", "bit applies only"},
      {"holding = 1, type = 'int32', registers = 1", "only to a string"},
      {"holding = 1, type = 'string'", "needs its length"},
      {"holding = 1, type = 'string', registers = 2, order = 'cdab'", "order of a string"},
      {"holding = 1, type = 'int16', scale = 0", "must not be 0"},
      {"coil = 1, type = 'int16'", "is a bool"},
      {"coil = 1, scale = 2", "only to a number"},
      {"coil = 1, order = 'badc'", "only to a register"}};
  for (const auto& [keys, expected] : cases)
    EXPECT_THAT(Message(SourceWithTags(fmt::format("t = {{ {} }}", keys)).status()),
                testing::HasSubstr(expected));
}

TEST(ModbusConfig, EndpointsAreReadStrictly) {
  EXPECT_EQ(testing::Must(ParseEndpoint("tcp://plc")).Name(), "plc:502");
  EXPECT_EQ(testing::Must(ParseEndpoint("rtu+tcp://[::1]:4001")).link, Endpoint::Link::kRtuOverTcp);
  const Endpoint serial = testing::Must(ParseEndpoint("rtu:///dev/ttyS0?baud=1200&stop_bits=2"));
  EXPECT_EQ(serial.device, "/dev/ttyS0");
  EXPECT_EQ(serial.CharacterTime(), 10ms);
  for (const char* text :
       {"plc", "udp://plc", "tcp://plc/1", "tcp://plc?unit=1", "rtu://dev/a?baud=9600",
        "rtu:///dev/a", "rtu:///dev/a?baud=9601", "rtu:///dev/a?baud=9600&parity=e",
        "rtu:///dev/a?baud=9600&baud=300", "rtu:///dev/a?baud=9600&bits=7"})
    EXPECT_FALSE(ParseEndpoint(text).ok()) << text;
}

TEST(ModbusConfig, OnePortHasOneSpeedAndNoUnitZero) {
  const std::string message = Message(testing::SourceWith(R"(type = "modbus"
endpoint = "rtu:///dev/a?baud=9600"
tags.t = { coil = 0, unit = 0 }
[sources.other]
type = "modbus"
table = "a.b.c"
endpoint = "rtu:///dev/a?baud=19200"
tags.t = { coil = 0 })")
                                          .status());
  EXPECT_THAT(message, testing::HasSubstr("no device answers unit 0"));
  EXPECT_THAT(message, testing::HasSubstr("source s uses the same port with other settings"));
}

}  // namespace
}  // namespace forebay::modbus
