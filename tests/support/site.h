// The fixture of tests that run the real programs: an emulator, a config, and the relay.
#pragma once

#include <list>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "net/http_client.h"
#include "tests/support/basics.h"
#include "tests/support/postgres.h"
#include "tests/support/process.h"

namespace forebay::testing {

using Json = nlohmann::json;
using Keys = std::map<std::string, std::string>;  // TOML values, by key

inline const std::string kTable = "main.ingest.events";

// As a TOML literal string.
inline std::string Quote(const std::string& text) { return "'" + text + "'"; }
std::vector<Json> JsonLines(const std::string& text);

// At the end of every test it checks that no secret or marked content has been printed.
class Site : public ::testing::Test {
 protected:
  void SetUp() override { StartEmulator(); }
  void TearDown() override;

  // The emulator: a hub "events" with four partitions, unless `flags` say otherwise.
  void StartEmulator(const Strings& flags = {});
  Json Emulator(const std::string& route = "", const Json& body = {});
  void Sql(const std::string& sql) { Emulator("sql", sql); }
  // Adds events with distinct bodies, spread evenly unless a partition is named.
  void Produce(int count, std::optional<int> partition = {}, int size = 200);
  std::int64_t Counter(const std::string& name, const std::string& table = kTable);
  std::int64_t Delivered(const std::string& table = kTable) { return Counter("rows", table); }
  std::vector<Json> Rows(const std::string& table = kTable);
  std::vector<Json> Column(const std::string& name);
  // Every event of Produce is in the table, each partition's first copies in order.
  void ExpectAllDelivered(bool allow_duplicates = false);

  // The config: sections by name, which tests edit. It is written before each command.
  Keys& Source(const std::string& name = "telemetry") { return config_["sources." + name]; }
  void AddHubSource(const std::string& name, const std::string& hub, const std::string& table);
  // Makes the first source an HTTP one. A post that gets no answer has the status 0.
  void UseHttpSource();
  std::string EventsUrl() const { return fmt::format("http://127.0.0.1:{}/events", http_port_); }
  net::HttpResponse Post(const std::string& body, const net::Headers& headers = {}) const;
  // The quoted value of one of `settings_`, changed to go through scripts/bad_link.py with these
  // flags. What that prints goes to a file of the setting's name.
  std::string ThroughBadLink(const std::string& setting, const Strings& flags);
  Postgres& UseLakebase();
  std::string LakebaseUrl(int port) const;
  // The sum of sequence_number + 1 over Lakebase's checkpoints.
  std::int64_t Checkpointed();

  // Returns its path.
  std::string WriteConfig(const std::string& name = "forebay.toml") const;
  // Runs `forebay ARGUMENTS -c CONFIG`.
  Outcome Forebay(Strings arguments, const std::string& input = "");
  void CreateTable(const std::string& source = "telemetry");
  // Creates the first source's table the first time, unless `create_table_` is cleared.
  void StartRelay(const Strings& flags = {});
  // Sends SIGHUP, and waits for the relay's word on it.
  void ReloadRelay();
  void StopRelay() { EXPECT_EQ(relay_->Stop(), 0); }
  void KillRelay() { relay_->Stop(SIGKILL); }
  std::string RelayOutput() const { return Slurp(folder_ / "relay.log"); }
  bool Printed(const std::string& text) const { return CountOf(RelayOutput(), text) > 0; }

  std::vector<Json> Lanes();
  // Each as "PARTITION: FIRST to LAST".
  Strings Losses();
  // A member of `wal ls --json`, added up over the lanes.
  std::int64_t Total(const std::string& member);
  std::int64_t Pending() { return Total("pending_events"); }

  const Scratch folder_;
  std::map<std::string, Keys> config_;
  std::map<std::string, std::string> settings_;  // from emulator.env
  std::optional<Postgres> postgres_;
  std::optional<Process> emulator_;
  std::list<Process> links_;
  std::optional<Process> relay_;
  Strings environment_;  // of the relay and of commands
  bool create_table_ = true;
  int produced_ = 0;
  int http_port_ = 0;
  std::string printed_;  // by commands; checked for leaks

 private:
  std::optional<net::HttpClient> http_;
};

}  // namespace forebay::testing
