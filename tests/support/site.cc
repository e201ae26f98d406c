#include "tests/support/site.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace forebay::testing {

std::vector<Json> JsonLines(const std::string& text) {
  std::vector<std::string_view> lines = Split(text, '\n');
  lines.pop_back();  // empty, or still being written
  std::vector<Json> values;
  values.reserve(lines.size());
  for (const std::string_view line : lines) values.push_back(Json::parse(line));
  return values;
}

void Site::TearDown() {
  if (relay_ && relay_->running()) StopRelay();
  for (const char* marker : {"SECRET", "PRIVATE", "SharedAccessSignature sr", "Sanitizer"}) {
    EXPECT_THAT(RelayOutput() + printed_, Not(HasSubstr(marker)));
  }
  EXPECT_TRUE(emulator_->running());
  if (HasFailure()) std::cout << RelayOutput() << Slurp(folder_ / "emulator.log");
}

void Site::StartEmulator(const Strings& flags) {
  emulator_.reset();
  std::filesystem::remove(folder_ / "emulator.env");
  Strings command = {Program("forebay-emulator"), "--dir", folder_.path()};
  command.insert(command.end(), flags.begin(), flags.end());
  emulator_.emplace(Launch{command, folder_ / "emulator.log"});
  AWAIT(std::filesystem::exists(folder_ / "emulator.env"));
  const std::string text = Slurp(folder_ / "emulator.env");
  folder_.Write(".env", text);
  for (const std::string_view line : Split(Trim(text), '\n')) {
    const auto parts = Split(line, '\'');
    settings_[std::string(parts[0].substr(0, parts[0].size() - 1))] = parts[1];
  }
  const bool tls = std::ranges::count(flags, "--tls") > 0;
  http_.emplace(net::HttpOptions{{.ca_file = tls ? folder_ / "certificate.pem" : ""}});

  config_["wal"] = {{"path", "'log'"}};
  config_["databricks"] = {{"workspace_url", "'${DATABRICKS_WORKSPACE_URL}'"},
                           {"zerobus_endpoint", "'${ZEROBUS_ENDPOINT}'"},
                           {"client_id", "'${DATABRICKS_CLIENT_ID}'"},
                           {"client_secret", "'${DATABRICKS_CLIENT_SECRET}'"},
                           {"max_retry_pause_ms", "200"}};
  AddHubSource("telemetry", "events", kTable);
}

void Site::AddHubSource(const std::string& name, const std::string& hub, const std::string& table) {
  Source(name) = {
      {"type", "'eventhubs'"},        {"connection_string", "'${EVENTHUB_CONNECTION_STRING}'"},
      {"event_hub_name", Quote(hub)}, {"table", Quote(table)},
      {"poll_timeout_ms", "20"},      {"partition_refresh_ms", "500"}};
}

void Site::UseHttpSource() {
  http_port_ = FreePort();
  Source() = {{"type", "'http'"},
              {"listen", fmt::format("'127.0.0.1:{}'", http_port_)},
              {"table", Quote(kTable)}};
}

net::HttpResponse Site::Post(const std::string& body, const net::Headers& headers) const {
  return net::HttpClient()
      .Send({"POST", EventsUrl(), headers, body})
      .value_or(net::HttpResponse{0});
}

std::vector<Json> Site::Column(const std::string& name) {
  std::vector<Json> values = Rows();
  for (Json& row : values) row = Json(row[name]);
  return values;
}

Json Site::Emulator(const std::string& route, const Json& body) {
  const net::HttpResponse response =
      Must(http_->Send({body.is_null() ? "GET" : "POST",
                        settings_["DATABRICKS_WORKSPACE_URL"] + "/emulator/" + route,
                        {},
                        body.is_string() ? body.get<std::string>() : body.dump()}));
  EXPECT_EQ(response.status, 200) << response.body;
  return Json::parse(response.body);
}

void Site::Produce(int count, std::optional<int> partition, int size) {
  Json request = {{"generate", count}, {"first", produced_}, {"size", size}};
  if (partition) request["partition"] = *partition;
  Emulator("hubs/events", request);
  produced_ += count;
}

std::int64_t Site::Counter(const std::string& name, const std::string& table) {
  const Json value = Emulator()["tables"][table][name];
  return value.is_null() ? 0 : value.get<std::int64_t>();
}

std::vector<Json> Site::Rows(const std::string& table) {
  return JsonLines(Slurp(folder_ / (table + ".jsonl")));
}

