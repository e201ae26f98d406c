// `init` for an HTTP source that other machines can reach.
#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Init : public Site {
 protected:
  Strings Command(const Strings& flags = {}) {
    Strings command = {Program("forebay"),
                       "init",
                       "-c",
                       file_,
                       "--type",
                       "http",
                       "--listen",
                       "0.0.0.0:" + port_,
                       "--workspace-url",
                       settings_["DATABRICKS_WORKSPACE_URL"],
                       "--zerobus-endpoint",
                       settings_["ZEROBUS_ENDPOINT"],
                       "--client-id",
                       "emulator-client",
                       "--client-secret",
                       settings_["DATABRICKS_CLIENT_SECRET"]};
    command.insert(command.end(), flags.begin(), flags.end());
    return command;
  }

  const std::string port_ = std::to_string(FreePort());
  const std::string file_ = folder_ / "site/forebay.toml";
  const std::string certificate_ = folder_ / "site/forebay-certificate.pem";
};

TEST_F(Init, WithNoTerminalItMakesACertificateThatSendersCanVerify) {
  const Outcome made = RunToEnd(Command({"--certificate-names", "gateway.example, 192.0.2.7"}));
  ASSERT_EQ(made.status, 0) << made.errors;
  EXPECT_THAT(made.output, HasSubstr("--cacert " + certificate_));
  EXPECT_EQ(std::filesystem::status(folder_ / "site/forebay-key.pem").permissions(),
            std::filesystem::perms(0600));
  // Also for a sender whose clock has not been set.
  const Outcome verified =
      RunToEnd({"openssl", "verify", "-attime", "60", "-verify_hostname", "gateway.example",
                "-verify_ip", "192.0.2.7", "-CAfile", certificate_, certificate_});
  EXPECT_EQ(verified.status, 0) << verified.errors;

  folder_.Write("site/forebay.toml", ReplaceAll(Slurp(file_), "0.0.0.0", "127.0.0.1"));
  Sql(RunToEnd({Program("forebay"), "sql", "telemetry", "-c", file_}).output);
  relay_.emplace(Launch{{Program("forebay"), "run", "-c", file_}, folder_ / "relay.log"});
  AWAIT(RunToEnd({Program("forebay"), "send", "telemetry", "--count", "1", "-c", file_}).status ==
        0);
  AWAIT(Delivered() == 1);

  const std::string first = Slurp(certificate_);
  std::filesystem::remove(file_);
  EXPECT_THAT(RunToEnd(Command()).output, HasSubstr("Kept " + certificate_));
  EXPECT_EQ(Slurp(certificate_), first);
}

TEST_F(Init, AtATerminalItOffersOneAndANoAllowsPlaintext) {
  Strings asking = Command({"--name", "web"});
  asking.insert(asking.begin(), {"python3", InProject("tests/support/terminal.py")});
  const Outcome asked = RunToEnd(asking, "maybe\nN\n" + std::string(8, '\n'));
  ASSERT_EQ(asked.status, 0) << asked.output;
  EXPECT_EQ(CountOf(asked.output, "make a certificate"), 2);
  EXPECT_THAT(Slurp(file_), HasSubstr("allow_plaintext = true"));
  EXPECT_FALSE(std::filesystem::exists(certificate_));
}

}  // namespace
}  // namespace forebay::testing
