#include "config/config.h"

#include "app/registry.h"
#include "base/text.h"
#include "config/connection_string.h"
#include "config/section.h"
#include "sources/eventhubs/options.h"
#include "tests/support/basics.h"
#include "tests/support/config_text.h"

namespace forebay::testing {
namespace {

const std::string kKey = "Endpoint=sb://ns.example/;SharedAccessKeyName=n;SharedAccessKey=SECRET=";
const std::string kClean = R"([wal]
path = "log"
[databricks]
workspace_url = "https://adb-1.example"
zerobus_endpoint = "https://1.zerobus.example"
client_id = "id"
client_secret = "${FOREBAY_TEST_SECRET}"
[sources.s]
type = "eventhubs"
connection_string = ")" + kKey +
                           R"("
event_hub_name = "events"
table = "main.ingest.events"
)";

class ConfigTest : public ::testing::Test {
 protected:
  Result<config::Config> Load(const std::string& text,
                              const std::string& env = "FOREBAY_TEST_SECRET=SECRET") {
    folder_.Write(".env", env);
    auto loaded = LoadConfig(folder_.Write("f.toml", text));
    EXPECT_THAT(Message(loaded.status()), Not(HasSubstr("=SECRET")));
    EXPECT_THAT(Message(loaded.status()), Not(HasSubstr("PRIVATE")));
    return loaded;
  }
  std::string Mistakes(const std::string& text) {
    return ReplaceAll(Message(Load(text).status()), folder_ / "", "");
  }

