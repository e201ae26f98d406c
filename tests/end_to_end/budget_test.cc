// What the relay counts on its uplink, and what a data budget does to real retries.
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Budget : public Site {
 protected:
  Json Report() { return Json::parse(Forebay({"status", "--json"}).output); }
  static std::int64_t BytesOf(const Json& link) {
    return link.value("sent_bytes", 0) + link.value("received_bytes", 0);
  }
  static std::int64_t BytesOn(const Json& report, const std::string& hop) {
    for (const Json& link : report["links"]) {
      if (link["hop"] == hop) return BytesOf(link);
    }
    return 0;
  }
};

TEST_F(Budget, ItCountsEveryHopOfItsTargetAndNoLocalOne) {
  UseHttpSource();
  UseLakebase();
  config_["databricks"]["data_budget"] = "'1GB/month'";
  StartRelay();
  Post(std::string(100'000, 'x'));
  AWAIT(Delivered() == 1 && Checkpointed() == 1);
  Json report;
  // A small rest is charged later.
  AWAIT(report = Report(), BytesOn(report, "listener") > 100'000 &&
                               BytesOn(report, "zerobus") > 100'000 &&
                               std::abs(report["data_budgets"][0].value("spent_bytes", 0) -
                                        BytesOf(report["uplink"])) < 2048);
  EXPECT_LT(BytesOn(report, "zerobus"), 110'000);
  EXPECT_GT(BytesOn(report, "lakebase"), 2048);
  EXPECT_EQ(BytesOf(report["uplink"]), BytesOn(report, "zerobus") + BytesOn(report, "workspace") +
                                           BytesOn(report, "lakebase"));
  EXPECT_THAT(Forebay({"status"}).output, ::testing::ContainsRegex("\nuplink .*\nlocal +listener"));
}

TEST_F(Budget, FailedAttemptsAreCountedAndSlowDown) {
  UseHttpSource();
  config_["databricks"]["data_budget"] = "'2MB/month'";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Post("{}");
  AWAIT(CountOf(Forebay({"status"}).output, "To spare the data_budget, the next attempt is at") >
        0);
  EXPECT_GT(BytesOn(Report(), "zerobus"), 1000);
  EXPECT_GT(Report()["data_budgets"][0]["spent_bytes"], 2000);
  Emulator("zerobus", {{"outage", false}});
  config_["databricks"]["data_budget"] = "'2GB/month'";
  ReloadRelay();
  AWAIT(Delivered() == 1);
}

}  // namespace
}  // namespace forebay::testing
