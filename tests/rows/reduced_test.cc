#include <nlohmann/json.hpp>

#include "rows/table/reduced_preview.h"
#include "tests/rows/rows_of.h"

namespace forebay::testing {
namespace {

using ::testing::ElementsAre;

// Of events that arrive a second apart.
std::vector<nlohmann::json> ReducedRows(const std::string& keys, const Strings& bodies) {
  const auto preview = Must(
      rows::ReducedPreview::Make(app::EventFormats(), Must(SourceWith(kHttpKeys + keys)).rows, {}));
  std::vector<nlohmann::json> rows;
  const auto keep = [&](std::size_t, const Result<std::string>& row) {
    rows.push_back(nlohmann::json::parse(row.value_or("\"bad\"")));
  };
  for (std::int64_t i = 0; i < std::ssize(bodies); ++i) {
    const std::string event = http::Encode(http::HttpEvent{"run", "", bodies[i]});
    preview->Add({"s", "http", {"", "s"}}, {i, event, i * 1'000'000}, keep);
  }
  preview->End(keep);
  return rows;
}

// Which of the events give a row.
std::vector<int> SentOnChange(const std::string& schema, const std::string& rules,
                              const Strings& bodies) {
  std::vector<int> sent;
  for (const nlohmann::json& row : ReducedRows(
           fmt::format("schema = {{ {} }}\nepoch_unit = 's'\ncolumns.sequence_number = true\n"
                       "on_change = {{ values = 'v', {} }}\n",
                       schema, rules),
           bodies))
    sent.push_back(row.at("sequence_number"));
  return sent;
}

Strings WithValues(const Strings& values) {
  Strings bodies;
  for (const std::string& value : values) bodies.push_back(R"({"v":)" + value + "}");
  return bodies;
}

TEST(OnChange, ComparesWithTheLastValueSentSoASlowDriftIsSeen) {
  EXPECT_THAT(SentOnChange("v = 'double'", "key = [], deadband = 0.1",
                           WithValues({"20.2", "20.25", "20.3", "20.31", "20.21", "20.2"})),
              ElementsAre(0, 3, 5));
  EXPECT_THAT(SentOnChange("v = 'float'", "key = [], deadband.v = 0.1",
                           WithValues({"20.2", "20.3", "20.31"})),
              ElementsAre(0, 2));
  EXPECT_THAT(SentOnChange("v = 'decimal(9,2)'", "key = [], deadband = '10%'",
                           WithValues({"-100", "-110", "-110.01", "0", "0", "0.01"})),
              ElementsAre(0, 2, 3, 5));
}

TEST(OnChange, SeesTheSmallestChangeOfAnyType) {
  const auto sent = [](const std::string& type, const std::string& one, const std::string& other) {
    return SentOnChange("v = '" + type + "'", "key = []",
                        WithValues({one, one, other, "null", "null"}));
  };
  const std::string long_text(500, 'x');
  for (const auto& [type, one, other] : std::vector<std::array<std::string, 3>>{
           {"bigint", "9223372036854775806", "9223372036854775807"},
           {"decimal(38,0)", std::string(38, '9'), std::string(37, '9') + "8"},
           {"boolean", "true", "false"},
           {"string", '"' + long_text + "a\"", '"' + long_text + "b\""},
           {"timestamp", "1770000000.000001", "1770000000.000002"},
           {"array<array<int>>", "[[1],[2]]", "[[1,2]]"},
           {"struct<a: int, b: int>", R"({"a":1})", R"({"b":1})"},
           {"map<string, int>", R"({"a":1})", R"({"b":1})"},
           {"variant", R"({"a":1})", R"({"a":2})"}})
    EXPECT_THAT(sent(type, one, other), ElementsAre(0, 2, 3)) << type;
}

TEST(OnChange, AlwaysSendsALateSampleAChangeOfQualityAndARowWithNoKey) {
  EXPECT_THAT(
      SentOnChange(
          "k = 'string', v = 'int', at = 'timestamp', quality = 'string'", "key = 'k'",
          {R"({"k":"a","v":1,"at":1770000010})", R"({"k":"a","v":1,"at":1770000020})",
           R"({"k":"a","v":1,"at":1770000015})", R"({"k":"a","v":1,"at":1770000021})",
           R"({"k":"a","v":1,"at":1770000022})",
           R"({"k":"a","v":1,"at":1770000023,"quality":"stale"})", R"({"v":1})", R"({"v":1})"}),
      ElementsAre(0, 2, 3, 5, 6, 7));
}

TEST(OnChange, SendsEverySoOftenWhateverTheDevicesClockDoes) {
  const auto sent = [](const std::vector<std::int64_t>& seconds) {
    Strings bodies;
    for (const std::int64_t second : seconds)
      bodies.push_back(fmt::format(R"({{"v":1,"at":{}}})", 1'770'000'000 + second));
    return SentOnChange("v = 'int', at = 'timestamp'", "key = [], at_least_every = '3s'", bodies);
  };
  EXPECT_THAT(sent({0, 2, 4, 6, 7}), ElementsAre(0, 2, 4));
  EXPECT_THAT(sent({0, 0, 0, 0, 0}), ElementsAre(0, 3));
  // After one time from the future, all are late until the series begins anew.
  EXPECT_THAT(sent({0, 9'000'000, 2, 3, 4, 5, 6, 7, 8}), ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST(Window, KeepsIntegersExactAndTakesTheLastValueByTime) {
  const auto rows = ReducedRows(
      "schema = { day = 'date', n = 'bigint', s = 'string', at = 'timestamp' }\nepoch_unit = 's'\n"
      "window = { every = '1m', time = 'at', key = 'day', values = ['n', 's'] }\n",
      {R"({"day":"1969-12-31","n":9223372036854775807,"s":"last","at":1770000059})",
       R"({"day":"1969-12-31","n":1,"at":1770000060})", R"({"n":"x"})",
       R"({"day":"1969-12-31","n":9223372036854775805,"s":"first","at":1770000000})"});
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0], "bad");
  EXPECT_EQ(rows[1]["day"], -1);
  EXPECT_EQ(rows[1]["window_start"], 1'770'000'000'000'000);
  EXPECT_EQ(rows[1]["n_min"], 9223372036854775805);
  EXPECT_EQ(rows[1]["n_last"], 9223372036854775807);
  EXPECT_EQ(rows[1]["s_last"], "last");
  EXPECT_EQ(rows[1]["last_sequence_number"], 3);
  EXPECT_EQ(rows[2]["samples"], 1);
}

TEST(ReducingKeys, EachMistakeIsNamed) {
  const std::string typed =
      "schema = { d = 'string', v = 'double', b = 'binary', samples = 'int' }\n";
  for (const auto& [keys, words] : std::vector<std::pair<std::string, std::string>>{
           {"on_change = { key = [], values = 'v' }", "needs typed rows"},
           {typed + "on_change = { values = 'v' }", "on_change.key: missing"},
           {typed + "on_change = { key = 'd' }", "list the columns that hold"},
           {typed + "on_change = { key = 'dd', values = 'v' }", "the nearest is d"},
           {typed + "on_change = { key = 'd', values = ['v', 'D'] }", "named twice"},
           {typed + "on_change = { key = 'd', values = 'v', time = 'b' }", "not a timestamp"},
           {typed + "on_change = { key = 'd', values = 'v', deadband = '0,5' }", "like 0.5"},
           {typed + "on_change = { key = 'd', values = 'v', deadband.w = 1 }",
            "not one of `values`"},
           {typed + "on_change = { key = [], values = 'd', deadband.d = 1 }", "not a number"},
           {typed + "drain_order = 'fresh_first'\non_change = { key = [], values = 'v' }",
            "oldest_first"},
           {typed + "window = { key = [], values = 'v' }", "every"},
           {typed + "window = { every = '0s', key = [], values = 'v' }", "must be from"},
           {typed + "window = { every = '1m', key = [], values = 'b' }", "is not a number, a time"},
           {typed + "window = { every = '1m', key = 'samples', values = 'v' }",
            "two columns named"},
           {typed + "on_change = {}\nwindow = {}", "cannot stand beside"},
           {"format = 'json'\nwindow = { every = '1m' }", "needs a `schema`"}})
    EXPECT_THAT(Message(SourceWith(kHttpKeys + keys).status()), HasSubstr(words)) << keys;
}

}  // namespace
}  // namespace forebay::testing
