#include <random>

#include "base/text.h"
#include "formats/json_reader.h"
#include "rows/table/row_maker.h"
#include "sources/http/event.h"
#include "tests/support/config_text.h"

namespace forebay::testing {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

// The row, or ! and the reason why there is none.
std::string RowOf(const std::string& keys, const std::string& body) {
  const config::RowShape shape = Must(SourceWith(kHttpKeys + keys)).rows;
  rows::RowMaker maker(app::EventFormats(), shape, Must(rows::LayOut(shape, {})));
  Buffer out;
  const std::string event = http::Encode(http::HttpEvent{"run", "", body});
  const storage::Origin origin{"s", "http"};
  EXPECT_EQ(maker.Open(origin, {0, event}).size(), 1) << body;
  const Status status = maker.Make(0, out);
  return status.ok() ? std::string(out.view()) : "!" + Message(status);
}

// An expected text that begins with ! is a part of the reason.
void ExpectRows(const std::string& keys, const Cases& cases) {
  for (const auto& [body, expected] : cases) {
    const std::string row = RowOf(keys, body);
    if (expected.starts_with('!')) {
      EXPECT_THAT(row, ::testing::AllOf(::testing::StartsWith("!"), HasSubstr(expected.substr(1)),
                                        Not(HasSubstr("PRIVATE"))))
          << body;
    } else {
      EXPECT_EQ(row, expected) << body;
    }
  }
}

void ExpectValues(const std::string& type, Cases cases, const std::string& keys = "") {
  for (auto& [value, expected] : cases) {
    value = fmt::format(R"({{"c":{}}})", value);
    if (!expected.starts_with('!')) {
      expected = expected.empty() ? "{}" : fmt::format(R"({{"c":{}}})", expected);
    }
  }
  ExpectRows(fmt::format("schema = {{ c = '{}' }}\n{}", type, keys), cases);
}

TEST(TypedRow, OnlyRealsAreRounded) {
  ExpectValues("tinyint", {{"127", "127"},
                           {"128", "!column c (TINYINT): it is out of"},
                           {R"(" +007 ")", "7"},
                           {"-1.20e1", "-12"},
                           {"1.5", "!not a whole"},
                           {R"("1,000")", "!decimal_mark"},
                           {R"("")", ""},
                           {"true", "!not a plain"},
                           {"[1]", "!an array"},
                           {"0e999999999", "0"},
                           {"1e999999999", "!out of"}});
  ExpectValues("bigint", {{"-9223372036854775808", "-9223372036854775808"},
                          {"9223372036854775808", "!out of"},
                          {"9007199254740993.0", "9007199254740993"}});
  ExpectValues("double", {{R"("21.50")", "21.50"},
                          {"1e400", "!out of"},
                          {"1e-400", "0"},
                          {"18446744073709551615", "1.8446744073709552e+19"},
                          {"9007199254740993", "9007199254740992"},
                          {R"("NaN")", "!NaN"},
                          {"100000000000000000000000", "1e+23"},
                          {R"("1,5")", "!decimal_mark"}});
  ExpectValues("float", {{"0.1", "0.1"}, {"1e39", "!out of"}, {"16777217", "16777216"}});
  ExpectValues("decimal(5,2)", {{"0.1", R"("0.10")"},
                                {"-999.990", R"("-999.99")"},
                                {"-0", R"("0.00")"},
                                {"1000", "!out of"},
                                {"1.005", "!decimals"},
                                {R"(".5e-1")", R"("0.05")"}});
  ExpectValues("decimal(38,0)", {{std::string(38, '9'), '"' + std::string(38, '9') + '"'}});
  ExpectValues("boolean", {{R"("False")", "false"}, {"1", "true"}, {"2", "!not true or false"}});
}

TEST(TypedRow, TimesAreReadInTheirUsualSpellings) {
  Cases same;
  for (const char* text :
       {"2026-01-02T15:04:00Z", "2026-01-02t15:04z", "2026-01-02 15:04:00.000 UTC",
        "2026-01-02T16:34:00+01:30", "2026-01-02T10:04:00-0500", "2026-01-02 17:04:00+02",
        "20260102T150400Z", "2026/1/2 3:04 PM GMT", "2026-01-02T15:04:00,0000009Z",
        "Fri, 02 Jan 2026 15:04:00 GMT", "January 2, 2026 15:04:00 +00:00",
        "2026-01-02T16:04:00+01:00[Europe/Paris]", "2026-01-02 15:04:00 +0000 UTC"}) {
    same.emplace_back(fmt::format(R"("{}")", text), "1767366240000000");
  }
  ExpectValues("timestamp", same);
  ExpectValues("timestamp", {{R"("1969-12-31T23:59:59.25Z")", "-750000"},
                             {R"("03/04/2026")", "!date_order"},
                             {R"("2026-01-02T15:04:00")", "!time_zone"},
                             {"1767366240", "!epoch_unit"},
                             {R"("1767366240")", "!epoch_unit"},
                             {R"("2026-02-30T00:00:00Z")", "!not a valid"},
                             {R"("2026-01-02T15:04:00 CET")", "!not a valid"},
                             {R"("2026-01-02T15:04:00+25:00")", "!not a valid"},
                             {R"("PRIVATE")", "!not a date"}});
  ExpectValues("date", {{R"("2026-01-02")", "20455"},
                        {R"("20260102")", "20455"},
                        {R"("2-Jan-2026")", "20455"},
                        {R"("2026-01-02T00:00:00+09:00")", "20455"},
                        {R"("2026-01-02T00:00:01Z")", "!time of day"},
                        {"20455", "!epoch_unit"},
                        {R"("02.01.2026")", "!date_order"},
                        {R"("2-Jan-26")", "!not a date"}});
  ExpectValues("timestamp_ntz", {{R"("1970-01-01 00:00:01")", "1000000"},
                                 {R"("1970-01-01 00:00:01+01:00")", "!zone would be lost"}});
}

TEST(TypedRow, DeclaredZonesAndUnitsSettleTheRest) {
  ExpectValues("timestamp",
               {{R"("2026-07-01 02:00:00.5")", "1782864000500000"},
                {R"("2026-07-01 00:00:00Z")", "1782864000000000"},
                {R"("2026-10-25 02:30:00")", "!showed this time twice"},
                {"1.5", "1500000"},
                {"1767366240000", "!outside the years"}},
               "time_zone = 'Europe/Berlin'\nepoch_unit = 's'");
  ExpectRows(
      "schema = { a = 'timestamp', b = 'array<timestamp>' }\ntime_zone = '-01:00'\n"
      "epoch_unit = { A = 'ms', b = 'ns' }",
      {{R"({"a":"2","b":[3999,"1970-01-01"]})", R"({"a":2000,"b":[3,3600000000]})"}});
}

TEST(TypedRow, StringsAndContainersLoseNothing) {
  ExpectValues("string", {{"1.10", R"("1.10")"},
                          {R"({"a": [true]})", R"("{\"a\":[true]}")"},
                          {R"(" \u00e9\n")", "\" é\\n\""}});
  ExpectValues("variant",
               {{R"("1")", R"("\"1\"")"}, {"123456789012345678901", R"("123456789012345678901")"}});
  ExpectValues("binary", {{R"("AQI")", R"("AQI=")"}, {R"("PRIVATE!")", "!not base64"}});
  ExpectValues("array<int>",
               {{R"([1,null,"3"])", "[1,null,3]"}, {R"("[1]")", "[1]"}, {"1", "!not an array"}});
  ExpectValues("array<int>", {{"[null]", "!record_type"}}, "record_type = 'protobuf'");
  ExpectValues("map<int,string>",
               {{R"({"1":"a","01":"b"})", "!key twice"}, {R"({"PRIVATE":"a"})", "!a key"}});
  ExpectValues("struct<x: int not null>", {{"{}", "!column c.x (INT): it is NOT NULL"}});
}

TEST(TypedRow, JsonBodiesAreTakenAsSavedButNeverMisread) {
  const std::string deep = std::string(65, '[') + std::string(65, ']');
  Cases cases = {{"\xEF\xBB\xBF {\"A\" : 1 }\r\n", R"({"a":1})"},
                 {R"({"o":{"X":1,"y":{}},"z":2})", R"({"o":{"x":1},"r":"{\"o.y\":{},\"z\":2}"})"},
                 {R"({"a":1,"a":2})", "!twice"},
                 {" ", "!empty"},
                 {"", "!empty"},
                 {"{\"z\":\"\xE9\"}", "!not UTF-8"},
                 {"\xFF\xFE{", "!charset"},
                 {"{\"z\":" + deep + "}", "!nested"}};
  for (const char* body :
       {R"({"a":1},{"a":2})", R"({"a":1}],[{})", R"({"a":1)", R"({"a":1,})", R"({"a":01})",
        R"({"z":tru})", R"({"z":nul})", R"({"z":1 2})", R"({"z":[1}})", R"({"z":"\q"})",
        R"({"a":1}])", R"({"z":NaNs})", R"({"z":["a":1]})", R"({"z":"b":"c"})", R"({"z":"b"c})"}) {
    cases.emplace_back(body, "!not valid JSON");
  }
  ExpectRows("schema = { a = 'int', o = 'struct<x: int>' }\nrescue_column = 'r'", cases);
}

// Text without a backslash takes a shorter way through the reader.
TEST(TypedRow, JsonReadsTheSameWithAndWithoutEscapes) {
  const std::vector<std::string> pieces = {R"("a")", R"("b c")", R"("")", "\"",       ":",
                                           ",",      "[",        "]",     "{",        "}",
                                           "1",      " ",        "null",  R"({"a":)", R"(,"k":)"};
  std::mt19937 random(1);
  formats::JsonReader reader;
  const auto read = [&](std::string_view first, const std::string& rest) -> std::string {
    const Result<const formats::Value*> value = reader.Read(fmt::format("[{},{}]", first, rest));
    if (!value.ok()) return "refused";
    Buffer out;
    formats::AppendJson(**value, out);
    return std::string(out.view());
  };
  int accepted = 0;
  for (int round = 0; round < 100'000; ++round) {
    std::string text;
    for (auto count = 1 + random() % 7; count > 0; --count)
      text += pieces[random() % pieces.size()];
    const std::string plain = read(R"("A")", text);
    ASSERT_EQ(plain, read("\"\\u0041\"", text)) << text;
    if (plain != "refused") ++accepted;
  }
  EXPECT_GT(accepted, 1000);
}

TEST(TypedRow, TextFieldsFollowTheOrderWritten) {
  const std::string schema =
      "format = 'text'\nschema = { z = 'int', a = 'string', m = 'variant' }\n";
  ExpectRows(schema, {{"\xEF\xBB\xBF\r\n1 , x ,\r\n\r\n", R"({"z":1,"a":"x"})"},
                      {R"("1", " x,""y""" ,[1])", R"({"z":1,"a":" x,\"y\"","m":"[1]"})"},
                      {",\"\",word", R"({"a":"","m":"\"word\""})"},
                      {",\"a\nb\",", R"({"a":"a\nb"})"},
                      {"1,x", "!2 fields for 3 columns"},
                      {"1,x,,y", "!4 fields for 3 columns"},

                      {"1,\"x,", "!not closed"},
                      {"1,\"x\"y,", "!after a closing quote"}});
  ExpectRows(schema + "field_delimiter = \"\\t\"", {{"\tx y\t\n", R"({"a":"x y"})"}});
  ExpectRows(schema + "field_delimiter = '||'", {{"1||a|b||", R"({"z":1,"a":"a|b"})"}});
}

}  // namespace
}  // namespace forebay::testing
