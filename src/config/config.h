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
#include "base/status.h"
#include "config/row_shape.h"
#include "net/route.h"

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
  Secret client_id;
  Secret client_secret;
  net::Route route;
  Batching batching;
  std::int64_t max_bandwidth = 0;  // bytes a second, for all its sources together; 0 for no limit
  std::string section;             // "databricks" or "targets.NAME", in lower case
};

struct Lakebase {
  Rotating<std::map<std::string, std::string>> parameters;  // libpq's connection keywords
  std::string schema = "forebay";
  // At most one of these; either makes the relay mint OAuth passwords in `workspace`.
  std::string endpoint;
  std::string instance_name;
  Target workspace;
  Duration checkpoint_interval = 1s;
  Duration timeout = 15s;
  Duration lease = 30s;

  bool mints() const { return !endpoint.empty() || !instance_name.empty(); }
};

// A way to get tokens from Microsoft Entra ID.
struct Entra {
  enum class Way { kClientSecret, kWorkloadIdentity, kManagedIdentity };

  Way way = Way::kClientSecret;
  std::string url;  // of the endpoint that gives them
  Secret client_id;
  Secret client_secret;
  std::string token_file;       // of a workload identity
  std::string identity_header;  // of a managed identity in App Service
};

struct HubKey {
  std::string name;
  std::string key;
  std::string signature;  // in place of those two
};

// What an Event Hubs connection string says.
struct HubAccess {
  std::string host;
  int port = 0;  // 0 for the transport's usual one
  bool tls = true;
  std::string hub;
  Rotating<HubKey> key;
};

enum class StartMode { kEarliest, kLatest };
enum class OnGap { kStop, kContinue };
enum class Transport { kAmqp, kWebSocket };

struct EventHubs {
  HubAccess access;
  std::optional<Entra> entra;  // in place of the access's key
  Transport transport = Transport::kAmqp;
  net::Route route;
  bool allow_plaintext = false;
  std::string consumer_group = "$Default";
  StartMode start_mode = StartMode::kEarliest;
  OnGap on_gap = OnGap::kStop;
  bool compacted = false;
  bool exclusive = false;
  bool assigned_by_hand = false;                    // so that no lease is taken
  std::optional<std::set<std::string>> partitions;  // nothing for all
  std::int64_t max_batch_size = 100;
  Duration poll_timeout = 1s;
  std::int64_t prefetch_count = 300;
  Duration partition_refresh = 30s;
  Duration token_lifetime = 1h;
  Duration operation_timeout = 60s;

  // What a position belongs to, besides its partition.
  std::vector<std::string> scope() const { return {access.host, access.hub, consumer_group}; }
};

struct QueueKey {
  std::string key;        // decoded
  std::string sas_query;  // in place of the key; no leading question mark
};

struct QueueAccess {
  std::string endpoint;  // of the account, with no trailing slash
  std::string account;
  Rotating<QueueKey> key;
};

enum class DeleteAfter { kWal, kAck };

struct Queue {
  std::string name;
  QueueAccess access;
  std::optional<Entra> entra;  // in place of the access's key
  net::Route route;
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
  bool operator==(const Listen&) const = default;
};

struct Http {
  Listen listen;
  Rotating<std::vector<std::string>> tokens;  // empty: none is asked for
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
  std::int64_t streams = 1;
};

std::vector<std::string> NamesOf(const std::vector<Source>& sources);

struct Config {
  Wal wal;
  std::optional<Lakebase> lakebase;
  net::Route route;  // what its sections start from
  std::optional<Listen> admin;
  std::vector<Source> sources;
  // Every key that its sections take, with the defaults that the key has, as text.
  std::map<std::string, std::set<std::string>> defaults;
  // A digest of each value in the file, by its path in lower case.
  std::map<std::string, std::uint64_t> written;
};

bool TakesLeases(const Config& config, const Source& source);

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
