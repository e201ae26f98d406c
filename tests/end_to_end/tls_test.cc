#include <future>

#include <unistd.h>

#include "net/byte_stream.h"
#include "net/http_server.h"
#include "net/roots.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Tls : public Site {
 protected:
  // The certificate names 127.0.0.1 only, so "localhost" reaches the same servers by a wrong name.
  void SetUp() override {
    StartEmulator({"--tls", "--tls-names", "IP:127.0.0.1"});
    UseLakebase().Stop();
    postgres_->UseCertificate(folder_.path());
    postgres_->Start();
    for (const char* section : {"databricks", "lakebase", "sources.telemetry"}) {
      config_[section]["ca_file"] = "'certificate.pem'";
    }
    Produce(40);
  }

  static std::string Misnamed(std::string text) {
    return text.replace(text.find("127.0.0.1"), 9, "localhost");
  }

  std::string StrangersCertificate() {
    const Process other({{Program("forebay-emulator"), "--tls", "--dir", folder_ / "other"},
                         folder_ / "other.log"});
    EXPECT_TRUE(
        Eventually([&] { return std::filesystem::exists(folder_ / "other/emulator.env"); }));
    return "'other/certificate.pem'";
  }

  void ExpectAllRefused() {
    StartRelay();
    AWAIT(Printed("source telemetry: blocked: the certificate of"));
    AWAIT(Printed("zerobus for telemetry: blocked: the certificate of"));
    AWAIT(Printed("lakebase: blocked: its certificate is not trusted"));
    EXPECT_EQ(Emulator()["eventhubs"].value("tokens", 0), 0);
    EXPECT_EQ(Emulator()["workspace"].value("tokens", 0), 0);
  }

  void ExpectZerobusRefused() {
    StartRelay();
    AWAIT(Printed("no TLS session with Zerobus") && Pending() == 40);
    EXPECT_EQ(Emulator()["workspace"].value("stream_attempts", 0), 0);
  }
};

TEST_F(Tls, EveryHopWorksWithTheRightCertificate) {
  StartRelay();
  ExpectAllDelivered();
  AWAIT(Checkpointed() == 40);
}

TEST_F(Tls, AStrangersCertificateIsRefused) {
  const std::string stranger = StrangersCertificate();
  for (const char* section : {"databricks", "lakebase", "sources.telemetry"}) {
    config_[section]["ca_file"] = stranger;
  }
  ExpectAllRefused();
}

TEST_F(Tls, TheSystemsRootsDoNotVouchForIt) {
  config_.erase("lakebase");
  config_["databricks"].erase("ca_file");
  Source().erase("ca_file");
  StartRelay();
  AWAIT(CountOf(RelayOutput(), "blocked: the certificate of 127.0.0.1 is not trusted") == 2);
}

// The host is not this machine's by its name, and hostaddr keeps the traffic on loopback.
TEST_F(Tls, ALakebaseElsewhereGetsNoPasswordUntilItIsVerified) {
  Keys& lakebase = config_["lakebase"];
  lakebase.erase("ca_file");
  lakebase["url"] =
      Quote(fmt::format("postgresql://relay:emulator-SECRET-lakebase@lakebase.invalid:{}/"
                        "databricks_postgres?sslmode=require&hostaddr=127.0.0.1",
                        postgres_->port()));
  environment_ = {"PGSSLMODE=disable", "PGSERVICE=weak",
                  "PGSERVICEFILE=" + folder_.Write("services", "[weak]\nsslmode=disable\n")};
  StartRelay();
  AWAIT(Printed("lakebase: blocked: its certificate is not trusted") || Checkpointed() == 40);
  ASSERT_EQ(Checkpointed(), -1);
  StopRelay();
  environment_.push_back("PGSSLROOTCERT=" + folder_ / "certificate.pem");
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("does not match host name"));

  lakebase["allow_plaintext"] = "true";
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("its name are not checked"));
  StartRelay();
  AWAIT(Checkpointed() == 40);
}

TEST_F(Tls, TheEnvironmentCannotSendALocalLakebasesPasswordElsewhere) {
  config_["lakebase"].erase("ca_file");
  const std::string services = folder_.Write("services", "[other]\nhostaddr=127.0.0.2\n");
  for (const Strings& variables :
       {Strings{"PGHOSTADDR=127.0.0.2"}, Strings{"PGSERVICE=other", "PGSERVICEFILE=" + services}}) {
    environment_ = variables;
    EXPECT_THAT(Forebay({"check"}).output, HasSubstr("the role may use forebay"));
  }
}