  const Scratch folder_;
};

TEST_F(ConfigTest, HasTheDocumentedDefaults) {
  const config::Config config = Must(Load(kClean));
  const auto& hub = config.sources.at(0).as<eventhubs::Options>();
  EXPECT_EQ(config.wal.path, folder_ / "log");
  EXPECT_EQ(hub.consumer_group, "$Default");
  EXPECT_EQ(hub.start_mode, relay::StartMode::kEarliest);
  EXPECT_EQ(hub.max_batch_size, 100);
  EXPECT_EQ(hub.poll_timeout, 1s);
  EXPECT_EQ(hub.prefetch_count, 300);
  EXPECT_EQ(hub.access.port, 0);
  EXPECT_FALSE(hub.exclusive);
}

TEST_F(ConfigTest, ReportsEveryMistakeWithItsLineAndTheNearestKey) {
  EXPECT_THAT(
      Split(Mistakes(kClean + "prefech_count = 1\npoll_timeout_ms = 5001\nstart_mode = 'PRIVATE'\n"
                              "max_batch_size = 301\n[lakebse]\n"),
            '\n'),
      ElementsAre(
          "f.toml:8: sources.s.prefetch_count: is 300, and must be at least max_batch_size (301)",
          "f.toml:13: sources.s.prefech_count: unknown key; did you mean prefetch_count?",
          "f.toml:14: sources.s.poll_timeout_ms: must be a whole number from 1 to 5000",
          "f.toml:15: sources.s.start_mode: must be one of: earliest, latest",
          "f.toml:17: lakebse: unknown key; did you mean lakebase?"));
}

TEST_F(ConfigTest, NeverQuotesAValue) {
  for (const char* line :
       {"x = PRIVATE", "x = \"PRIVATE", "x = \"\\PRIVATE\"", "x = 1 PRIVATE", "x = trPRIVATE",
        "[lakebase]\nurl = 'postgresql://u:PRIVATE%zz@h/d'", "ca_file = '${PRIVATE x}'"}) {
    EXPECT_THAT(Mistakes(kClean + line), ::testing::ContainsRegex("f.toml:1[34]: ")) << line;
  }
}

TEST_F(ConfigTest, NestingPastTheLimitIsRefusedInEveryForm) {
  const auto repeated = [](const std::string& text, int times) {
    std::string all;
    for (int i = 0; i < times; ++i) all += text;
    return all;
  };
  // The second is the deepest that toml++ is given, and the third would overflow its stack.
  for (const int deep : {65, 14'900, 120'000}) {
    for (const std::string& line :
         {"[" + repeated("a.", deep) + "a]", "[[" + repeated("a.", deep) + "a]]",
          repeated("a.", deep) + "a = 1", repeated("'a' . ", deep) + "a = 1",
          "a = " + repeated("[", deep) + repeated("]", deep),
          "a = " + repeated("{a=", deep) + "1" + repeated("}", deep),
          "a = {" + repeated("a.", deep) + "a = 1}"}) {
      EXPECT_THAT(
          Mistakes(kClean + line),
          ::testing::ContainsRegex(deep == 65 ? "^f.toml:13: nested too deeply"
                                              : "^f.toml:13: (nested|not valid|the keys have)"))
          << line.substr(0, 20);
    }
  }
  EXPECT_EQ(Mistakes(kClean + "# " + repeated("a.[{", 1000)), "");
}

TEST_F(ConfigTest, ReadsFilesAsPeopleSaveThem) {
  const std::string untidy = "\xEF\xBB\xBF" + ReplaceAll(kClean, "\n", "  \r\n\r\n") +
                             "Start_Mode = ' Latest '\r\nprefetch_count = '500'";
  const std::vector<std::string> envs = {
      "\xEF\xBB\xBF"
      "FOREBAY_TEST_SECRET=a#$b\r\n",
      "# note\n\n export FOREBAY_TEST_SECRET = \"a#$b\" # why\n", "FOREBAY_TEST_SECRET='a#$b'",
      "FOREBAY_TEST_SECRET=a#$b  # why"};
  for (const std::string& env : envs) {
    const config::Source source = Must(Load(untidy, env)).sources.at(0);
    EXPECT_EQ(source.target.client_secret.get(), "a#$b") << env;
    EXPECT_EQ(source.as<eventhubs::Options>().start_mode, relay::StartMode::kLatest);
    EXPECT_EQ(source.as<eventhubs::Options>().prefetch_count, 500);
  }
  for (const bool big_endian : {false, true}) {
    const auto utf16 = [big_endian](const std::string& text) {
      std::string wide = big_endian ? "\xFE\xFF" : "\xFF\xFE";
      for (const char c : text) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
      return wide;
    };
    const config::Config read = Must(Load(utf16(kClean), utf16("FOREBAY_TEST_SECRET=\xE4\r\n")));
    EXPECT_EQ(read.sources.at(0).target.client_secret.get(), "ä");
  }
  EXPECT_THAT(Message(Load(kClean, "FOREBAY_TEST_SECRET=a\nFOREBAY_TEST_SECRET=b").status()),
              HasSubstr(".env:2: this name was given another value"));
}

TEST_F(ConfigTest, FillsInFilesAndKeepsABareDollar) {
  folder_.Write("secret", "from file\r\n");
  const auto secret = [&](const char* text) {
    return Must(Load(ReplaceAll(kClean, "${FOREBAY_TEST_SECRET}", text)))
        .sources[0]
        .target.client_secret.get();
  };
  EXPECT_EQ(secret("${file:secret}"), "from file");
  EXPECT_EQ(secret("$a$${b}"), "$a${b}");
}

TEST_F(ConfigTest, PlaintextBeyondLoopbackNeedsAnOptIn) {
  const std::string plain = ReplaceAll(ReplaceAll(kClean, "https://adb", "http://adb"),
                                       "SECRET=", "SECRET=;UseDevelopmentEmulator=true") +
                            "[lakebase]\nurl = 'postgresql://u@h.example/d?sslmode=disable'\n";
  EXPECT_EQ(CountOf(Mistakes(plain), "without TLS"), 3);
  std::string allowed = plain;
  for (const std::string section : {"[databricks]", "[sources.s]", "[lakebase]"}) {
    allowed = ReplaceAll(allowed, section, fmt::format("{}\nallow_plaintext = true", section));
  }
  EXPECT_EQ(Mistakes(allowed), "");
}

TEST(ConnectionString, TakesEveryFormThatAzureGives) {
  const auto parse = [](const std::string& text, const std::string& hub) {
    return eventhubs::ParseHubAccess(text, hub, false);
  };
  const eventhubs::HubAccess iot =
      Must(parse(" " + kKey + " ; entitypath=iothub-ehub-x-1;Other=1; ", ""));
  EXPECT_EQ(iot.hub, "iothub-ehub-x-1");
  EXPECT_EQ(iot.key.get().key, "SECRET=");
  EXPECT_TRUE(parse(kKey + ";EntityPath=Hub", "hub").ok());
  EXPECT_EQ(
      Must(parse("Endpoint=sb://n;SharedAccessSignature=SharedAccessSignature sr=a&sig=b", "h"))
          .key.get()
          .signature,
      "SharedAccessSignature sr=a&sig=b");
  EXPECT_THAT(Message(parse(kKey + ";EntityPath=a", "b").status()), HasSubstr("contradicts"));
  EXPECT_THAT(Message(parse(kKey, "my hub").status()), HasSubstr("event_hub_name may have only"));
  EXPECT_THAT(Message(parse(kKey + ";SharedAccessSignature=x", "b").status()),
              HasSubstr("not both"));
  EXPECT_THAT(Message(parse("HostName=x;SharedAccessKey=k", "b").status()),
              HasSubstr("Built-in endpoints"));
}

TEST(Size, ReadsUnitsAndRefusesWhatIsAmbiguous) {
  EXPECT_EQ(ParseSize("10GiB"), std::int64_t{10} << 30);
  EXPECT_EQ(ParseSize("1.5 mb"), 1'500'000);
  for (const char* text : {"1,500MB", "1.5", "-1", "GiB", "10 GiBs"})
    EXPECT_FALSE(ParseSize(text)) << text;
}

}  // namespace
}  // namespace forebay::testing
