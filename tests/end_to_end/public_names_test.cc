// Programs that follow a release's docs must keep working, so no name that those show may go.
#include <cstdlib>
#include <fstream>
#include <regex>
#include <set>

#include "base/text.h"
#include "tests/support/manual_pages.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

// Collects the names by using the program. Each is a line such as "flag forebay run --json".
class PublicNames : public Site {
 protected:
  void AddMatches(const std::string& prefix, const std::string& text, const char* pattern) {
    const std::regex expression(pattern);
    for (std::sregex_iterator at(text.begin(), text.end(), expression), end; at != end; ++at) {
      names_.insert(prefix + (*at)[1].str());
    }
  }

  void AddCommands(const Strings& words) {
    Strings command = words;
    command.front() = Program("forebay");
    command.emplace_back("--help");
    std::string help = RunToEnd(command).output;
    help.resize(std::min(help.size(), help.find("Examples:")));
    names_.insert("command " + Join(words, " "));
    bool in_subcommands = false;
    for (const std::string_view line : Split(help, '\n')) {
      in_subcommands = line == "Subcommands:" || (in_subcommands && !line.empty());
      if (line.size() < 3 || !line.starts_with("  ") || line[2] == ' ') continue;
      const std::string first(Split(line.substr(2), ' ').front());
      if (in_subcommands) {
        Strings longer = words;
        longer.push_back(first);
        AddCommands(longer);
      } else {
        AddMatches("flag " + Join(words, " ") + " ", first, "(?:^|,)(--?[a-z-]+)");
      }
    }
  }

  void AddMembers(const std::string& path, const Json& value) {
    if (!value.is_structured()) return;
    for (const auto& [name, member] : value.items()) {
      const std::string inner = value.is_array() ? path + "[]" : fmt::format("{}.{}", path, name);
      if (value.is_object()) names_.insert(inner);
      AddMembers(inner, member);
    }
  }

  void AddOutput(const std::string& label, Strings arguments, const std::string& input = "") {
    arguments.emplace_back("--json");
    for (const Json& line : JsonLines(Forebay(arguments, input).output))
      AddMembers("json " + label + " ", line);
  }

  void AddRoutes() {
    for (const char* route : {"/", "/healthz", "/readyz", "/status", "/history", "/metrics"}) {
      const auto response = Must(net::HttpClient().Send({"GET", "http://" + admin_ + route}));
      if (response.status == 200) names_.insert(std::string("route GET ") + route);
      AddMembers(fmt::format("json {} ", route), Json::parse(response.body, nullptr, false));
      if (route != std::string("/metrics")) continue;
      const std::string shapes = std::regex_replace(response.body, std::regex("=\"[^\"]*\""), "");
      AddMatches("metric ", shapes, R"(\n(forebay_\S+))");
    }
  }

  // The manual's tables are held to the code that reads the config by ConfigReference.*.
  void AddConfigKeys() {
    const std::string manual = WholeManual();
    bool in_table = false;
    for (const std::string_view line : Split(manual, '\n')) {
      in_table = line.starts_with("| Key | Default |") || (in_table && line.starts_with('|'));
      if (in_table) AddMatches("key ", std::string(Split(line, '|')[1]), "`([a-z_]+)`");
    }
  }

  void StartWithEveryKindOfSource() {
    UseLakebase();
    UseHttpSource();
    config_["admin"]["listen"] = Quote(admin_);
    config_["wal"]["keep_delivered"] = "'1h'";
    AddHubSource("hub", "events", "main.ingest.hub");
    Source("jobs") = {{"type", "'queue'"},
                      {"queue_name", "'jobs'"},
                      {"connection_string", "'${QUEUE_CONNECTION_STRING}'"},
                      {"table", "'main.ingest.jobs'"}};
    for (const char* source : {"telemetry", "hub", "jobs"}) {
      const std::string kind = ReplaceAll(Source(source)["type"], "'", "");
      AddMatches("column " + kind + " ", Forebay({"sql", source}).output, R"(\n  (\S+ [A-Z]+))");
    }
    Source()["schema"] = "{ n = 'int' }";
    for (const char* source : {"hub", "jobs"}) CreateTable(source);
    StartRelay();
  }

