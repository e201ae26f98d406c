#include "amqp/json.h"

#include <proton/codec.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/text.h"
#include "tests/support/basics.h"
#include "tests/support/hex.h"

namespace forebay::testing {
namespace {

using Json = nlohmann::json;

Result<std::string> ToJson(const std::string& bytes) {
  Buffer out;
  RETURN_IF_ERROR(amqp::AppendJson(amqp::Cursor(bytes).Next(), out));
  return std::string(out.view());
}

TEST(AmqpJson, EveryTypeArrivesWhole) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"40", "null"},
      {"41", "true"},
      {"56 00", "false"},
      {"44", "0"},
      {"50 ff", "255"},
      {"51 ff", "-1"},
      {"61 8000", "-32768"},
      {"80 ffffffffffffffff", "18446744073709551615"},
      {"81 8000000000000000", "-9223372036854775808"},
      {"72 3dcccccd", "0.1"},
      {"82 7ff8000000000000", R"("NaN")"},
      {"82 fff0000000000000", R"("-Infinity")"},
      {"74 31803039", R"("123.45")"},
      {"74 6cb8967f", R"("9999999")"},
      {"84 b160000000000005", R"("-0.005")"},
      {"94 3044 0000000000000000000000000007", R"("7E2")"},
      {"73 00000041", R"("A")"},
      {"73 000000e9", R"("é")"},
      {"73 000020ac", R"("€")"},
      {"73 0001f600", R"("😀")"},
      {"73 0000d800", R"({"base64":"AADYAA=="})"},
      {"83 ffffffffffffffff", R"("1969-12-31T23:59:59.999Z")"},
      {"98 00112233445566778899aabbccddeeff", R"("00112233-4455-6677-8899-aabbccddeeff")"},
      {"a0 02 0102", R"({"base64":"AQI="})"},
      {"a1 01 ff", R"({"base64":"/w=="})"},
      {"b3 00000001 's'", R"("s")"},
      {"45", "[]"},
      {"c1 04 02 5401 41", R"({"1":true})"},
      {"e0 04 02 54 01 ff", "[1,-1]"},
      {"e0 06 01 00 5307 54 01", R"([{"descriptor":7,"value":1}])"},
      {"00 a316 'com.microsoft:timespan' 5509",
       R"({"descriptor":"com.microsoft:timespan","value":9})"}};
  for (const auto& [hex, json] : cases) EXPECT_EQ(Must(ToJson(Hex(hex))), json) << hex;
}

TEST(AmqpJson, MalformedDeepOrEndlessValuesAreRefused) {
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += Hex("00 40");
  for (const std::string& bytes :
       {Hex("a1 05 'ab'"), Hex("c0 02 05 40"), Hex("c1 02 01 40"), Hex("ff"), Hex("c0 03 01 40 40"),
        Hex("f0 00000005 ffffffff 40"), deep + Hex("40")}) {
    EXPECT_EQ(ToJson(bytes).status().code(), Code::kInvalidArgument);
  }
}

// Puts a random value with Proton, and returns what it should read as.
Json PutRandom(pn_data_t* data, std::mt19937_64& random, int depth) {
  const std::uint64_t bits = random();
  const std::uint64_t number = bits >> (random() % 64);
  const std::string text(random() % 400, 'x');
  const auto kind = random() % (depth < 4 ? 7 : 5);
  if (kind == 0) return pn_data_put_ulong(data, number), Json(number);
  if (kind == 1)
    return pn_data_put_long(data, -static_cast<std::int64_t>(number / 2)),
           Json(-static_cast<std::int64_t>(number / 2));
  if (kind == 2)
    return pn_data_put_int(data, static_cast<int>(number)), Json(static_cast<int>(number));
  if (kind == 3) return pn_data_put_string(data, pn_bytes(text.size(), text.data())), Json(text);
  if (kind == 4)
    return pn_data_put_binary(data, pn_bytes(text.size(), text.data())),
           Json{{"base64", Base64(text)}};
  const bool map = kind == 5;
  Json expected = map ? Json::object() : Json::array();
  (map ? pn_data_put_map : pn_data_put_list)(data);
  pn_data_enter(data);
  for (auto count = random() % 5; count > 0; --count) {
    const std::string key = std::to_string(count);
    if (map) pn_data_put_symbol(data, pn_bytes(key.size(), key.data()));
    (map ? expected[key] : expected.emplace_back()) = PutRandom(data, random, depth + 1);
  }
  pn_data_exit(data);
  return expected;
}

TEST(AmqpJson, ReadsWhatProtonWritesAndRefusesItCutShort) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 1000; ++round) {
    const std::unique_ptr<pn_data_t, decltype(&pn_data_free)> data(pn_data(0), &pn_data_free);
    const Json expected = PutRandom(data.get(), random, 0);
    std::string bytes(pn_data_encoded_size(data.get()) + 16, '\0');
    bytes.resize(pn_data_encode(data.get(), bytes.data(), bytes.size()));
    ASSERT_EQ(Json::parse(Must(ToJson(bytes))), expected) << round;
    ASSERT_FALSE(ToJson(bytes.substr(0, random() % bytes.size())).ok()) << round;
  }
}

}  // namespace
}  // namespace forebay::testing
