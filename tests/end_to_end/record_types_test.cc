// A table that differs from the schema gets the same rows from JSON, Arrow and protobuf.
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class RecordTypes : public Site, public ::testing::WithParamInterface<std::string> {
 protected:
  // With no `schema`, the columns come from the table.
  void StartOn(const std::string& columns, const std::string& schema = "") {
    Source()["record_type"] = Quote(GetParam());
    Source()["format"] = "'json'";
    if (!schema.empty()) Source()["schema"] = schema;
    Sql(fmt::format("CREATE TABLE {} ({})", kTable, columns));
    StartRelay();
  }
  void Put(const Strings& bodies) {
    Emulator("hubs/events", {{"partition", 0}, {"bodies", bodies}});
  }
  std::vector<Json> Letters() { return JsonLines(Forebay({"deadletter", "ls", "--json"}).output); }
};

TEST_P(RecordTypes, TheTablesWiderTypesApply) {
  Source()["time_zone"] = "'UTC'";
  StartOn(
      "n BIGINT, f DOUBLE, m DECIMAL(12, 3), c DECIMAL(12, 1), day TIMESTAMP, "
      "o STRUCT<x: BIGINT, y: INT>, a ARRAY<BIGINT>, v VARIANT, s STRING",
      "{ n = 'int', f = 'float', m = 'decimal(3,1)', c = 'int', day = 'date', o = "
      "'struct<x: tinyint>', a = 'array<int>', v = 'string', s = 'variant' }");
  Put({R"({"n":3000000000,"f":16777217.5,"m":1234.567,"c":7,"day":"1970-01-02","o":{"x":300},
           "a":[3000000000],"v":"[1]","s":"x"})"});
  AWAIT(Delivered() == 1 || !Letters().empty() || Printed("blocked"));
  EXPECT_EQ(Json(Rows()), Json::parse(R"([{"n":3000000000,"f":16777217.5,"m":"1234.567","c":"7.0",
      "day":86400000000,"o":{"x":300},"a":[3000000000],"v":"[1]","s":"\"x\""}])"));
  const Outcome checked = Forebay({"check"});
  EXPECT_EQ(checked.status, 0) << checked.output;
}

TEST_P(RecordTypes, ATypeThatWouldBeMisreadHoldsTheRows) {
  StartOn("at TIMESTAMP", "{ at = 'timestamp_ntz' }");
  Put({R"({"at":"2026-01-02 03:04:05"})"});
  AWAIT(Printed("column at is TIMESTAMP in the table") || Delivered() > 0);
  EXPECT_EQ(Delivered(), 0);
}

TEST_P(RecordTypes, AColumnThatIsWidenedWhileTheRelayRunsTakesTheNextValue) {
  config_["databricks"]["max_retry_pause_ms"] = "10";
  Source()["poll_timeout_ms"] = "100";  // so the columns are stale before the row is in the log
  StartOn("n INT", "{ n = 'int' }");
  Put({R"({"n":1})"});
  AWAIT(Delivered() == 1);
  Sql("ALTER TABLE main.ingest.events ALTER COLUMN n TYPE BIGINT");
  Put({R"({"n":3000000000})"});
  AWAIT(Delivered() == 2 || !Letters().empty());
  EXPECT_THAT(Column("n"), ElementsAre(1, 3'000'000'000));
}

TEST_P(RecordTypes, ANullableColumnOfAnUnknownTypeIsLeftOut) {
  StartOn("gap INTERVAL, n INT, `a b` INT", "{ n = 'int' }");
  Put({R"({"n":1})"});
  AWAIT(Delivered() == 1 || Printed("blocked"));
  StopRelay();
  Source().erase("schema");
  StartRelay();
  Put({R"({"n":2,"gap":"1 day"})"});
  AWAIT(Delivered() == 2 || Printed("blocked"));
  EXPECT_EQ(Json(Rows()), Json::parse(R"([{"n":1},{"n":2}])"));
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("so it stays NULL"));
}

INSTANTIATE_TEST_SUITE_P(Each, RecordTypes, ::testing::Values("json", "arrow", "protobuf"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace forebay::testing
