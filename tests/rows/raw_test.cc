#include <nlohmann/json.hpp>

#include "rows/table/row_maker.h"
#include "tests/support/config_text.h"
#include "tests/support/hex.h"

namespace forebay::testing {
namespace {

using Json = nlohmann::json;

Result<Json> RowOf(const std::string& hex) {
  const config::RowShape shape = RawShape("eventhubs");
  rows::RowMaker maker(app::EventFormats(), shape, Must(rows::LayOut(shape, {})));
  Buffer out;
  const storage::Origin origin{"s", "eventhubs", {"ns", "hub", "group"}, "3"};
  const std::string event = Hex(hex);
  maker.Open(origin, {9007199254740993, event, 77});
  RETURN_IF_ERROR(maker.Make(0, out));
  return Json::parse(out.view());
}

TEST(RawRow, HasEveryColumn) {
  EXPECT_EQ(
      Must(RowOf("005370 45  005372 c1 58 08 a30c'x-opt-offset' a102'64'"
                 "a313'x-opt-enqueued-time' 83 0000000000000005"
                 "a313'x-opt-partition-key' a101'k' a30a'dt-subject' a101'd'"
                 "005373 c0 0c 07 a101'm' 40 40 40 40 40 a301't'"
                 "005374 c1 06 02 a101'p' 5402  005375 a002'hi'  005378 c1 05 02 a301'f' 41")),
      Json::parse(R"({"namespace": "ns", "event_hub_name": "hub", "consumer_group": "group",
              "partition_id": "3", "offset": "64", "sequence_number": 9007199254740993,
              "enqueued_time": 5000, "partition_key": "k", "content_type": "t", "body": "hi",
              "body_encoding": "utf8", "properties": "{\"p\":2}", "ingested_at": 77,
              "system_properties": "{\"dt-subject\":\"d\",\"message_id\":\"m\",\"footer\":{\"f\":true}}"})"));
}

TEST(RawRow, EveryBodyFormArrivesWhole) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"005370 45", R"([null, null, "{}"])"},
      {"005375 40", R"([null, null, "{}"])"},
      {"005375 a000", R"(["", "utf8", "{}"])"},
      {"005375 a001 ff", R"(["/w==", "base64", "{}"])"},
      {"00 a310'amqp:data:binary' a001'x'", R"(["x", "utf8", "{}"])"},
      {"005375 a002 'a'c3 005375 a001 a9", R"(["aé", "utf8", "{\"body_sections\":[2,1]}"])"},
      {"005377 a101'v'", R"(["v", "utf8", "{}"])"},
      {"005377 81 7fffffffffffffff", R"(["9223372036854775807", "json", "{}"])"},
      {"005376 c002 01 41 005376 c003 02 42 40",
       R"(["[true,false,null]", "json", "{\"body_sections\":[1,2]}"])"}};
  for (const auto& [hex, expected] : cases) {
    Json row = Must(RowOf(hex));
    const Json actual = {Json(row["body"]), Json(row["body_encoding"]),
                         Json(row["system_properties"])};
    EXPECT_EQ(actual, Json::parse(expected)) << hex;
  }
}

TEST(RawRow, AMalformedEventIsRefusedRatherThanCutShort) {
  for (const char* hex :
       {"005375 a005'ab'", "005375 a000 005377 40", "005377 41 005377 42", "005379 40"}) {
    EXPECT_EQ(RowOf(hex).status().code(), Code::kInvalidArgument) << hex;
  }
}

}  // namespace
}  // namespace forebay::testing
