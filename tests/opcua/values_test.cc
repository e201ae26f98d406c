#include "sources/opcua/values.h"

#include "sources/opcua/event.h"
#include "tests/support/basics.h"
#include "tests/support/hex.h"

namespace forebay::opcua {
namespace {

using testing::HasSubstr;
using testing::Must;

std::string Bytes(const std::string& hex) { return testing::Hex(hex); }

std::string JsonOf(const std::string& hex, const Definitions& definitions = {}) {
  ValueReader reader(definitions);
  const auto read = reader.Decode(Bytes(hex));
  return read.ok() ? std::string(std::get<std::string_view>(read->value)) : "refused";
}

// An ExtensionObject whose encoding is ns=1;i=9.
std::string Wrapped(const std::string& body) {
  return fmt::format("16 01010900 01 {:02x}000000 {}", Bytes(body).size(), body);
}

Definitions Defining(const Structure& structure) {
  return {{"", "urn:a"}, {{{1, 'i', 9}, structure}}};
}

TEST(OpcUaValues, OptionalFieldsUnionsAndMatricesFollowTheirDefinitions) {
  const std::vector<Structure::Field> fields = {
      {.name = "a", .type = BuiltIn::kByte, .optional = true},
      {.name = "b", .type = BuiltIn::kInt16},
      {.name = "c", .type = BuiltIn::kByte, .optional = true}};
  EXPECT_EQ(
      JsonOf(Wrapped("02000000 feff 07"), Defining({Structure::Form::kWithOptionalFields, fields})),
      R"({"b":-2,"c":7})");
  EXPECT_EQ(JsonOf(Wrapped("02000000 feff"), Defining({Structure::Form::kUnion, fields})),
            R"({"b":-2})");
  EXPECT_EQ(JsonOf(Wrapped("00000000"), Defining({Structure::Form::kUnion, fields})), "{}");
  EXPECT_EQ(JsonOf(Wrapped("02000000 02000000 01000000 0506"),
                   Defining({.fields = {{.name = "m", .type = BuiltIn::kByte, .dimensions = 2}}})),
            R"({"m":[[5],[6]]})");
}

TEST(OpcUaValues, AStructureThatItsDefinitionDoesNotFitStaysBytes) {
  const Definitions one_int = Defining({.fields = {{"n", BuiltIn::kInt16}}});
  EXPECT_EQ(JsonOf(Wrapped("0100"), one_int), R"({"n":1})");
  EXPECT_EQ(JsonOf(Wrapped("010002"), one_int), R"({"encoding":"nsu=urn:a;i=9","base64":"AQAC"})");
  EXPECT_EQ(JsonOf(Wrapped("01"), one_int), R"({"encoding":"nsu=urn:a;i=9","base64":"AQ=="})");
  EXPECT_EQ(JsonOf(Wrapped("0100")), R"({"encoding":"ns=1;i=9","base64":"AQA="})");
}

TEST(OpcUaValues, TheTypesThatNestAreJson) {
  EXPECT_EQ(JsonOf("98 02000000 09ffffffffffffffff 0c01000000ff"),
            R"([18446744073709551615,{"base64":"/w=="}])");
  EXPECT_EQ(JsonOf("17 03 0101 00003c80"), R"({"value":true,"status":"BadOutOfRange"})");
  EXPECT_EQ(JsonOf("19 50 020000006869 01 07000000"),
            R"({"additional_info":"hi","inner_diagnostic_info":{"symbolic_id":7}})");
}

TEST(OpcUaValues, AValueThatIsTooDeepOrTooLargeIsRefusedQuickly) {
  std::string deep;
  for (int i = 0; i < 1000; ++i) deep += "98 01000000 ";
  EXPECT_EQ(JsonOf(deep + "00"), "refused");
  EXPECT_EQ(JsonOf("83 ffffff7f"), "refused");
  // With no bytes at all, this one has 10^30 fields.
  Definitions endless;
  for (std::uint32_t level = 0; level < 30; ++level)
    endless.structures[{1, 'i', 9 + level}].fields.assign(
        10, {.name = "f", .structure = {1, 'i', 10 + level}});
  endless.structures[{1, 'i', 39}];
  EXPECT_THAT(JsonOf(Wrapped(""), endless), HasSubstr(R"("base64":"")"));
}

TEST(OpcUaEvent, ItDecodesWithNothingButItsOwnBytes) {
  std::string payload;
  {
    const Definitions definitions = Defining({.fields = {{"n", BuiltIn::kInt16}}});
    EventBuilder builder(definitions, /*historical=*/true);
    builder.Add("press/a", {Bytes(Wrapped("0100")), 0x480, 2000, 2500});
    builder.Add("press/b", {Bytes("0a cdcccc3d"), 0x40900000, std::nullopt, 1000});
    builder.Add("pump", {Bytes("0a cdcccc3d"), 0x808C0000});
    builder.Add("pump", {Bytes("0c 01000000 e4")});
    payload = builder.Finish("");
  }
  EventDecoder decoder;
  ASSERT_OK(decoder.Open(payload, 0));
  ASSERT_EQ(decoder.size(), 4);
  const auto summary = [&](std::size_t index, const tags::TagValue& value) {
    const tags::Reading reading = Must(decoder.Get(index));
    EXPECT_EQ(reading.value, value) << index;
    EXPECT_TRUE(reading.is_historical);
    return fmt::format("{} {} {} {} {}", reading.tag, reading.measured_at_us.value_or(-1),
                       reading.server_time_us.value_or(-1), static_cast<int>(reading.quality),
                       reading.status);
  };
  EXPECT_EQ(summary(0, std::string_view(R"({"n":1})")), "press/a 2000 2500 0 Good+0x0480");
  EXPECT_EQ(summary(1, 0.1F), "press/b 1000 1000 1 UncertainLastUsableValue");
  EXPECT_EQ(summary(2, {}), "pump -1 -1 2 BadSensorFailure");
  EXPECT_EQ(summary(3, std::string_view(R"({"base64":"5A=="})")),
            "pump -1 -1 1 Good, but not UTF-8");
  for (std::size_t size = 0; size < payload.size(); ++size)
    EXPECT_FALSE(decoder.Open(std::string_view(payload).substr(0, size), 0).ok()) << size;
}

TEST(OpcUaNode, ItsTextReadsBackAsTheSameNode) {
  const Namespaces namespaces = {"", "urn:a;b", "http://x/y%20z"};
  for (const char* text :
       {"i=2258", "nsu=urn:a%3Bb;s=\"DB\".\"x;i=1\"", "nsu=http://x/y%20z;b=AP8H",
        "nsu=http://x/y%20z;g=72962b91-fa75-4ae6-8d28-b404dc7daf63"})
    EXPECT_EQ(FormatNode(Must(NodeName::Parse(text)).In(namespaces).value_or(NodeId()), namespaces),
              text);
  EXPECT_EQ(Must(NodeName::Parse("nsu=urn:gone;i=1")).In(namespaces), std::nullopt);
  for (const char* text :
       {"", "Count", "ns=2;s=Count", "nsu=urn:a", "nsu=;i=1", "i=-1", "g=12", "s="})
    EXPECT_FALSE(NodeName::Parse(text).ok()) << text;
}

}  // namespace
}  // namespace forebay::opcua
