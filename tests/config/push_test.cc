// A push, as a gateway and as an operator read it.
#include "base/text.h"
#include "config/secrets.h"
#include "tests/support/config_text.h"
#include "tests/support/manual_pages.h"

namespace forebay::testing {
namespace {

const std::string kOperatorsConfig = R"([databricks]
workspace_url = "https://adb-1.example"
[gateway]
heartbeat_table = "c.s.beats"
)";
const std::string kPushedSource = "[sources.a]\ntable = 'c.s.t'\n" + kHttpKeys;

Result<config::Config> AsOperator(const std::string& pushed) {
  return config::ParseForOperator(
      {"/nowhere/forebay.toml", kOperatorsConfig, "", config::Push{.name = "p", .text = pushed}},
      app::SourceKinds());
}

Result<config::Config> WithGatewayKeys(const std::string& keys) {
  return config::Parse({"/f.toml", R"(wal = { path = "log" }
databricks = { workspace_url = "w", zerobus_endpoint = "z", client_id = "i", client_secret = "s" }
[gateway]
heartbeat_table = "c.s.beats"
)" + keys},
                       app::SourceKinds());
}

TEST(PushedConfig, EachSourcesExamplePassesWithoutAGatewaysSecretsAndFiles) {
  auto pages = ManualPages("docs/sources");
  pages["broker"] = Slurp(InProject("docs/mqtt-broker.md"));
  for (const auto& [path, text] : pages) {
    const std::size_t start = text.find("[sources.");
    const std::string pushed = text.substr(start, text.find("```", start) - start);
    EXPECT_EQ(AsOperator(pushed).status(), Ok()) << path;
    EXPECT_EQ(config::CheckHasNoSecret({.text = pushed}, {}), Ok()) << path;
  }
  EXPECT_THAT(
      Must(AsOperator(kPushedSource + "token = '${T}'\nkey_file = 'k'\ncertificate_file = 'c'"))
          .left_to_gateways,
      ElementsAre("${T}", "c", "k"));
}

TEST(PushedConfig, ItsMistakesAreFoundAndItCannotSetWhatStaysLocal) {
  for (const auto& [pushed, mistake] : std::map<std::string, std::string>{
           {kPushedSource + "tokne = '${T}'", "p:5: sources.a.tokne: unknown key"},
           {kPushedSource + "token = '${T'", "is not closed"},
           {kPushedSource + "[wal]\npath = '/'", "p:5: wal: a push has only [sources.NAME]"},
           {kPushedSource + "[gateway]\ncontrol_keys = []", "gateway: a push has only"},
           {"# nothing", "sources: missing"}})
    EXPECT_THAT(Message(AsOperator(pushed).status()), HasSubstr(mistake));
}

TEST(PushedConfig, ASecretIsFoundByItsKeyItsFormOrItsValueAndNeverQuoted) {
  const auto check = [](const std::string& line) {
    return config::CheckHasNoSecret({.name = "p", .text = "[sources.tags]\n" + line},
                                    {"known-SECRET"});
  };
  for (const char* line :
       {"token = 'SECRET'", "Token = ['${A}', 'SECRET']", "password = 123456",
        "token = 'SECRET${A}'", "users.fields = { password = 'SECRET' }", "sas_token = 'SECRET'",
        "client_secret = 'SECRET'",
        "connection_string = 'Endpoint=sb://n/;SharedAccessKeyName=${N};SharedAccessKey=SECRET'",
        "broker = 'mqtts://me:SECRET@host'", "# password = 'SECRET'", "# PANEL_PASSWORD=SECRET",
        "token = '${T}' # token = 'SECRET'", "a = 1 # AccountKey=SECRET",
        "constants = { note = 'known-SECRET' }", "# -----BEGIN PRIVATE KEY-----"}) {
    EXPECT_THAT(Message(check(line)), HasSubstr("p:2: ")) << line;
    EXPECT_THAT(Message(check(line)), Not(HasSubstr("SECRET")));
  }
  for (const char* line :
       {"token = ['${A}', '${file:/etc/token}']", "schema = { token = 'string' }",
        "connection_string = 'Endpoint=sb://n/;SharedAccessKeyName=n;SharedAccessKey=${KEY}'",
        "broker = 'mqtts://me:${P}@host:8883'", "# The password is in each .env",
        "path = '/a@b:c'"})
    EXPECT_EQ(check(line), Ok()) << line;
}

TEST(PushedConfig, TheControlKeysAreReadAsPeopleTypeThem) {
  const std::string key = "control_keys = ' ed25519:" + Base64(std::string(32, 'k')) + " '\n";
  for (const char* folder :
       {"/Volumes/c/s/v/Site", "dbfs:/Volumes/C/S/V/Site/", "volumes/c//s/v/Site"}) {
    const config::Gateway gateway =
        Must(WithGatewayKeys(
                 fmt::format("{}groups = ['Pumps', 'pumps']\ncontrol_folder = '{}'", key, folder)))
            .gateway;
    EXPECT_EQ(gateway.control_folder, "/Volumes/c/s/v/Site");
    EXPECT_THAT(gateway.groups, ElementsAre("pumps"));
  }
  for (const auto& [keys, mistake] : std::map<std::string, std::string>{
           {key + "control_folder = '/Volumes/c/s'", "expected /Volumes/CATALOG"},
           {key + "control_folder = '/Volumes/c/s/v/../w'", "expected /Volumes/CATALOG"},
           {"control_folder = '/Volumes/c/s/v'", "control_keys: missing"},
           {"control_folder = '/Volumes/c/s/v'\ncontrol_keys = ['ed25519:abc']",
            "expected a public key"},
           {key, "needs a control_folder"},
           {"groups = ['a,b']", "a group's name"},
           {"", "sources: missing"}})
    EXPECT_THAT(Message(WithGatewayKeys(keys).status()), HasSubstr(mistake));
}

}  // namespace
}  // namespace forebay::testing
