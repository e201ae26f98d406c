// Holds the manual's tables of keys to the code that reads them.

#include "app/registry.h"
#include "base/text.h"
#include "config/config.h"
#include "tests/support/basics.h"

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
)";

// By key, what the Default column says in each table that has it.
std::map<std::string, std::set<std::string>> Documented() {
  std::map<std::string, std::set<std::string>> keys;
  const std::string text = Slurp(InProject("docs/configuration.md"));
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
  auto read = Must(config::Load(folder.Write("f.toml", kConfig), app::SourceKinds())).defaults;
  for (const char* section : {"wal", "admin", "gateway", "network", "databricks", "targets",
                              "lakebase", "sources", "routes", "a", "b", "c", "d", "r"}) {
    read.erase(section);
  }
  auto documented = Documented();
  for (const auto& [key, usual] : documented) EXPECT_TRUE(read.contains(key)) << key;
  for (const auto& [key, defaults] : read) {
    EXPECT_TRUE(documented.contains(key)) << key;
    EXPECT_THAT(documented[key], ::testing::IsSupersetOf(defaults)) << key;
  }
}

TEST(ConfigReference, ALengthOfTimeIsReadAsPeopleWriteIt) {
  for (const char* text : {"36h", "1d12h", " 1.5 Days ", "1 day 12 hours", "2160min"}) {
    EXPECT_EQ(ParseSpan(text), 36 * 3600 * kMicrosPerSecond) << text;
  }
  for (const char* text : {"", "36", "1,5d", "-1h", "1mo", "5ms", "h", "1..2s", "9999999d"}) {
    EXPECT_EQ(ParseSpan(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace forebay::testing
