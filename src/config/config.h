// A checked configuration. docs/configuration.md describes each key.
#pragma once

#include <any>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"
#include "config/row_shape.h"
#include "config/texts.h"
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
  Duration min_sync_interval{};
};

struct Batching {
  std::int64_t max_batch_rows = 1000;
  std::int64_t max_batch_bytes = 512 << 10;
  std::int64_t max_in_flight_bytes = 64 << 20;
  Duration ack_timeout = 60s;
  Duration max_retry_pause = 30s;
  Duration max_batch_delay{};
};

// A way to get tokens from Microsoft Entra ID.
struct Entra {
  enum class Way { kClientSecret, kWorkloadIdentity, kManagedIdentity, kClientCertificate };

  Way way = Way::kClientSecret;
  std::string url;  // of the endpoint that gives them
  Secret client_id;
  Secret client_secret;
  std::string token_file;         // of a workload identity
  std::string identity_header;    // of a managed identity in App Service
  std::string arc_tokens_folder;  // of a managed identity on a server under Azure Arc
  std::string certificate_file;   // with its private key
};

// What a target's streams may send and receive in each calendar day or month, in UTC.
struct DataBudget {
  enum class Period { kDay, kMonth };

  std::int64_t bytes = 0;  // 0 for no limit
  Period period = Period::kMonth;
};

// A Databricks workspace.
struct Target {
  std::string workspace_url;  // with no trailing slash
  std::string zerobus_host;
  int zerobus_port = 443;
  bool zerobus_tls = true;
  Secret client_id;  // of its service principal
  Secret client_secret;
  std::optional<Entra>
      entra;  // in place of the secret: its tokens are exchanged for the workspace's
  std::string token_audience;
  net::Route route;
  Batching batching;
  std::int64_t max_bandwidth = 0;  // bytes a second, for all its sources together; 0 for no limit
  DataBudget data_budget;
  std::string section;  // "databricks" or "targets.NAME", in lower case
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

struct Listen {
  std::string host;
  int port = 0;
  bool operator==(const Listen&) const = default;
};

// This box, as the fleet's tables know it.
struct Gateway {
  std::string name;
  std::string heartbeat_table;  // empty for no heartbeats
  Target target;                // of its tables and its control folder
  Duration heartbeat_interval = 60s;
  std::string dead_letter_table;    // empty for none
  std::vector<std::string> groups;  // in lower case; a push to an earlier one wins
  std::string control_folder;       // in a volume; empty if it takes no pushes and no commands
  std::vector<std::string> control_keys;  // the raw bytes of each public key
  Duration control_poll_interval = 300s;

  bool has_target() const { return !heartbeat_table.empty() || !dead_letter_table.empty(); }
  bool is_controlled() const { return !control_folder.empty(); }
  // Where it reports the outcome of each command and each push.
  std::string results_table() const { return heartbeat_table + "_results"; }
};

// The text form of a public key is this, and then the key's 32 bytes in Base64.
constexpr std::string_view kControlKeyPrefix = "ed25519:";
// In lower case.
Result<std::string> ParseGroupName(std::string_view text);

// A source or route of this priority is delivered even when the data budget is spent.
constexpr std::int64_t kUrgentPriority = 9;

enum class DrainOrder { kOldestFirst, kFreshFirst };

enum class OnBadEvent { kDeadLetter, kStop };

struct BadEvents {
  OnBadEvent action = OnBadEvent::kDeadLetter;
  std::int64_t max_in_a_row = std::numeric_limits<std::int64_t>::max();
};

class Section;
struct Source;

// What reading the config needs of one kind of source. The kind's own folder supplies it.
struct SourceKind {
  std::string name;  // its `type`. The log stores it with each lane, as the way to read the events.
  // True if the source keeps events after they are read, under sequence numbers that are the same
  // for every relay. Any other source releases an event once the log has synced it.
  bool replayable = false;
  std::vector<EnvelopeColumn> raw_columns;
  std::string column_advice;  // follows the message about a key of `columns` that is not known
  // What a proposed mapping keeps of where an event came from, besides its identity.
  struct OriginColumn {
    std::string key;  // of `columns`
    std::string name;
    bool only_if_seen = false;  // in the sample
  };
  std::vector<OriginColumn> origin_columns;
  // Those that it can have. The registry fills them in, unless the kind has its own. The first is
  // the default for typed rows.
  std::vector<const Format*> formats;

  // Reads the kind's keys into `options`, and fills in the fields of Source that follow it.
  void (*read)(Section& section, const net::Route& route, Source& source) = nullptr;
  // Reads those of the kind's keys that shape rows, and need no secret. May be null.
  void (*read_shape)(Section& section, RowShape& shape) = nullptr;
  // Gives `running` the credentials of `next`. False if they are for another service.
  bool (*rotate)(const Source& running, const Source& next) = nullptr;
  // A column that `columns` or a condition may name, besides the raw ones. NotFound if `key` is
  // none of the kind's. May be null.
  Result<EnvelopeColumn> (*find_column)(const std::string& key) = nullptr;
  // Notes a mistake unless `source` can run beside an `earlier` one of its kind. May be null.
  void (*check_beside)(Section& section, const Source& source, const Source& earlier) = nullptr;

