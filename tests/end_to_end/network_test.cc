// Sites that allow only port 443, and links that are thin.
#include <unistd.h>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Proxied : public Site {
 protected:
  void SetUp() override {
    StartEmulator({"--tls"});
    const std::string settings = folder_.Write(
        "proxy.conf",
        fmt::format("Port {}\nListen 127.0.0.1\nLogLevel Connect\nBasicAuth site SECRET-word\n",
                    port_));
    proxy_.emplace(Launch{{"tinyproxy", "-d", "-c", settings}, folder_ / "proxy.log"});
    config_["network"]["ca_file"] = "'certificate.pem'";
    Source()["transport"] = "'websocket'";
    Source()["connection_string"] = "'${EVENTHUB_WEBSOCKET_CONNECTION_STRING}'";
    Source("jobs") = {{"type", "'queue'"},
                      {"queue_name", "'jobs'"},
                      {"table", "'main.ingest.jobs'"},
                      {"connection_string", "'${QUEUE_CONNECTION_STRING}'"}};
    CreateTable("jobs");
    Produce(400, {}, 20'000);
    Emulator("queue", {{"generate", 5}});
  }

  std::string Proxy(const std::string& password) const {
    return fmt::format("http://site:{}@127.0.0.1:{}", password, port_);
  }
  // How many of the four services the proxy has been asked for.
  std::size_t Tunnels() const {
    std::set<std::string> asked;
    const std::string log = Slurp(folder_ / "proxy.log");
    for (const std::string_view line : Split(log, '\n')) {
      if (const auto at = line.find("CONNECT 127.0.0.1:"); at < line.size())
        asked.emplace(line.substr(at, 23));
    }
    return asked.size();
  }
  void ExpectBothDelivered() {
    ExpectAllDelivered();
    AWAIT(Delivered("main.ingest.jobs") == 5);
    EXPECT_GT(Emulator()["eventhubs"]["websockets"], 0);
  }

  const int port_ = FreePort();
  std::optional<Process> proxy_;
};

TEST_F(Proxied, EveryHopGoesThroughTheProxyOfTheEnvironment) {
  environment_ = {"HTTPS_PROXY=" + Proxy("SECRET%2Dword")};
  StartRelay();
  ExpectBothDelivered();
  EXPECT_EQ(Tunnels(), 4);
  EXPECT_EQ(Forebay({"check"}).status, 0);
}

TEST_F(Proxied, NoProxyGoesDirect) {
  environment_ = {"https_proxy=" + Proxy("wrong"), "NO_PROXY=example.org, 127.0.0.0/8"};
  StartRelay();
  ExpectBothDelivered();
  EXPECT_EQ(Tunnels(), 0);
}

TEST_F(Proxied, ARefusedLoginIsNamedAndFixedByAReload) {
  config_["network"]["proxy"] = Quote(Proxy("wrong-SECRET"));
  StartRelay();
  for (const char* part : {"source telemetry", "source jobs", "zerobus for jobs"}) {
    AWAIT(Printed(part + std::string(": blocked: the proxy refused the login")));
  }
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("http://USER:PASSWORD@HOST:PORT"));
  config_["network"]["proxy"] = Quote(Proxy("SECRET-word"));
  ReloadRelay();
  ExpectBothDelivered();
}

TEST_F(Proxied, AWebSocketChecksTheCertificateToo) {
  config_["network"] = {{"proxy", Quote(Proxy("SECRET-word"))}};
  StartRelay();
  AWAIT(Printed("source telemetry: blocked: the certificate of"));
  EXPECT_EQ(Emulator()["eventhubs"].value("websockets", 0), 0);
}

TEST_F(Proxied, TheSitesOwnCaIsTrustedBesideTheSystemsRoots) {
  ASSERT_EQ(RunToEnd({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                      "/CN=site", "-keyout", folder_ / "site.key", "-out", folder_ / "site.pem"})
                .status,
            0);
  config_["network"]["ca_file"] = "'site.pem'";
  std::filesystem::create_directory(folder_ / "roots");
  folder_.Write("roots/one.pem", Slurp(folder_ / "certificate.pem"));
  ASSERT_EQ(RunToEnd({"openssl", "rehash", folder_ / "roots"}).status, 0);
  environment_ = {"SSL_CERT_DIR=" + (folder_ / "roots"),
                  "SSL_CERT_FILE=" + (folder_ / "roots/one.pem")};
  StartRelay();
  ExpectBothDelivered();
}

using ThinLink = Site;

// How closely it holds the rate is for the benchmark, and for Throttle's own test.
TEST_F(ThinLink, TheCapDelaysButDropsNothingAndTripsNoTimeOut) {
  config_["databricks"].insert({{"max_bandwidth", "'100kB/s'"}, {"ack_timeout_ms", "1500"}});
  // The one large row takes longer than the time-out to cross a link of that speed.
  Emulator("zerobus", {{"ack_delay_ms", 2000}});
  Produce(1, 0, 200'000);
  StartRelay();
  AWAIT(Delivered() == 1);
  Emulator("zerobus", {{"ack_delay_ms", 0}});
  const Instant began = Now();
  Produce(300, {}, 1000);
  ExpectAllDelivered();
  EXPECT_GT(Now() - began, 3s);
  EXPECT_EQ(Counter("json_streams"), 1);
}

}  // namespace
}  // namespace forebay::testing
