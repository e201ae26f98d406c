// What systemd, dpkg and Helm are given.
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/descriptor.h"
#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Deploy : public Site {
 protected:
  std::string Install() {
    const Outcome installed = RunToEnd({"cmake", "--install", Program(".."), "--prefix", "/usr"},
                                       "", {"DESTDIR=" + (folder_ / "root")});
    EXPECT_EQ(installed.status, 0) << installed.errors;
    return folder_ / "root";
  }
};

TEST_F(Deploy, TheWatchdogIsFedOnlyWhileEveryThreadMoves) {
  const Descriptor systemd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  (folder_ / "notify").copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(::bind(systemd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  std::string told;
  const auto heard = [&](const std::string& state) {
    std::array<char, 64> bytes{};
    for (ssize_t n = 0; (n = ::recv(systemd.get(), bytes.data(), bytes.size(), 0)) > 0;)
      told.append(bytes.data(), n);
    return CountOf(told, state);
  };
  AddHubSource("idle", "events", kTable);
  Source("idle")["partition_refresh_ms"] = "3600000";
  UseHttpSource();
  const std::string admin = fmt::format("127.0.0.1:{}", FreePort());
  config_["admin"]["listen"] = Quote(admin);
  environment_ = {"NOTIFY_SOCKET=" + (folder_ / "notify"), "WATCHDOG_USEC=1500000"};
  // A thread that reads its assertion from a pipe with no writer never comes back.
  Source("jobs") = {
      {"type", "'queue'"},          {"table", Quote(kTable)},
      {"queue_name", "'jobs'"},     {"endpoint", "'http://127.0.0.1:1/emulator'"},
      {"tenant_id", "'t'"},         {"authentication_type", "'workload_identity'"},
      {"client_id", "'c'"},         {"authority_host", "'${DATABRICKS_WORKSPACE_URL}'"},
      {"token_file", "'assertion'"}};
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  AWAIT(heard("READY=1") == 1 && heard("WATCHDOG=1") > 12);
  EXPECT_FALSE(Printed("relay: stuck"));
  ASSERT_EQ(::mkfifo((folder_ / "assertion").c_str(), 0600), 0);
  AWAIT((heard("WATCHDOG=1"), Printed("relay: stuck: stuck threads: queue")));
  const int fed = heard("WATCHDOG=1");
  const Instant later = Now() + 1s;
  AWAIT(Must(net::HttpClient().Send({"GET", "http://" + admin + "/healthz"})).status == 503 &&
        Now() > later);
  EXPECT_EQ(heard("WATCHDOG=1"), fed);
  KillRelay();
}

TEST_F(Deploy, TheInstalledUnitPassesSystemdsChecks) {
  const std::string root = Install();
  EXPECT_EQ(RunToEnd({root + "/usr/bin/forebay", "--version"}).status, 0);
  EXPECT_TRUE(std::filesystem::exists(root + "/usr/share/man/man1/forebay.1"));
  const std::string unit = Slurp(root + "/usr/lib/systemd/system/forebay.service");
  ASSERT_THAT(unit, HasSubstr("ExecStart=/usr/bin/forebay run"));
  const std::string here = folder_.Write(
      "forebay.service", ReplaceAll(unit, "=/usr/bin/forebay", "=" + Program("forebay")));
  const Outcome verified =
      RunToEnd({"systemd-analyze", "verify", "--man=no", "--recursive-errors=no", here});
  EXPECT_EQ(verified.status, 0) << verified.errors;
  // Out of 100, where less is safer.
  const Outcome judged =
      RunToEnd({"systemd-analyze", "security", "--offline=yes", "--threshold=15", here});
  EXPECT_EQ(judged.status, 0) << judged.output << judged.errors;
}

TEST_F(Deploy, TheChartLintsAndGivesAConfigThatTheRelayTakes) {
  const std::string helm = InProject("build/tools/helm/bin/helm");
  if (!std::filesystem::exists(helm))
    GTEST_SKIP() << "Reason for skipping: Helm needs micromamba to install";
  const std::string chart = InProject("deploy/helm/forebay");
  const std::string values = chart + "/example-values.yaml";
  const Outcome linted = RunToEnd({helm, "lint", "--strict", chart, "-f", values});
  EXPECT_EQ(linted.status, 0) << linted.output;
  EXPECT_THAT(RunToEnd({helm, "template", "a", chart}).errors, HasSubstr("config"));
  const std::string all = RunToEnd({helm, "template", "a", chart, "-f", values}).output;
  for (const char* part : {"kind: StatefulSet", "volumeClaimTemplates", "kind: PodDisruptionBudget",
                           "runAsNonRoot: true", "path: /healthz", "secretName: \"forebay\""}) {
    EXPECT_THAT(all, HasSubstr(part));
  }
  Strings with_http = {helm, "template", "a", chart, "-f", values, "--set", "httpPorts.web=8443"};
  EXPECT_THAT(RunToEnd(with_http).errors, HasSubstr("an HTTP source needs certificate_file"));
  with_http.insert(with_http.end(),
                   {"--set", "tlsSecretName=pair,replicas=1,config=certificate_file"});
  EXPECT_THAT(RunToEnd(with_http).output, ::testing::AllOf(HasSubstr("mountPath: /etc/forebay/tls"),
                                                           HasSubstr("secretName: \"pair\"")));
  const std::string map =
      RunToEnd({helm, "template", "a", chart, "-f", values, "-s", "templates/configmap.yaml"})
          .output;
  std::filesystem::create_directory(folder_ / "secrets");
  folder_.Write("secrets/hub", settings_["EVENTHUB_CONNECTION_STRING"]);
  folder_.Write("secrets/client-secret", "s");
  const Outcome checked = RunToEnd({Program("forebay"), "check", "--offline", "-c",
                                    folder_.Write("chart.toml", map.substr(map.find("|\n") + 2))});
  EXPECT_EQ(checked.status, 0) << checked.errors;
}

}  // namespace
}  // namespace forebay::testing
