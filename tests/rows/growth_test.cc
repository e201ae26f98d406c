// A body that the relay has accepted may not grow without bound on its way to rows.
#include "rows/table/row_maker.h"
#include "tests/rows/rows_of.h"

namespace forebay::testing {
namespace {

constexpr std::size_t kMegabyte = 1'000'000;

std::string Numbered(int count, fmt::format_string<int> pattern) {
  Strings parts;
  for (int i = 0; i < count; ++i) parts.push_back(fmt::format(pattern, int{i}));
  return Join(parts, ",");
}

TEST(Growth, ARowThatRepeatsAStringStopsSoonAfterTheLimitAndGetsNoNull) {
  const config::RowShape shape =
      Must(SourceWith(kHttpKeys +
                      fmt::format("on_bad_value = 'null'\nschema = {{ {} }}\nfields = {{ {} }}",
                                  Numbered(60, "c{} = 'string'"), Numbered(60, "c{} = '$.s'"))))
          .rows;
  rows::RowMaker maker(app::EventFormats(), shape, Must(rows::LayOut(shape, {})));
  const std::string body = fmt::format(R"({{"s":"{}"}})", std::string(kMegabyte, 'x'));
  const std::string event = http::Encode(http::HttpEvent{"run", "", body});
  const storage::Origin origin{"s", "http"};
  maker.Open(origin, {0, event});
  Buffer row;
  EXPECT_THAT(Message(maker.Make(0, row)), HasSubstr("bytes that Zerobus takes"));
  EXPECT_LT(row.size(), 13 * kMegabyte);
}

TEST(Growth, SoDoesAnArrowRowOfAbsentFields) {
  const config::RowShape shape =
      Must(SourceWith(kHttpKeys +
                      fmt::format("record_type = 'arrow'\nschema = {{ v = 'array<struct<{}>>' }}",
                                  Numbered(100, "f{}: double"))))
          .rows;
  for (const char* item : {"{}", "null"}) {
    rows::RowMaker maker(app::EventFormats(), shape, Must(rows::LayOut(shape, shape.schema)));
    const std::string body = fmt::format(R"({{"v":[{}]}})", Join(Strings(20'000, item), ","));
    const std::string event = http::Encode(http::HttpEvent{"run", "", body});
    const storage::Origin origin{"s", "http"};
    maker.Open(origin, {0, event});
    Buffer unused;
    EXPECT_THAT(Message(maker.Make(0, unused)), HasSubstr("bytes that Zerobus takes")) << item;
  }
}

TEST(Growth, JsonInStringsIsCountedAtEachLevel) {
  const auto rows_at = [](int levels) {
    std::string body = fmt::format(R"({{"n":7,"x":"{}"}})", std::string(8 * kMegabyte, 'x'));
    std::string path = "$";
    for (int i = 0; i < levels; ++i, path += ".p")
      body = R"({"p":")" + ReplaceAll(ReplaceAll(body, "\\", "\\\\"), "\"", "\\\"") + "\"}";
    return RowsOf("schema = { n = 'int' }\nfields = { n = '" + path + ".n' }", body);
  };
  EXPECT_THAT(rows_at(4), ::testing::ElementsAre(R"({"n":7})"));
  EXPECT_THAT(rows_at(5), ::testing::ElementsAre(Bad("counted at each level")));
}

TEST(Growth, AConditionThatALimitKeepsFromBeingTestedIsNotTakenForFalse) {
  const std::string list = Join(Strings(formats::kMaxValues / 2, "7"), ",");
  const std::string record = fmt::format(R"({{"n":1,"s":"[{}]"}})", list);
  EXPECT_THAT(RowsOf("schema = { n = 'int' }\ndrop_when = { '@.s[0]' = 7 }",
                     Join(Strings(3, record), "\n")),
              ::testing::ElementsAre(Bad("over 1000000 values")));
}

TEST(Growth, RoutesThatReadABodyInDifferentWaysDoNotEachHoldIt) {
  const Strings letters = {"\xC3\xA6", "\xC4\x87", "\xC4\x89", "\xC4\x99", "\xD1\x86"};
  std::string keys = kHttpKeys + "charset = 'ISO-8859-1'\nschema = { s = 'string' }\n";
  const std::array parts = {1, 2, 3, 13, 5};
  for (std::size_t i = 1; i < parts.size(); ++i) {
    keys += fmt::format(
        "routes.r{0} = {{ table = 'a.b.r{0}', charset = 'ISO-8859-{0}', when = {{ '@.t' = 1 }}, "
        "schema = {{ s = 'string' }} }}\n",
        parts[i]);
  }
  const config::Source source = Must(SourceWith(keys));
  const auto split = rows::SplitEventsOf(app::EventFormats(), source)();
  const std::string body =
      fmt::format("{{\"t\":1,\"s\":\"\xE6\",\"x\":\"{}\"}}", std::string(9 * kMegabyte, 'x'));
  const std::string event = http::Encode(http::HttpEvent{"run", "", body});
  const storage::Origin origin{"s", "http"};
  ASSERT_TRUE(split->Open(origin, {0, event}, relay::SplitEvent::kAnyRoom));
  for (std::size_t i = 1; i < parts.size(); ++i) {
    EXPECT_LT(split->bytes(), 5 * body.size());
    const config::RowShape& shape = source.routes[i - 1].rows;
    rows::RowMaker maker(app::EventFormats(), shape, Must(rows::LayOut(shape, {})));
    ASSERT_EQ(maker.Open(origin, static_cast<rows::RoutedEvent&>(*split)).size(), 1);
    Buffer row;
    ASSERT_OK(maker.Make(0, row));
    EXPECT_EQ(row.view(), R"({"s":")" + letters[i] + "\"}");
  }
}

}  // namespace
}  // namespace forebay::testing
