// A checked configuration. docs/configuration.md describes each key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "config/row_shape.h"
#include "storage/status.h"

namespace forebay::config {

// The most record bytes that Zerobus takes in one request.
constexpr std::int64_t kMaxRequestBytes = 10'420'224;

enum class WhenFull { kPause, kDropOldest };

struct Wal {
  std::filesystem::path path;
  std::int64_t max_size = std::int64_t{10} << 30;
  WhenFull when_full = WhenFull::kPause;
  Duration keep_delivered{};
};

struct Batching {
  std::int64_t max_batch_rows = 1000;
  std::int64_t max_batch_bytes = 512 << 10;
  std::int64_t max_in_flight_bytes = 64 << 20;
  Duration ack_timeout = 60s;
  Duration max_retry_pause = 30s;
};

// A Databricks workspace.
struct Target {
  std::string workspace_url;  // with no trailing slash
  std::string zerobus_host;
  int zerobus_port = 443;
  bool zerobus_tls = true;
  std::string client_id;
  std::string client_secret;
  std::string ca_file;
  Batching batching;
};

struct Lakebase {
  std::map<std::string, std::string> parameters;  // libpq's connection keywords
  std::string schema = "forebay";
  // At most one of these; either makes the relay mint OAuth passwords in `workspace`.
  std::string endpoint;
  std::string instance_name;
  Target workspace;
  Duration checkpoint_interval = 1s;
  Duration timeout = 15s;
};

// What an Event Hubs connection string says.
struct HubAccess {
  std::string host;
  int port = 5671;
  bool tls = true;
  std::string hub;
  std::string key_name;
  std::string key;
  std::string signature;  // in place of key_name and key
};

enum class StartMode { kEarliest, kLatest };
enum class OnGap { kStop, kContinue };

struct EventHubs {
  HubAccess access;
  std::string ca_file;
  bool allow_plaintext = false;
  std::string consumer_group = "$Default";
  StartMode start_mode = StartMode::kEarliest;
  OnGap on_gap = OnGap::kStop;
  bool compacted = false;
  bool exclusive = false;
  std::int64_t max_batch_size = 100;
  Duration poll_timeout = 1s;
  std::int64_t prefetch_count = 300;
  Duration partition_refresh = 30s;
  Duration token_lifetime = 1h;
  Duration operation_timeout = 60s;

  // What a position belongs to, besides its partition.
  std::vector<std::string> scope() const { return {access.host, access.hub, consumer_group}; }
};

struct QueueAccess {
  std::string endpoint;  // of the account, with no trailing slash
  std::string account;
  std::string key;        // decoded
  std::string sas_query;  // in place of the key; no leading question mark
};

enum class DeleteAfter { kWal, kAck };

struct Queue {
  std::string name;
  QueueAccess access;
  std::string ca_file;
  bool allow_plaintext = false;
  DeleteAfter delete_after = DeleteAfter::kWal;
  std::int64_t batch_size = 32;
  Duration visibility_timeout = 300s;
  Duration poll_interval = 1s;
  std::int64_t max_in_flight = 1000;
  Duration operation_timeout = 60s;
};

struct Listen {
  std::string host;
  int port = 0;
};

struct Http {
  Listen listen;
  std::vector<std::string> tokens;  // empty: none is asked for
  std::string certificate_file;
  std::string key_file;
  std::int64_t max_request_bytes = 8 << 20;
};

enum class OnBadEvent { kDeadLetter, kStop };

struct BadEvents {
  OnBadEvent action = OnBadEvent::kDeadLetter;
  std::int64_t max_in_a_row = 1000;
};

struct Source {
  std::string name;
  std::variant<EventHubs, Queue, Http> input;
  std::string table;
  Target target;
  RowShape rows;
  BadEvents bad_events;
};

struct Config {
  Wal wal;
  std::optional<Lakebase> lakebase;
  std::optional<Listen> admin;
  std::vector<Source> sources;
  // Every key that its sections take, with the defaults that the key has, as text.
  std::map<std::string, std::set<std::string>> defaults;
};

// Reads and checks `file` and the .env beside it, without connecting to anything. On
// InvalidArgument the message has a line for each mistake, and never quotes a value.
Result<Config> Load(const std::filesystem::path& file);

// What a command that only looks at the log needs, so that it can run with no secret at hand.
struct Outline {
  Wal wal;
  std::vector<Source> sources;  // with only their names, tables and `rows.kind`

  // In any letter case. Null if there is none.
  const Source* Find(std::string_view name) const;
};
// With `shapes`, it reads all of each source's `rows`.
Result<Outline> LoadOutline(const std::filesystem::path& file, bool shapes = false);

}  // namespace forebay::config
