#include "config/reload.h"
#include "sources/eventhubs/options.h"
#include "tests/support/config_text.h"

namespace forebay::testing {
namespace {

const std::string kHub = "type = 'eventhubs'\nevent_hub_name = 'h'\n";

Result<config::Config> Read(const std::string& databricks, const std::string& rest = "",
                            const std::string& env = "") {
  const Scratch folder;
  folder.Write(".env", env);
  return LoadConfig(folder.Write(
      "f.toml", "wal = { path = '/log' }\n[databricks]\nzerobus_endpoint = 'z'\nclient_id = 'i'\n" +
                    databricks + "\n[sources.s]\ntable = 'c.s.t'\n" +
                    (rest.empty() ? kHttpKeys : rest)));
}
const std::string kUsual = "workspace_url = 'w'\nclient_secret = 'old'\n";

TEST(Access, BandwidthIsBytesOrBitsAndNeverAGuess) {
  const auto rate = [](const std::string& text) {
    const auto config = Read(kUsual + "max_bandwidth = " + text);
    return config.ok() ? config->sources[0].target.max_bandwidth : -1;
  };
  for (const char* text :
       {"'2MB/s'", "' 2 MBps'", "2000000", "'16 Mbit/s'", "'16mbps'", "'2000kB'"}) {
    EXPECT_EQ(rate(text), 2'000'000) << text;
  }
  EXPECT_EQ(rate("'2mib/s'"), 2 << 20);
  for (const char* text : {"'2Mb/s'", "'2mb'", "'2MB/min'", "0", "'fast'"})
    EXPECT_EQ(rate(text), -1) << text;
}

TEST(Access, NoProxyIsReadAsOtherToolsReadIt) {
  const net::Route route{
      .proxy = Must(net::ParseProxy(" HTTP://a%40b:p@ss@Proxy.example:3128/ ")),
      .no_proxy = ".Corp.example, *.lan;plain.example  port.example:8443,10.0.0.0/8"};
  EXPECT_EQ(route.proxy.get().credentials, "a@b:p@ss");
  for (const char* host :
       {"corp.example", "x.corp.example", "a.lan", "b.plain.example", "10.9.8.7", "127.0.0.1"}) {
    EXPECT_FALSE(route.ProxyFor(host, 443)) << host;
  }
  for (const char* host : {"notcorp.example", "port.example", "11.0.0.1", "plain.example.org"}) {
    EXPECT_TRUE(route.ProxyFor(host, 443)) << host;
  }
  EXPECT_FALSE(route.ProxyFor("port.example", 8443));
  EXPECT_THAT(Message(net::ParseProxy("socks5://u:SECRET@h").status()),
              HasSubstr("only an http:// proxy"));
}

// libpq's keywords for a [lakebase] section with this url and these keys.
Result<std::map<std::string, std::string>> Lakebase(const std::string& url,
                                                    const std::string& keys = "") {
  ASSIGN_OR_RETURN(const config::Config config,
                   Read(fmt::format("{}[lakebase]\nurl = '{}'\n{}", kUsual, url, keys)));
  return config.lakebase->parameters.get();
}

TEST(Access, LakebaseBeyondThisMachineIsVerifiedHoweverItIsNamed) {
  for (const char* url :
       {"postgresql://u@db.example/d", "postgresql://u@db.example/d?sslmode=require",
        "postgresql://u@db.example/d?sslmode=verify-ca", "postgresql://u@db.example/d?ssl=true",
        "postgresql://u@db.example/d?gssencmode=require", "postgresql://u@db.example/d?service=s",
        "postgresql://u@localhost/d?hostaddr=192.0.2.1", "postgresql://u@localhost,db.example/d",
        "host=/run/postgresql,db.example", "host=/run/postgresql hostaddr=192.0.2.1"}) {
    for (const char* keys : {"", "sslmode = 'require'"}) {
      auto parameters = Must(Lakebase(url, keys));
      EXPECT_EQ(parameters["sslmode"], "verify-full") << url;
      EXPECT_EQ(parameters["gssencmode"], "disable") << url;
    }
  }
  for (const char* url : {"postgresql://u@localhost/d?hostaddr=192.0.2.1&sslmode=prefer",
                          "host=/run/postgresql,db.example sslmode=disable"})
    EXPECT_THAT(Message(Lakebase(url).status()), HasSubstr("allow_plaintext")) << url;
  EXPECT_EQ(Must(Lakebase("postgresql://u@db.example/d?sslmode=require",
                          "allow_plaintext = true"))["sslmode"],
            "require");
  EXPECT_EQ(Must(Lakebase("postgresql://u@localhost,127.0.0.2/d"))["sslmode"], "prefer");
}

TEST(Access, AListenerBeyondThisMachineTakesItsTokenOnlyOverTls) {
  const Scratch folder;
  const std::string pem = folder.Write("pair.pem", "");
  for (const char* address : {"0.0.0.0:80", "[::]:80", "192.0.2.1:80"}) {
    const std::string keys = fmt::format("type = 'http'\nlisten = '{}'\ntoken = 't'\n", address);
    EXPECT_THAT(Message(SourceWith(keys).status()), HasSubstr("allow_plaintext")) << address;
    ASSERT_OK(SourceWith(keys + "allow_plaintext = true").status());
    ASSERT_OK(SourceWith(fmt::format("{0}certificate_file = '{1}'\nkey_file = '{1}'", keys, pem))
                  .status());
  }
  ASSERT_OK(SourceWith(kHttpKeys + "token = 't'").status());
}

TEST(Access, AProxysPasswordCrossesTheNetworkOnlyIfAllowed) {
  const std::string proxy = kUsual + "[network]\nproxy = 'http://u:SECRET@proxy.example'\n";
  EXPECT_THAT(Message(Read(proxy).status()),
              ::testing::AllOf(HasSubstr("allow_plaintext"), Not(HasSubstr("SECRET"))));
  ASSERT_OK(Read(proxy + "allow_plaintext = true").status());
  ASSERT_OK(Read(kUsual + "[network]\nproxy = 'http://u:p@localhost:3128'").status());
}

TEST(Access, AnIdentityEndpointElsewhereNeedsTls) {
  const auto with = [](const std::string& endpoint, const std::string& keys = "") {
    return SourceWith(fmt::format("{}authentication_type = 'managed_identity'\nnamespace = 'n'\n"
                                  "identity_endpoint = '{}'\n{}",
                                  kHub, endpoint, keys))
        .status();
  };
  EXPECT_THAT(Message(with("http://tokens.example/t")), HasSubstr("allow_plaintext"));
  ASSERT_OK(with("http://tokens.example/t", "allow_plaintext = true"));
  for (const char* endpoint : {"https://tokens.example/t", "http://169.254.1.1/t", "localhost:1/t"})
    ASSERT_OK(with(endpoint));
}

TEST(Access, EntraIsNeverChosenForTheUser) {
  EXPECT_THAT(Message(SourceWith(kHub + "namespace = 'n'\nclient_id = 'c'").status()),
              HasSubstr("client_id: needs authentication_type"));
  for (const char* name : {"N1", "n1.servicebus.windows.net", "sb://n1.servicebus.windows.net/",
                           "https://n1.servicebus.windows.net:443/"}) {
    const auto hub =
        Must(SourceWith(fmt::format("{}authentication_type = 'managed_identity'\nnamespace = '{}'",
                                    kHub, name)))
            .as<eventhubs::Options>();
    EXPECT_EQ(hub.access.host, "n1.servicebus.windows.net");
    EXPECT_TRUE(hub.access.tls && hub.access.port == 0);
  }
}

TEST(Access, ACredentialRotatesOnlyForTheServiceThatItWasGivenFor) {
  const std::string hub =
      kHub + "connection_string = 'Endpoint=sb://${HOST}/;SharedAccessSignature=${KEY}'\n";
  const config::Config running = Must(Read(kUsual, hub, "HOST=a\nKEY=old"));
  const config::Source copy = running.sources[0];
  const auto secrets = [&] {
    return copy.target.client_secret.get() + " " +
           copy.as<eventhubs::Options>().access.key.get().signature;
  };
  EXPECT_THAT(Rotate(running, Must(Read("workspace_url = 'x'\nclient_secret = 'new'",
                                        hub + "partitions = [1]", "HOST=b\nKEY=new"))),
              ElementsAre("databricks.client_secret", "databricks.workspace_url",
                          "sources.s.connection_string", "sources.s.partitions"));
  EXPECT_EQ(secrets(), "old old");
  EXPECT_THAT(Rotate(running, Must(Read("workspace_url = 'w'\nCLIENT_SECRET = 'new'", hub,
                                        "HOST=a\nKEY=new"))),
              IsEmpty());
  EXPECT_EQ(secrets(), "new new");
}

TEST(Access, ANewProxyReachesASourceThatAnEarlierReloadStarted) {
  const auto with = [](const std::string& proxy, const std::string& keys) {
    return Must(Read(kUsual + "[network]\nproxy = '" + proxy + "'", kHttpKeys + ("\n" + keys)));
  };
  config::Config running = with("http://old:1", "");
  const config::Config second = with("http://old:1", "priority = 1");
  ApplyReload(PlanReload(running, second, Rotate(running, second)), second, running);
  EXPECT_THAT(Rotate(running, with("http://new:1", "priority = 1")), IsEmpty());
  EXPECT_EQ(second.route.proxy.get().host, "new");
}

}  // namespace
}  // namespace forebay::testing