  // Its rows then have fixed columns.
  bool has_own_format() const { return formats.front()->is_kinds_own; }
};
using SourceKinds = std::vector<const SourceKind*>;
// Those of `all` that the kind can have.
std::vector<const Format*> FormatsFor(const SourceKind& kind, const std::vector<Format>& all);

struct Source {
  std::string name;
  std::string table;
  Target target;
  RowShape rows;
  BadEvents bad_events;
  std::int64_t priority = 5;
  DrainOrder drain_order = DrainOrder::kOldestFirst;
  bool replayable = false;  // as in its kind
  const SourceKind* kind = nullptr;
  std::filesystem::path log_folder;  // where a kind may keep a small file of its own
  // The config, its .env and all that they name, which no source may take for data.
  Rotating<std::vector<std::filesystem::path>> private_paths;

  std::any options;                // of a type that its kind defines
  std::vector<std::string> scope;  // what it reads, such as a hub's address and consumer group
  std::optional<Listen> listen;
  std::int64_t streams = 1;
  bool wants_leases = false;  // it shares its partitions with other relays, if there is a Lakebase
  // It takes in only so many events that Zerobus has yet to acknowledge.
  bool waits_for_acks = false;
  bool compacted = false;  // two readers of one partition may see different events

  // Each is a copy of the source with its own table, target, rows, bad_events, priority and
  // drain_order, and no routes.
  std::vector<Source> routes;
  // It sends only what `wal replay --table` has put into the log for its table.
  bool is_for_replays = false;

  // Empty unless this is a route.
  const std::string& route() const { return rows.route; }
  // "SOURCE", or "SOURCE.ROUTE".
  std::string full_name() const { return route().empty() ? name : name + "." + route(); }

  // A partition stays on one stream, to keep its order. A kind with no partitions spreads its
  // requests over all of its streams instead.
  std::int64_t streams_by_partition() const { return replayable ? streams : 1; }

  template <typename Options>
  const Options& as() const {
    return std::any_cast<const Options&>(options);
  }
};

std::vector<std::string> NamesOf(const std::vector<Source>& sources);
// The source itself, and then its routes.
std::vector<const Source*> DestinationsOf(const Source& source);
// The source as if it had no routes and reduced nothing, and wrote to `table`.
Source InFull(const Source& source, const std::string& table);
Result<std::string> ParseTableName(std::string_view text);

struct Config {
  Wal wal;
  Gateway gateway;
  std::optional<Lakebase> lakebase;
  net::Route route;  // what its sections start from
  std::optional<Listen> admin;
  std::vector<Source> sources;
  // Every key that its sections take, with the defaults that the key has, as text.
  std::map<std::string, std::set<std::string>> defaults;
  // A digest of each value in the file, by its path in lower case.
  std::map<std::string, std::uint64_t> written;
  FileContents file_contents;                   // up to kMostKeptFileBytes
  std::vector<std::string> mistakes_in_drafts;  // that were tolerated
  std::filesystem::path file;
  std::optional<Push> push;  // that has given it its sources
  // Of an operator's config: the variables and files that only the gateways can have.
  std::set<std::string> left_to_gateways;
};

bool TakesLeases(const Config& config, const Source& source);
// Gives the gateway_name columns of a source and its routes their value.
void SetGatewayName(Source& source, const std::string& name);

// Whether mistakes in a draft, such as a list of tags, refuse the config. A command that helps to
// write the draft tolerates them.
enum class Drafts : std::uint8_t { kRefused, kTolerated };

// Checks a config and its .env, and reads the files that they name, without connecting to anything.
// On InvalidArgument the message has a line for each mistake, and never quotes a value.
Result<Config> Parse(const Texts& texts, const SourceKinds& kinds,
                     Drafts drafts = Drafts::kRefused);
// Reads the config of someone who manages gateways. It needs only [gateway] and that section's
// workspace_url, and has sources only if `texts` has a push. Those sources are checked as far as
// they can be without a gateway's variables and files.
Result<Config> ParseForOperator(const Texts& texts, const SourceKinds& kinds);
// Reads the keys of a source's rows alone, as a route would over what it inherits.
Result<RowShape> ParseRowShape(const std::string& keys, const SourceKind& kind,
                               const RowShape& inherited);

// What a command that only looks at the log needs, so that it can run with no secret at hand.
struct Outline {
  Wal wal;
  std::vector<Source> sources;  // with only their names, tables, kinds, rows and routes
  std::string gateway_name;
  bool is_controlled = false;  // as in Gateway

  // In any letter case. Null if there is none.
  const Source* Find(std::string_view name) const;
};
// Only with `shapes` does a mistake in a source's `rows` or routes make it fail.
Result<Outline> ParseOutline(const Texts& texts, const SourceKinds& kinds, bool shapes = false);

}  // namespace forebay::config
