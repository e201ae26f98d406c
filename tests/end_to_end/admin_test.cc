#include <unistd.h>

#include <regex>

#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/vendor.h"

namespace forebay::testing {
namespace {

// As release 0.2.0 created it.
constexpr const char* kHeartbeatTable = R"(
CREATE TABLE main.ingest.gateways (
  gateway_name STRING, reported_at TIMESTAMP, version STRING, log_id STRING,
  heartbeat_seconds BIGINT, verdict STRING, warnings STRING, source_name STRING, source_type STRING,
  state STRING, cause STRING, pending_events BIGINT, pending_bytes BIGINT,
  oldest_pending_at TIMESTAMP, seconds_until_full BIGINT, dead_letters BIGINT, lost_events BIGINT,
  received_events BIGINT, delivered_events BIGINT, filtered_events BIGINT,
  dead_lettered_events BIGINT,
  positions ARRAY<STRUCT<table_name: STRING, route: STRING, partition_id: STRING, lane: BIGINT,
    first_sequence: BIGINT, passed_through: BIGINT, received_through: BIGINT,
    passed_ahead: ARRAY<STRUCT<first_sequence: BIGINT, last_sequence: BIGINT>>,
    delivered: BIGINT, filtered: BIGINT, dead_lettered: BIGINT>>,
  losses ARRAY<STRUCT<partition_id: STRING, lane: BIGINT, first_sequence: BIGINT,
    last_sequence: BIGINT, events: BIGINT, cause: STRING, lost_at: TIMESTAMP>>
) USING DELTA;)";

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
  EXPECT_THAT(Get("/readyz").body, ::testing::StartsWith("warning: "));
  EXPECT_EQ(Get("/status", "POST").status, 405);
  EXPECT_EQ(Get("/events").status, 404);
  AWAIT((Post(RandomBytes(500'000, 1)), Get("/readyz").status == 503));
  EXPECT_EQ(Get("/healthz").status, 200);
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Get("/readyz").status == 200);
}

TEST_F(Admin, BadEventsAndALossOfUnknownSizeShowEverywhereAndInAnOldHeartbeatTable) {
  const std::string beats = "main.ingest.gateways";
  UseLakebase();
  Source()["schema"] = "{ n = 'int' }";
  Source()["on_gap"] = "'continue'";
  Source()["partition_refresh_ms"] = "1000";
  config_["gateway"] = {{"heartbeat_table", Quote(beats)}, {"heartbeat_seconds", "1"}};
  Sql(kHeartbeatTable);
  const std::string sql = Forebay({"sql", "--fleet"}).output;
  const std::size_t grants = sql.find("GRANT");
  Sql(sql.substr(grants, sql.find("-- Each source") - grants));
  const auto heartbeat_says = [&](const char* column, const std::string& text) {
    return Delivered(beats) > 0 && CountOf(Rows(beats).back()[column].dump(), text) > 0;
  };
  StartRelay();
  AWAIT(Get("/readyz").body == "ok\n");

  Emulator("hubs/events", {{"partition", 0}, {"bodies", Strings(1500, "PRIVATE")}});
  const std::string alarm = "MOST EVENTS ARE BAD: 1500 of the last 1500";
  AWAIT(Has("/readyz", alarm) && heartbeat_says("cause", alarm));
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr(alarm));
  EXPECT_EQ(Get("/readyz").status, 200) << "other senders must still be sent here";
  Emulator("hubs/events", {{"partition", 0}, {"bodies", {R"({"n":1})"}}});
  AWAIT(Delivered() == 1);

  Emulator("hubs/events", {{"create", 4}});
  AWAIT(heartbeat_says("warnings", "an unknown number of events in all"));
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr("lost     an unknown number of events in"));
  EXPECT_THAT(Forebay({"wal", "ls"}).output, HasSubstr("(an unknown number of events)"));
  AWAIT(postgres_->Query("SELECT count(*) FROM forebay.skipped_ranges WHERE cause LIKE "
                         "'%an unknown number%'") == "4");
}

TEST_F(Admin, ThePageShowsEachFaultOnlyWhereItIs) {
  REQUIRE_VENDOR_PACKAGE("node_modules/ws");
  const std::string alarms = "main.ingest.alarms";
  config_["wal"]["max_size"] = "'16MiB'";
  UseHttpSource();
  AddHubSource("hub", "events", "main.ingest.hub");
  config_["sources.telemetry.routes.alarms"] = {{"table", Quote(alarms)},
                                                {"when", "{ '$.type' = 'alarm' }"}};
  CreateTable("hub");
  StartRelay();
  OpenPageOnAPhone();
  const auto cards = [this] {
    return InPage(R"([...document.querySelectorAll('.flow .hop')].map((card) =>
        card.innerText.replace(/ for .*/s, '')).join())");
  };
  Emulator("zerobus", {{"outage", true}, {"only_table", alarms}});
  AWAIT(Post(R"({"type":"alarm"})").status == 200);
  AWAIT(CountOf(cards(), "Log: ok,Zerobus: ok,Route alarms: waiting") == 1);
  Forebay({"pause", "telemetry"});
  int seed = 0;
  AWAIT(Post(RandomBytes(500'000, ++seed)).status == 503);
  AWAIT(CountOf(cards(), "Log: waiting") > 0);
  EXPECT_THAT(cards(), HasSubstr("hub: ok,Log: ok,Zerobus: ok"));
  browser_->Stop();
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
  // These need a sender that is refused, routes, a budget, an outage or a minute of traffic.
  const std::string others =
      "forebay_refused_requests_total forebay_route_pending_events "
      "forebay_route_delivered_rows_total forebay_data_budget_bytes "
      "forebay_data_budget_spent_bytes forebay_refused_clients_total "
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

  // A click leaves a caret in a figure, and a double click selects it.
  int waiting = 1200;
  for (const int end : {1, 3}) {
    InPage(fmt::format(R"(text = document.querySelectorAll('.figure')[1].firstChild;
        getSelection().setBaseAndExtent(text, 1, text, {}))",
                       end));
    Produce(40);
    waiting += 40;
    AWAIT(PageSays(fmt::format("1,{} waiting", waiting - 1000)));
  }

  relay_->Signal(SIGSTOP);
  AWAIT(PageSays("The relay does not answer; this is") && PageSays(" s old"));
  EXPECT_EQ(InPage(R"(scrollTo(0, 9999); notice = document.getElementById('verdict');
      place = notice.getBoundingClientRect();
      scrollY > 300 && document.elementFromPoint(place.left + 5, place.top + 5) === notice)"),
            "true");
  relay_->Signal(SIGCONT);
  AWAIT(PageSays("Not all is well"));
  browser_->Stop();
}

}  // namespace
}  // namespace forebay::testing