  void AddLogCommands() {
    const std::string file = folder_ / "export";
    AddOutput("wal cat", {"wal", "cat"});
    AddOutput("wal tail", {"wal", "tail"});
    AddOutput("wal replay", {"wal", "replay", "telemetry", "--yes"});
    AddOutput("wal export", {"wal", "export", file});
    AddOutput("wal drop", {"wal", "drop", "--exported", file, "--yes"});
    AddOutput("wal import", {"wal", "import", file});
    AddOutput("wal ls", {"wal", "ls"});
    AddOutput("partition reset", {"partition", "reset", "hub", "0", "--to", "latest", "--yes"});
    AddOutput("deadletter ls", {"deadletter", "ls"});
    AddOutput("deadletter show", {"deadletter", "show", "--all"});
    const std::string id = JsonLines(Forebay({"deadletter", "ls", "--json"}).output).at(0)["id"];
    AddOutput("deadletter retry", {"deadletter", "retry", id});
    AddOutput("deadletter drop", {"deadletter", "drop", "--all", "--yes"});
    StopRelay();
    AddOutput("wal salvage", {"wal", "salvage"});
  }

  // The manual page shows every command and flag, and other tests hold the docs to the keys,
  // columns and metrics. A member of JSON or a column in Lakebase is public only if the docs name
  // it.
  Strings Documented() const {
    const std::string docs = Slurp(InProject("README.md")) + WholeManual();
    Strings documented;
    for (const std::string& name : names_) {
      const std::string last = name.substr(name.find_last_of(". ") + 1);
      if ((!name.starts_with("json ") && !name.starts_with("lakebase ")) ||
          CountOf(docs, fmt::format("`{}`", last)) + CountOf(docs, fmt::format("\"{}\"", last)) > 0)
        documented.push_back(name);
    }
    return documented;
  }

  const std::string admin_ = fmt::format("127.0.0.1:{}", FreePort());
  std::set<std::string> names_;
};

// WRITE_PUBLIC_NAMES=FILE writes today's list, to be kept with a release.
TEST_F(PublicNames, NoneOfAReleaseHasGone) {
  AddCommands({"forebay"});
  AddConfigKeys();
  StartWithEveryKindOfSource();
  AddMembers("json POST /events ", Json::parse(Post("bad").body));
  AddMembers("json POST /events ", Json::parse(Post("").body));
  AddOutput("send", {"send", "telemetry"}, "bad\n{\"n\":1}\n");
  Produce(4);
  AWAIT(Delivered() == 1 && Delivered("main.ingest.hub") == 4 && Pending() == 0);
  AddOutput("check", {"check"});
  AddOutput("check --offline", {"check", "--offline"});
  AddMatches("lakebase ",
             postgres_->Query("SELECT table_name || '.' || column_name FROM "
                              "information_schema.columns WHERE table_schema = 'forebay'"),
             R"((\S+))");
  Emulator("zerobus", {{"outage", true}});
  Post("{}");
  AWAIT((AddRoutes(), names_.contains("json /status .troubles[].advice") &&
                          names_.contains("metric forebay_hub_lag_events{source,partition}")));
  AddOutput("status", {"status"});
  AddLogCommands();

  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
  if (const char* file = std::getenv("WRITE_PUBLIC_NAMES")) {
    std::ofstream(file) << Join(Documented(), "\n") << "\n";
  }
  const std::string released = Slurp(InProject("tests/fixtures/release-0.2.0/public-names.txt"));
  EXPECT_GT(CountOf(released, "\n"), 500);
  for (const std::string_view name : Split(Trim(released), '\n')) {
    EXPECT_TRUE(names_.contains(std::string(name))) << name << " has gone";
  }
}

}  // namespace
}  // namespace forebay::testing
