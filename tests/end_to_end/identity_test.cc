// Entra ID, and changing any credential while the relay runs.
#include "auth/workspace.h"
#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

const std::string kJobs = "main.ingest.jobs";

class Identity : public Site {
 protected:
  void SetUp() override {
    StartEmulator({"--tls"});
    config_["network"]["ca_file"] = "'certificate.pem'";
    Source()["operation_timeout_ms"] = "3000";
    Source("jobs") = {{"type", "'queue'"},
                      {"queue_name", "'jobs'"},
                      {"table", Quote(kJobs)},
                      {"poll_interval_ms", "50"},
                      {"operation_timeout_ms", "3000"},
                      {"connection_string", "'${QUEUE_CONNECTION_STRING}'"}};
    CreateTable("jobs");
    stand_in_ = settings_["DATABRICKS_WORKSPACE_URL"];
  }

  void UseEntra(const Keys& keys) {
    const std::string hub = settings_["EVENTHUB_CONNECTION_STRING"];
    const std::string queue = settings_["QUEUE_CONNECTION_STRING"];
    Source()["namespace"] = Quote(std::string(Split(hub, '/')[2]));
    Source("jobs")["endpoint"] = Quote(queue.substr(queue.rfind('=') + 1));
    for (const char* name : {"telemetry", "jobs"}) {
      Source(name).erase("connection_string");
      Source(name).insert(keys.begin(), keys.end());
    }
  }
  void ExpectBothFlow() {
    Produce(8);
    Emulator("queue", {{"generate", 2}});
    messages_ += 2;
    ExpectAllDelivered();
    AWAIT(Delivered(kJobs) == messages_);
  }
  int Issued(const char* way) { return Emulator()["entra"].value(way, 0); }

  std::string stand_in_;
  int messages_ = 0;
};

TEST_F(Identity, AClientSecretIsRenewedAndRotated) {
  UseEntra({{"authentication_type", "'client_secret'"},
            {"authority_host", Quote(stand_in_)},
            {"tenant_id", "'emulator-tenant'"},
            {"client_id", "'emulator-app'"},
            {"client_secret", "'${file:secret}'"}});
  folder_.Write("secret", "emulator-SECRET-entra\r\n");
  Emulator("entra", {{"token_lifetime_s", 4}});
  StartRelay();
  ExpectBothFlow();
  EXPECT_EQ(Forebay({"check"}).status, 0);
  const int checked = Issued("client_secret");
  AWAIT(Issued("client_secret") >= checked + 6);
  EXPECT_EQ(Emulator()["eventhubs"].value("expired_links", 0), 0);
  Emulator("entra", {{"client_secret", "next+SECRET&="}});
  AWAIT(Printed("source jobs: blocked: Entra ID answered HTTP 401 (AADSTS7000215)") &&
        Printed("source telemetry: blocked: Entra ID answered HTTP 401"));
  folder_.Write("secret", "next+SECRET&=");
  ReloadRelay();
  ExpectBothFlow();
}

TEST_F(Identity, ARefusedTokenThatCannotBeRenewedIsBlamedOnTheSecret) {
  UseEntra({{"authentication_type", "'client_secret'"},
            {"authority_host", Quote(stand_in_)},
            {"tenant_id", "'emulator-tenant'"},
            {"client_id", "'emulator-app'"},
            {"client_secret", "'emulator-SECRET-entra'"}});
  StartRelay();
  ExpectBothFlow();
  Emulator("entra", {{"client_secret", "next-SECRET"}});
  Emulator("queue", {{"status", 401}, {"error_code", "InvalidAuthenticationInfo"}});
  AWAIT(Printed("source jobs: blocked"));
  EXPECT_TRUE(Printed("source jobs: blocked: Entra ID answered HTTP 401 (AADSTS7000215)"));
}

TEST_F(Identity, AWorkloadIdentityReadsItsFileEachTime) {
  UseEntra({{"authentication_type", "'workload_identity'"}});
  environment_ = {"AZURE_TENANT_ID=emulator-tenant", "AZURE_CLIENT_ID=emulator-app",
                  "AZURE_AUTHORITY_HOST=" + stand_in_ + "/",
                  "AZURE_FEDERATED_TOKEN_FILE=" + folder_.Write("assertion", "stale-SECRET")};
  StartRelay();
  AWAIT(Printed("the federated credential"));
  folder_.Write("assertion", "emulator-SECRET-assertion\n");
  ExpectBothFlow();
  EXPECT_EQ(Issued("workload_identity"), 2);
}