TEST_F(Tls, LakebaseIsVerifiedByTheSystemsRoots) {
  Keys& lakebase = config_["lakebase"];
  lakebase.erase("ca_file");
  lakebase["sslmode"] = "'Verify-Full'";
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("its certificate is not trusted"));
  environment_ = {"SSL_CERT_FILE=" + folder_ / "certificate.pem"};
  StartRelay();
  AWAIT(Checkpointed() == 40);
}

// A hub's reader pauses after a small read. One record for each pause is a few hundred events a
// second.
TEST_F(Tls, OneReadGivesAllTheRecordsThatHaveCome) {
  const std::string certificate = folder_ / "certificate.pem";
  std::promise<net::Respond> asked;
  auto server = Must(
      net::HttpServer::Start({.certificate_file = certificate, .key_file = folder_ / "key.pem"},
                             {[&asked](const net::HttpRequest& /*request*/, net::Respond respond) {
                               asked.set_value(std::move(respond));
                             }}));
  const auto stream =
      Must(net::Dial({"127.0.0.1", server->port(), /*tls=*/true, {.ca_file = certificate}}));
  stream->Write("GET / HTTP/1.1\r\nHost: h\r\n\r\n");
  std::future<net::Respond> respond = asked.get_future();
  AWAIT(stream->Exchange(Now() + 10ms).ok() && respond.wait_for(0s) == std::future_status::ready);
  const std::string three_records(40'000, 'x');
  respond.get()({200, {}, three_records});
  server.reset();  // once it has written the answer
  std::string_view first;
  AWAIT(!(first = Must(stream->Exchange(Now() + 10ms))).empty());
  EXPECT_GT(first.size(), three_records.size());
}

TEST_F(Tls, AnHttpClientReadsItsCaFileForEachConnection) {
  const std::string trusted = folder_.Write("trusted.pem", Slurp(Must(net::FindSystemBundle())));
  net::HttpClient client({{.ca_file = trusted}});
  const net::HttpRequest request{"GET", settings_["DATABRICKS_WORKSPACE_URL"] + "/emulator/"};
  EXPECT_EQ(client.Send(request).status().code(), Code::kUnauthenticated);
  folder_.Write("trusted.pem", Slurp(folder_ / "certificate.pem"));
  EXPECT_EQ(Must(client.Send(request)).status, 200);
}

TEST_F(Tls, ARelayStartedByRootReachesLakebaseAsTheLogsOwner) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can change its user";
  const Scratch home_of_root;
  environment_ = {"HOME=" + home_of_root.path().string()};
  CreateTable();
  create_table_ = false;
  std::filesystem::create_directory(folder_ / "log");
  ASSERT_EQ(RunToEnd({"chown", "-R", "nobody", folder_.path()}).status, 0);
  StartRelay();
  AWAIT(Checkpointed() == 40);
}

TEST_F(Tls, ACertificateForAnotherNameIsRefused) {
  Source()["connection_string"] = Quote(Misnamed(settings_["EVENTHUB_CONNECTION_STRING"]));
  config_["databricks"]["workspace_url"] = Quote(Misnamed(settings_["DATABRICKS_WORKSPACE_URL"]));
  config_["lakebase"]["url"] = Misnamed(config_["lakebase"]["url"]);
  ExpectAllRefused();
}

TEST_F(Tls, ZerobusItselfIsChecked) {
  // The token comes from a workspace that can be trusted, and the stream goes to one that cannot.
  for (const char* names : {"IP:127.0.0.1", "DNS:elsewhere.invalid"}) {
    const std::string port = std::to_string(FreePort());
    const Scratch other;
    const Process impostor({{Program("forebay-emulator"), "--tls", "--tls-names", names, "--dir",
                             other.path(), "--zerobus-port", port},
                            other / "log"});
    AWAIT(std::filesystem::exists(other / "emulator.env"));
    const bool wrong_name = names[0] == 'D';
    folder_.Write("roots.pem", Slurp(folder_ / "certificate.pem") +
                                   (wrong_name ? Slurp(other / "certificate.pem") : ""));
    config_["databricks"]["ca_file"] = "'roots.pem'";
    config_["databricks"]["zerobus_endpoint"] = Quote("https://127.0.0.1:" + port);
    folder_.Write("relay.log", "");
    ExpectZerobusRefused();
    StopRelay();
  }
}

}  // namespace
}  // namespace forebay::testing
