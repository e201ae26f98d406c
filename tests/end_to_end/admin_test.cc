#include <unistd.h>

#include <regex>

#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/vendor.h"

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

  void OpenPageOnAPhone() {
    Strings command = {"chromium",
                       "--headless",
                       "--disable-gpu",
                       "--disable-quic",
                       "--no-first-run",
                       "--disable-background-networking",
                       "--disable-component-update",
                       "--disable-sync",
                       "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                       "--user-data-dir=" + (folder_ / "profile"),
                       "--remote-debugging-port=0",
                       "--window-size=390,700",
                       "http://" + address_};
    if (::geteuid() == 0) command.emplace_back("--no-sandbox");
    browser_.emplace(Launch{.command = command,
                            .output = folder_ / "browser.log",
                            .environment = {"HOME=" + (folder_ / "profile")}});
    AWAIT(InPage("document.querySelectorAll('polyline').length") == "3");
  }
  std::string InPage(const std::string& expression) {
    std::string value = RunToEnd({"node", InProject("tests/end_to_end/page_driver.js"),
                                  folder_ / "profile/DevToolsActivePort", expression})
                            .output;
    printed_ += value;
    return value;
  }
  bool PageSays(const std::string& text) {
    return CountOf(InPage("document.body.innerText"), text) > 0;
  }

  std::optional<Process> browser_;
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
  // These need an HTTP source, routes, a budget, an outage or a minute of traffic.
  const std::string others =
      "forebay_refused_requests_total forebay_route_pending_events "
      "forebay_route_delivered_rows_total forebay_data_budget_bytes "
      "forebay_data_budget_spent_bytes "
      "forebay_seconds_until_full forebay_link_monthly_bytes";
  EXPECT_EQ(names_in(Slurp(InProject("docs/monitoring.md"))), names_in(metrics + others));
}

TEST_F(Admin, ThePageFollowsTheRelayOnAPhone) {
  REQUIRE_VENDOR_PACKAGE("node_modules/ws");
  StartEmulator({"--partitions", "40"});
  StartRelay();
  Emulator("hubs/events", {{"bodies", {"PRIVATE"}}});
  OpenPageOnAPhone();
  AWAIT(PageSays("All is well") && PageSays("telemetry 39"));
  EXPECT_FALSE(PageSays("\t-1"));
  InPage("getSelection().selectAllChildren(document.querySelector('#partitions td'))");

  Emulator("zerobus", {{"outage", true}});
  Produce(1200);
  AWAIT(PageSays("1,200 waiting") && PageSays("cannot stream to main.ingest.events"));
  EXPECT_TRUE(PageSays("Not all is well"));
  EXPECT_FALSE(PageSays("`"));
  EXPECT_EQ(InPage("document.querySelector('code').innerText"), "forebay check");
  EXPECT_EQ(InPage("getSelection().toString().trim()"), "telemetry 0");
  EXPECT_EQ(InPage(R"(box = document.querySelector('.scroll'); box.scrollTo(999, 999);
      edge = (selector, side) => Math.round(document.querySelector(selector).getBoundingClientRect()[side]);
      [box.scrollTop > 0, box.scrollLeft > 0, edge('th', 'top') - edge('.scroll', 'top'),
       edge('tbody tr:last-child td', 'left') - edge('.scroll', 'left')].join())"),
            "true,true,1,1");

  relay_->Signal(SIGSTOP);
  AWAIT(PageSays("The relay does not answer; this is") && PageSays(" s old"));
  relay_->Signal(SIGCONT);
  AWAIT(PageSays("Not all is well"));
  browser_->Stop();
}

}  // namespace
}  // namespace forebay::testing