TEST_F(Identity, AManagedIdentityWorksOnAVmAndInAppService) {
  UseEntra({{"authentication_type", "'managed_identity'"},
            {"identity_endpoint", Quote(stand_in_ + "/metadata/identity/oauth2/token")},
            {"client_id", "'emulator-app'"}});
  Emulator("entra", {{"status", 410}});
  StartRelay();
  AWAIT(Printed("source telemetry: waiting: the identity endpoint answered HTTP 410"));
  Emulator("entra", {{"status", 0}});
  ExpectBothFlow();
  StopRelay();
  environment_ = {"IDENTITY_ENDPOINT=" + stand_in_ + "/msi/token",
                  "IDENTITY_HEADER=emulator-SECRET-header"};
  // Named here too, so that no fault could send this test to a real machine's endpoint.
  for (const char* name : {"telemetry", "jobs"})
    Source(name)["identity_endpoint"] = Quote(stand_in_ + "/msi/token");
  StartRelay();
  ExpectBothFlow();
  EXPECT_EQ(Issued("vm"), 2);
  EXPECT_EQ(Issued("app_service"), 2);
}

TEST_F(Identity, OnAzureArcOnlyAKeyInTheAgentsFolderIsEverRead) {
  std::filesystem::create_directory(folder_ / "tokens");
  const std::string endpoint = stand_in_ + "/arc/metadata/identity/oauth2/token";
  environment_ = {"IDENTITY_ENDPOINT=" + endpoint, "IMDS_ENDPOINT=" + stand_in_};
  UseEntra({{"authentication_type", "'managed_identity'"},
            {"identity_endpoint", Quote(endpoint)},
            {"arc_tokens_folder", "'tokens'"}});
  for (const char* name : {"other.key", "tokens/../other.key", "tokens/other.txt"}) {
    Emulator("entra", {{"arc_key_file", folder_.Write(name, "PRIVATE")}});
    EXPECT_THAT(Forebay({"check"}).output, HasSubstr("a file that is not a key"));
  }
  EXPECT_EQ(Issued("wrong_arc_keys"), 0);
  Emulator("entra", {{"arc_key_file", folder_.Write("tokens/a.key", "emulator-SECRET-assertion")}});
  StartRelay();
  ExpectBothFlow();
  EXPECT_EQ(Issued("arc"), 2);
  Emulator("eventhubs", {{"missing_role", true}});
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("the role Azure Event Hubs Data Receiver"));
}

TEST_F(Identity, AClientCertificateSignsInToAzureAndToDatabricks) {
  const Outcome made = RunToEnd({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes",
                                 "-subj", "/CN=gateway", "-keyout", folder_ / "app.key"});
  ASSERT_EQ(made.status, 0) << made.errors;
  folder_.Write("app.pem", ReplaceAll("\xEF\xBB\xBF" + Slurp(folder_ / "certificate.pem") +
                                          made.output + Slurp(folder_ / "app.key"),
                                      "\n", "\r\n"));
  const Keys keys = {{"authentication_type", "'client_certificate'"},
                     {"authority_host", Quote(stand_in_)},
                     {"tenant_id", "'emulator-tenant'"},
                     {"client_id", "'emulator-app'"},
                     {"client_certificate_file", "'app.pem'"}};
  UseEntra(keys);
  for (const auto& [key, value] : keys) config_["databricks"][key] = value;
  config_["databricks"].erase("client_secret");
  config_["databricks"]["service_principal"] = "'emulator-client'";
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("that the application has this certificate"));
  Emulator("entra", {{"certificate", made.output}});
  StartRelay();
  ExpectBothFlow();
}

TEST_F(Identity, AManagedIdentityNeedsNoDatabricksSecret) {
  CreateTable();
  create_table_ = false;
  UseLakebase();
  config_["lakebase"]["url"] =
      ReplaceAll(config_["lakebase"]["url"], ":emulator-SECRET-lakebase", "");
  config_["lakebase"]["instance_name"] = "'one'";
  Keys& target = config_["databricks"];
  for (const char* key : {"client_id", "client_secret"}) target.erase(key);
  target.insert({{"authentication_type", "'managed_identity'"},
                 {"identity_endpoint", Quote(stand_in_ + "/metadata/identity/oauth2/token")},
                 {"service_principal", "'someone-else'"}});
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("No federation policy allows [removed]"));
  target["service_principal"] = "'emulator-client'";
  StartRelay();
  ExpectBothFlow();
  AWAIT(Checkpointed() == produced_ + messages_);
}

