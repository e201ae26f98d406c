// Holds the manual to the code that reads a config, and its links to their targets.

#include "app/registry.h"
#include "base/text.h"
#include "config/config.h"
#include "tests/support/config_text.h"
#include "tests/support/manual_pages.h"

namespace forebay::testing {
namespace {

// It has every kind of section, so that every key is asked for.
constexpr const char* kConfig = R"(
wal = { path = "log" }
network = {}
admin = { listen = "127.0.0.1:1" }
databricks = { workspace_url = "w", zerobus_endpoint = "z", client_id = "i", client_secret = "s" }
lakebase = { url = "postgresql://h/d", endpoint = "projects/p/branches/b/endpoints/e" }
[sources.a]
type = "eventhubs"
table = "c.s.t"
connection_string = "Endpoint=sb://n/;SharedAccessSignature=s;EntityPath=h"
[sources.b]
type = "queue"
table = "c.s.t"
queue_name = "jobs"
connection_string = "UseDevelopmentStorage=true"
[sources.c]
type = "http"
table = "c.s.t"
listen = "127.0.0.1:2"
routes.r = { table = "c.s.r" }
[gateway]
heartbeat_table = "c.s.h"
[sources.d]
type = "mqtt"
table = "c.s.t"
broker = "mqtt://b"
topics = ["#"]
[sources.l]
type = "mqtt"
table = "c.s.t"
listen = "127.0.0.1:3"
topics = ["#"]
users.u = { password = "p", publish = "#" }
[sources.m]
type = "modbus"
table = "c.s.t"
endpoint = "tcp://plc"
tags.t = { coil = 0 }
on_change = {}
routes.r = { table = "c.s.r", window = { every = "1m" } }
[sources.o]
type = "opcua"
table = "c.s.t"
endpoint = "opc.tcp://plc"
tags.t = "i=1"
[sources.f]
type = "files"
table = "c.s.t"
paths = ["*.csv"]
)";

// By key, what the Default column says in each table that has it.
std::map<std::string, std::set<std::string>> Documented(const std::string& text) {
  std::map<std::string, std::set<std::string>> keys;
  bool in_table = false;
  for (const std::string_view line : Split(text, '\n')) {
    in_table = line.starts_with("| Key | Default |") || (in_table && line.starts_with('|'));
    if (!in_table || !line.starts_with("| `")) continue;
    const auto cells = Split(line, '|');
    const auto names = Split(cells[1], '`');
    const std::string usual = ReplaceAll(ReplaceAll(Trim(cells[2]), "`", ""), "\"", "");
    const auto size = ParseSize(usual);
    for (std::size_t i = 1; i < names.size(); i += 2) {
      keys[std::string(names[i])].insert(size ? std::to_string(*size) : usual);
    }
  }
  return keys;
}

TEST(ConfigReference, HasEveryKeyWithItsDefaultAndNoOther) {
  const Scratch folder;
  auto read = Must(LoadConfig(folder.Write("f.toml", kConfig))).defaults;
  for (const char* section :
       {"wal", "admin", "gateway", "network", "databricks", "targets", "lakebase", "sources",
        "routes", "a", "b", "c", "d", "f", "l", "m", "o", "r", "u"}) {
    read.erase(section);
  }
  auto documented = Documented(WholeManual());
  for (const auto& [key, usual] : documented) EXPECT_TRUE(read.contains(key)) << key;
  for (const auto& [key, defaults] : read) {
    EXPECT_TRUE(documented.contains(key)) << key;
    EXPECT_THAT(documented[key], ::testing::IsSupersetOf(defaults)) << key;
  }
}

// Each piece of `text` that lies between `open` and the next `close`.
std::vector<std::string> Enclosed(const std::string& text, const std::string& open,
                                  const std::string& close) {
  std::vector<std::string> pieces;
  for (auto at = text.find(open); at != std::string::npos; at = text.find(open, at)) {
    at += open.size();
    pieces.push_back(text.substr(at, text.find(close, at) - at));
  }
  return pieces;
}

// With the secrets and files that the manual's examples name.
Result<config::Config> LoadExample(const std::string& text) {
  const Scratch folder;
  folder.Write(".env", R"(DATABRICKS_CLIENT_ID=i
DATABRICKS_CLIENT_SECRET=s
EVENTHUB_CONNECTION_STRING=Endpoint=sb://n/;SharedAccessKeyName=n;SharedAccessKey=k
QUEUE_CONNECTION_STRING=UseDevelopmentStorage=true
FOREBAY_HTTP_TOKEN=t
MQTT_PASSWORD=p
PRESS7_PASSWORD=p
PANEL_PASSWORD=p)");
  for (const char* file : {"forebay-certificate.pem", "forebay-key.pem"}) folder.Write(file, "PEM");
  return LoadConfig(folder.Write("forebay.toml", text));
}

TEST(ConfigReference, EachSourcesPageHasTheSameHeadingsAWorkingConfigAndItsOwnKeys) {
  const auto pages = ManualPages("docs/sources");
  EXPECT_EQ(pages.size(), app::SourceKinds().size());
  for (const auto& [path, text] : pages) {
    SCOPED_TRACE(path);
    EXPECT_THAT(Enclosed(text, "\n## ", "\n"), ElementsAre("A config that works", "Keys", "Rows",
                                                           "What it promises", "What goes wrong"));
    const auto read = Must(LoadExample(Enclosed(text, "```toml\n", "```").at(0))).defaults;
    EXPECT_THAT(Documented(text), Not(IsEmpty()));
    for (const auto& [key, usual] : Documented(text)) EXPECT_TRUE(read.contains(key)) << key;
  }
}

TEST(ConfigReference, ItsOwnExampleAndTheBrokersLoad) {
  for (const char* page : {"docs/configuration.md", "docs/mqtt-broker.md"})
    ASSERT_OK(LoadExample(Enclosed(Slurp(InProject(page)), "```toml\n", "```").at(0)).status());
}

// As GitHub makes them from the headings.
std::set<std::string> AnchorsOf(const std::string& text) {
  std::set<std::string> anchors;
  for (const std::string& heading : Enclosed(text, "\n#", "\n")) {
    std::string anchor = ReplaceAll(Lower(heading.substr(heading.find(' ') + 1)), " ", "-");
    std::erase_if(anchor, [](char c) { return !IsWord({&c, 1}, "-_"); });
    anchors.insert(anchor);
  }
  return anchors;
}

TEST(ManualLinks, EachLeadsToAFileAndAHeading) {
  auto pages = ManualPages();
  for (const char* name : {"README.md", "CHANGELOG.md"})
    pages[InProject(name)] = Slurp(InProject(name));
  for (const auto& [path, text] : pages) {
    for (const std::string& link : Enclosed(text, "](", ")")) {
      if (link.starts_with("http")) continue;
      const auto parts = Split(link, '#');
      const auto target = parts[0].empty() ? path : path.parent_path() / parts[0];
      EXPECT_TRUE(std::filesystem::exists(target) &&
                  (parts.size() == 1 || AnchorsOf(Slurp(target)).contains(std::string(parts[1]))))
          << path << " links to " << link;
    }
  }
}

TEST(ConfigReference, ALengthOfTimeIsReadAsPeopleWriteIt) {
  for (const char* text :
       {"36h", "1d12h", " 1.5 Days ", "1 day 12 hours", "2160min", "2160MIN", "35H60M"}) {
    EXPECT_EQ(ParseSpan(text), 36 * 3600 * kMicrosPerSecond) << text;
  }
  for (const char* text :
       {"", "36", "1,5d", "-1h", "1mo", "5ms", "h", "1..2s", "9999999d", "3M", "3 M", "1M15d"}) {
    EXPECT_EQ(ParseSpan(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace forebay::testing
