#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

using ::testing::ElementsAre;

const std::string kAlarms = "main.ingest.alarms";

class RoutedSite : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    UseHttpSource();
    Source()["schema"] = "{ level = 'double' }";
    Source()["drop_when"] = "{ '$.type' = 'heartbeat' }";
    Source("telemetry.routes.alarms") = {{"when", "{ '$.type' = 'alarm' }"},
                                         {"table", Quote(kAlarms)},
                                         {"schema", "{ code = 'int' }"}};
  }
  Json Report() { return Json::parse(Forebay({"status", "--json"}).output)["sources"][0]; }
};

TEST_F(RoutedSite, ATableThatIsDownHoldsOnlyItsRouteAndEveryCommandShowsIt) {
  StartRelay();
  const std::string event = R"([{"level":1},{"type":"alarm","code":7},{"type":"heartbeat"}])";
  AWAIT(Post(event).status == 200);
  AWAIT(Delivered() == 1 && Delivered(kAlarms) == 1 && Pending() == 0);
  EXPECT_THAT(Forebay({"check"}).output,
              HasSubstr("table main.ingest.alarms, for source telemetry.alarms"));

  Emulator("zerobus", {{"outage", true}, {"only_table", kAlarms}});
  EXPECT_EQ(Post(event).status, 200);
  AWAIT(Delivered() == 2 && Report()["routes"][0]["zerobus"]["state"] == "waiting" &&
        Report()["own_table"]["pending_events"] == 0);
  EXPECT_EQ(Report()["routes"][0]["pending_events"], 1);
  EXPECT_EQ(Report()["filtered_records"], 2);
  EXPECT_THAT(Forebay({"status"}).output,
              HasSubstr("alarms -> main.ingest.alarms: waiting; 1 event pending"));
  EXPECT_THAT(Forebay({"wal", "ls"}).output, HasSubstr("route alarms"));
  EXPECT_THAT(
      JsonLines(Forebay({"wal", "cat", "--pending", "--row"}).output),
      ElementsAre(Json{{"@table", kTable}, {"level", 1}}, Json{{"@table", kAlarms}, {"code", 7}}));

  StopRelay();
  Emulator("zerobus", {{"outage", false}});
  StartRelay();
  AWAIT(Pending() == 0);
  EXPECT_EQ(Delivered(), 2);
  EXPECT_EQ(Delivered(kAlarms), 2);
}

TEST_F(RoutedSite, ARetrySendsOnlyTheMissingRecordsUnlessTheSplitHasChanged) {
  Source("telemetry.routes.alarms")["schema"] = "{ code = 'double' }";
  StartRelay();
  AWAIT(Post(R"({"level":1}{"type":"alarm","code":"1,5"}{"type":"alarm","code":2})").status == 200);
  EXPECT_EQ(Post(R"({"level":3}{"list":[{"level":4}]})").status, 200);
  AWAIT(Report()["dead_letters"] == 2 && Pending() == 0);
  const std::vector<Json> letters = JsonLines(Forebay({"deadletter", "ls", "--json"}).output);
  EXPECT_EQ(letters.at(1)["route"], "alarms");
  EXPECT_EQ(letters.at(1)["missing_records"], Json({1}));
  // The sample includes the dead letters.
  EXPECT_THAT(Forebay({"sql", "telemetry", "--sample"}).output,
              HasSubstr(R"(schema.list = "variant")"));

  StopRelay();
  Source()["decimal_mark"] = "','";
  StartRelay();
  Forebay({"deadletter", "retry", letters.at(1)["id"]});
  AWAIT(Delivered(kAlarms) == 2 && Pending() == 0);
  EXPECT_EQ(Delivered(), 2);

  StopRelay();
  Source()["records"] = "'$.list[*]'";
  StartRelay();
  Forebay({"deadletter", "retry", "--all"});
  AWAIT(Delivered() == 3 && Pending() == 0);
  EXPECT_EQ(Rows().back()["level"], 4);
}

TEST_F(Site, CheckSaysThatAPathInColumnsNamesAProperty) {
  Source()["columns"] = "{ 'payload.temp' = 'temp' }";
  EXPECT_THAT(Forebay({"check", "--offline"}).errors,
              HasSubstr(R"(fields = { temp = "$.payload.temp" })"));
}

}  // namespace
}  // namespace forebay::testing