TEST_F(Identity, AnExchangedTokenIsRenewedBeforeTheEntraTokenEnds) {
  CreateTable();
  Emulator("entra", {{"token_lifetime_s", 3}});
  const net::Route route{.ca_file = folder_ / "certificate.pem"};
  auth::Workspace workspace(
      {.workspace_url = stand_in_,
       .client_id = std::string("emulator-client"),
       .entra = config::Entra{.way = config::Entra::Way::kManagedIdentity,
                              .url = stand_in_ + "/metadata/identity/oauth2/token"},
       .token_audience = "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d",
       .route = route},
      "");
  const std::string path = "/api/2.1/unity-catalog/tables/" + kTable;
  const net::HttpRequest with_first_token{
      "GET", stand_in_ + path, {{"authorization", "Bearer " + Must(workspace.Token({}))}}};
  Emulator("entra", {{"token_lifetime_s", 3600}});
  AWAIT(Must(net::HttpClient({route}).Send(with_first_token)).status == 403);
  ASSERT_OK(workspace.Call(path, "", {}).status());
}

TEST_F(Identity, AReloadRotatesEveryKeyAndKeepsTheBacklog) {
  UseLakebase();
  StartRelay();
  ExpectBothFlow();
  Emulator("workspace", {{"client_secret", "next-SECRET"}, {"revoke_tokens", true}});
  Emulator("zerobus", {{"rotate", true}, {"grace_ms", 0}});
  AWAIT(Printed("zerobus for telemetry: blocked"));
  Produce(8);
  AWAIT(Pending() == 8);
  Emulator("eventhubs", {{"listen_key", "next-SECRET"}, {"detach_links", true}});
  postgres_->Query("ALTER ROLE relay PASSWORD 'next-SECRET'");
  postgres_->Query(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'relay'");
  AWAIT(Printed("source telemetry: blocked") && Printed("lakebase: blocked"));

  std::string env = ReplaceAll(Slurp(folder_ / ".env"), "emulator-SECRET-client", "next-SECRET");
  folder_.Write(".env", ReplaceAll(env, "emulator+SECRET/listen=", "next-SECRET"));
  config_["lakebase"]["url"] =
      ReplaceAll(config_["lakebase"]["url"], "emulator-SECRET-lakebase", "next-SECRET");
  config_["wal"]["max_size"] = "'lots'";
  ReloadRelay();
  EXPECT_TRUE(Printed("not reloaded: the old config stays"));
  config_["wal"]["max_size"] = "'1GiB'";
  ReloadRelay();
  EXPECT_TRUE(Printed("these need a restart: wal.max_size\n"));
  ExpectBothFlow();
  AWAIT(Checkpointed() == produced_ + messages_);
  EXPECT_EQ(CountOf(RelayOutput(), "the log is in"), 1);
}

TEST_F(Identity, AReloadReplacesAListenersTokenAndCertificate) {
  UseHttpSource();
  const Scratch other;
  const Process maker(
      {{Program("forebay-emulator"), "--tls", "--dir", other.path()}, other / "log"});
  AWAIT(std::filesystem::exists(other / "emulator.env"));
  const auto install = [&](const std::string& certificate, const std::string& key) {
    folder_.Write("served.pem", Slurp(certificate));
    folder_.Write("served.key", Slurp(key));
  };
  const auto post = [&](const std::string& trusting, const std::string& token) {
    return net::HttpClient({.route = {.ca_file = trusting}})
        .Send({"POST",
               ReplaceAll(EventsUrl(), "http", "https"),
               {{"authorization", "Bearer " + token}},
               "x"})
        .value_or(net::HttpResponse{0})
        .status;
  };
  install(folder_ / "certificate.pem", folder_ / "key.pem");
  Source().insert(
      {{"certificate_file", "'served.pem'"}, {"key_file", "'served.key'"}, {"token", "'one'"}});
  StartRelay();
  Source()["token"] = "'two'";
  install(other / "certificate.pem", folder_ / "key.pem");
  ReloadRelay();
  EXPECT_EQ(post(folder_ / "certificate.pem", "one"), 200);
  install(other / "certificate.pem", other / "key.pem");
  ReloadRelay();
  EXPECT_EQ(post(other / "certificate.pem", "one"), 401);
  EXPECT_EQ(post(other / "certificate.pem", "two"), 200);
}

}  // namespace
}  // namespace forebay::testing