void Site::ExpectAllDelivered(bool allow_duplicates) {
  AWAIT(Counter("distinct_positions") >= produced_) << "of " << produced_ << ", " << Emulator();
  std::set<std::string> ids;
  std::map<std::string, std::int64_t> last;
  const std::vector<Json> rows = Rows();
  for (const Json& row : rows) {
    const std::string body = row.at("body");
    if (!ids.emplace(Split(body, '"').at(3)).second) continue;
    const auto [previous, first] = last.try_emplace(row["partition_id"], -1);
    ASSERT_GT(row["sequence_number"].get<std::int64_t>(), previous->second) << "out of order";
    previous->second = row["sequence_number"];
  }
  EXPECT_EQ(ids.size(), produced_);
  for (int i = 0; i < produced_; ++i) ASSERT_TRUE(ids.contains("e" + std::to_string(i))) << i;
  EXPECT_TRUE(allow_duplicates || std::ssize(rows) == produced_) << rows.size() << " rows";
}

std::string Site::ThroughBadLink(const std::string& setting, const Strings& flags) {
  const std::string text = settings_[setting];
  const std::string far = text.substr(text.find("127.0.0.1:") + 10, 5);
  const std::string near = std::to_string(FreePort());
  Strings command = {"python3", InProject("scripts/bad_link.py"), near, far};
  command.insert(command.end(), flags.begin(), flags.end());
  links_.emplace_back(Launch{command, folder_ / setting});
  EXPECT_TRUE(Eventually([&] { return Slurp(folder_ / setting).starts_with("ready"); }));
  return Quote(ReplaceAll(text, ":" + far, ":" + near));
}

std::string Site::LakebaseUrl(int port) const {
  return Quote(fmt::format(
      "postgresql://relay:emulator-SECRET-lakebase@127.0.0.1:{}/databricks_postgres", port));
}

Postgres& Site::UseLakebase() {
  postgres_.emplace();
  config_["lakebase"] = {{"url", LakebaseUrl(postgres_->port())},
                         {"checkpoint_interval_ms", "50"},
                         {"lease_seconds", "4"}};
  return *postgres_;
}

std::int64_t Site::Checkpointed() {
  return ParseNumber(postgres_->Query("SELECT sum(sequence_number + 1) FROM forebay.checkpoints"))
      .value_or(-1);
}

std::string Site::WriteConfig(const std::string& name) const {
  std::string text;
  for (const auto& [section, keys] : config_) {
    text += "[" + section + "]\n";
    for (const auto& [key, value] : keys) text += fmt::format("{} = {}\n", key, value);
  }
  // A relay that is starting may be reading the old one.
  std::filesystem::rename(folder_.Write("draft.toml", text), folder_ / name);
  return folder_ / name;
}

Outcome Site::Forebay(Strings arguments, const std::string& input) {
  arguments.insert(arguments.begin(), Program("forebay"));
  arguments.insert(arguments.end(), {"-c", WriteConfig()});
  Outcome outcome = RunToEnd(arguments, input, environment_);
  printed_ += outcome.output + outcome.errors;
  return outcome;
}

void Site::CreateTable(const std::string& source) {
  const Outcome outcome = Forebay({"sql", source});
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  Sql(outcome.output);
}

void Site::StartRelay(const Strings& flags) {
  if (std::exchange(create_table_, false)) CreateTable();
  const int starts = CountOf(RelayOutput(), "the log is in");
  Strings command = {Program("forebay"), "run", "-c", WriteConfig()};
  command.insert(command.end(), flags.begin(), flags.end());
  relay_.emplace(
      Launch{.command = command, .output = folder_ / "relay.log", .environment = environment_});
  AWAIT(CountOf(RelayOutput(), "the log is in") > starts || !relay_->running());
  ASSERT_TRUE(relay_->running());
}

void Site::ReloadRelay() {
  WriteConfig();
  const int reloads = CountOf(RelayOutput(), "reloaded: ");
  relay_->Signal(SIGHUP);
  AWAIT(CountOf(RelayOutput(), "reloaded: ") > reloads);
}

std::vector<Json> Site::Lanes() {
  const Outcome outcome = Forebay({"wal", "ls", "--json"});
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  std::vector<Json> lanes = JsonLines(outcome.output);
  std::erase_if(lanes, [](const Json& line) { return line["type"] != "lane"; });
  return lanes;
}

Strings Site::Losses() {
  Strings losses;
  for (const Json& line : JsonLines(Forebay({"wal", "ls", "--json"}).output)) {
    if (line["type"] != "loss") continue;
    losses.push_back(fmt::format("{}: {} to {}", line.value("partition", ""), line["first"].dump(),
                                 line["last"].dump()));
  }
  return losses;
}

std::int64_t Site::Total(const std::string& member) {
  std::int64_t total = 0;
  for (const Json& lane : Lanes()) total += lane.at(member).get<std::int64_t>();
  return total;
}

}  // namespace forebay::testing
