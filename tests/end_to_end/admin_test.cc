#include <unistd.h>

#include <regex>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Admin : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    config_["admin"]["listen"] = Quote(address_);
  }

  net::HttpResponse Get(const std::string& path, const std::string& method = "GET") {
    net::HttpResponse response =
        Must(net::HttpClient().Send({method, "http://" + address_ + path}));
    printed_ += response.body;
    return response;
  }
  bool Has(const std::string& path, const std::string& text) {
    return CountOf(Get(path).body, text) > 0;
  }

  std::string Page() {
    const Scratch profile;
    Strings command = {"chromium",
                       "--headless",
                       "--disable-gpu",
                       "--disable-quic",
                       "--no-first-run",
                       "--disable-background-networking",
                       "--disable-component-update",
                       "--disable-sync",
                       "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                       "--user-data-dir=" + profile.path().string(),
                       "--virtual-time-budget=1500",
                       "--dump-dom",
                       "http://" + address_};
    if (::geteuid() == 0) command.emplace_back("--no-sandbox");
    std::string page = RunToEnd(command, "", {"HOME=" + profile.path().string()}).output;
    printed_ += page;
    return page;
  }

  const std::string address_ = fmt::format("127.0.0.1:{}", FreePort());
  const std::string promtool_ = InProject("build/tools/prometheus/usr/bin/promtool");
};

TEST_F(Admin, AnOutageIsNotIllHealthAndOnlyAFullLogIsNotReady) {
  UseHttpSource();
  config_["wal"]["max_size"] = "'16MiB'";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Post("PRIVATE");
  AWAIT(Has("/status", R"("zerobus":{"state":"waiting")"));
  EXPECT_EQ(Get("/healthz").status, 200);
  EXPECT_EQ(Get("/readyz").status, 200);
  EXPECT_EQ(Get("/status", "POST").status, 405);
  EXPECT_EQ(Get("/events").status, 404);
  AWAIT((Post(RandomBytes(500'000, 1)), Get("/readyz").status == 503));
  EXPECT_EQ(Get("/healthz").status, 200);
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Get("/readyz").status == 200);
}

TEST_F(Admin, MetricsAndAlertsPassPromtool) {
  UseLakebase();
  StartRelay();
  Produce(40);
  AWAIT(Has("/metrics", "forebay_delivered_rows_total{source=\"telemetry\"} 40\n"));
  const std::string metrics = Get("/metrics").body;
  EXPECT_THAT(metrics, HasSubstr("forebay_received_events_total{source=\"telemetry\"} 40\n"));
  const Outcome checked = RunToEnd({promtool_, "check", "metrics"}, metrics);
  EXPECT_EQ(checked.status, 0) << checked.errors;
  const Outcome tested =
      RunToEnd({promtool_, "test", "rules", InProject("deploy/alerts_test.yml")});
  EXPECT_EQ(tested.status, 0) << tested.output << tested.errors;

  const std::regex name("forebay_[a-z_]+");
  const auto names_in = [&](const std::string& text) {
    return std::set<std::string>(std::sregex_token_iterator(text.begin(), text.end(), name), {});
  };
  EXPECT_THAT(names_in(metrics),
              ::testing::IsSupersetOf(names_in(Slurp(InProject("deploy/alerts.yml")))));
  // These need an HTTP source, or routes.
  const std::string others =
      "forebay_refused_requests_total forebay_route_pending_events "
      "forebay_route_delivered_rows_total";
  EXPECT_EQ(names_in(Slurp(InProject("docs/monitoring.md"))), names_in(metrics + others));
}

TEST_F(Admin, ThePageDrawsTheFlowWithNoEventContent) {
  StartRelay();
  Emulator("hubs/events", {{"bodies", {"PRIVATE"}}});
  AWAIT(Delivered() == 1 && Has("/status", R"("intake":{"state":"ok")"));
  const std::string healthy = Page();
  EXPECT_THAT(healthy, HasSubstr(">All is well<"));
  EXPECT_THAT(healthy, HasSubstr(">telemetry 3</td>"));
  EXPECT_EQ(CountOf(healthy, "<polyline"), 3);
  Emulator("zerobus", {{"outage", true}});
  Produce(1200);
  AWAIT(Has("/status", R"("pending_events":1200)") && Has("/status", R"("state":"waiting")"));
  const std::string outage = Page();
  EXPECT_THAT(outage, HasSubstr(">1,200 waiting<"));
  EXPECT_THAT(outage, HasSubstr("cannot stream to main.ingest.events"));
}

}  // namespace
}  // namespace forebay::testing
