// The fixture of tests that manage relays from afar.
#pragma once

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {

inline const std::string kBeats = "main.ops.gateways";
inline const std::string kResults = "main.ops.gateways_results";
inline const std::string kLetters = "main.ops.dead_letters";

class RemoteSite : public Site {
 protected:
  // The relay has no source of its own. Its pushes take their port from PORT.
  void SetUp() override {
    Site::SetUp();
    http_port_ = FreePort();
    config_.erase("sources.telemetry");
    environment_ = {"PORT=" + std::to_string(http_port_)};
    const Outcome made = Fleet({"keygen", folder_ / "fleet.key"});
    config_["gateway"] = {{"name", "'hall 7'"},
                          {"groups", "['pumps']"},
                          {"heartbeat_table", Quote(kBeats)},
                          {"heartbeat_seconds", "1"},
                          {"dead_letter_table", Quote(kLetters)},
                          {"control_folder", "'/Volumes/main/control/forebay'"},
                          {"control_keys", Quote(std::string(Trim(made.output)))},
                          {"control_poll_seconds", "1"}};
    folder_.Write("operator.toml", fmt::format(R"([databricks]
workspace_url = "${{DATABRICKS_WORKSPACE_URL}}"
client_id = "${{DATABRICKS_CLIENT_ID}}"
[gateway]
heartbeat_table = "{}"
dead_letter_table = "{}"
control_folder = "/Volumes/main/control/forebay"
)",
                                               kBeats, kLetters));
    create_table_ = false;
  }

  // Runs `forebay ARGUMENTS` with the operator's config and token.
  Outcome AsOperator(Strings arguments) const {
    arguments.insert(std::ranges::find(arguments, "--"), {"-c", folder_ / "operator.toml"});
    arguments.insert(arguments.begin(), Program("forebay"));
    Outcome outcome =
        RunToEnd(arguments, "",
                 {"DATABRICKS_TOKEN=" + settings_.at("DATABRICKS_TOKEN"),
                  "DATABRICKS_WAREHOUSE_ID=" + settings_.at("DATABRICKS_WAREHOUSE_ID")});
    EXPECT_THAT(outcome.output + outcome.errors, Not(HasSubstr("SECRET")));
    return outcome;
  }
  Outcome Fleet(Strings arguments) const {
    arguments.insert(arguments.begin(), "fleet");
    return AsOperator(arguments);
  }
  // Returns the order's id.
  std::int64_t Order(Strings arguments) const {
    arguments.insert(arguments.begin() + 1, {"--json", "--key", folder_ / "fleet.key"});
    const Outcome outcome = Fleet(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return Json::parse(outcome.output).at("id");
  }
  std::int64_t Push(const std::string& text, const std::string& audience = "--all") const {
    return Order({"push", folder_.Write("sources.toml", text), audience});
  }
  std::int64_t Leave(const std::string& command, const std::string& audience = "--all") const {
    Strings arguments = {"run", audience, "--yes", "--"};
    for (const std::string_view word : Split(command, ' ')) arguments.emplace_back(word);
    return Order(arguments);
  }
  void CreateTablesFor(const std::string& text) const {
    const Outcome applied =
        AsOperator({"sql", "--apply", "--yes", "--sources", folder_.Write("sources.toml", text)});
    ASSERT_EQ(applied.status, 0) << applied.output << applied.errors;
  }

  // `path` is where it finds the column n.
  static std::string Mapping(const std::string& path, const std::string& more = "") {
    return fmt::format(R"([sources.plant]
type = "http"
listen = "127.0.0.1:${{PORT}}"
table = "{}"
schema = {{ n = "int not null" }}
fields = {{ n = "{}" }}
columns = {{ identity = true, gateway_name = true }}
{}
)",
                       kTable, path, more);
  }

  // By gateway, the last row that has this value in `column`, or with no `column` the last of all.
  std::map<std::string, Json> LastRows(const std::string& table, const std::string& column = "",
                                       const Json& value = {}) {
    std::map<std::string, Json> last;
    for (Json& row : Rows(table)) {
      Json& kept = last[row["gateway_name"]];
      if ((column.empty() || row[column] == value) && row["reported_at"] >= kept["reported_at"])
        kept = row;
    }
    return last;
  }
  Json LastBeat() { return LastRows(kBeats)["hall 7"]; }
  Json ResultOf(std::int64_t id) { return LastRows(kResults, "order_id", id)["hall 7"]; }
};

}  // namespace forebay::testing
