// A relay's status at one moment. It holds no secret and no event content.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/health.h"
#include "base/traffic.h"
#include "relay/shared_state.h"

namespace forebay::admin {

// The worst of the parts that serve one hop.
struct Hop {
  std::string state;  // ok, waiting or blocked; or starting, stopped or off, with no condition
  std::optional<Condition> condition;
};

struct PartitionReport {
  storage::Lane lane;
  storage::Backlog backlog;
  std::optional<std::int64_t> lag_events;
};

// One of the tables of a source that has routes.
struct TableReport {
  std::string route;  // empty for the source's own table
  std::string table;
  Hop zerobus;
  std::int64_t pending_events = 0;
  std::int64_t rows_delivered = 0;
  double delivered_per_second = 0;
};

// Most of the latest events for one table became dead letters.
struct MostlyBad {
  std::string route;  // empty for the source's own table
  std::int64_t bad = 0;
  std::int64_t of = 0;
};

struct SourceReport {
  std::string name;
  std::string kind;
  std::string table;
  bool stranded = false;
  // The worst of all that its events pass through: a hop's state, or "paused". The cause is empty
  // if that is ok.
  std::string state;
  std::string cause;
  bool delivery_paused = false;
  bool intake_paused = false;
  bool full = false;  // its part of the log is full, so that its intake has to wait
  // How long a healthy table may let events wait, and how many. Each is the highest of its tables'.
  Duration max_batch_delay{};
  std::int64_t max_batch_rows = 0;
  bool reduces = false;
  bool has_too_many_series = false;
  std::string replay_warning;  // of the last day

  Hop intake;
  Hop log;  // without the faults that only other sources have
  Hop zerobus;
  std::vector<PartitionReport> lanes;
  std::vector<TableReport> tables;  // its own and then its routes', if it has any
  storage::Backlog backlog;
  storage::Backlog repacked;               // the part of the backlog that has its final size
  std::optional<std::int64_t> lag_events;  // of a hub: not yet read, when it was last asked
  std::int64_t kept_bytes = 0;
  // When the oldest delivered event that the log still has was received.
  std::optional<std::int64_t> kept_since_us;
  std::int64_t room_bytes = 0;
  std::int64_t received = 0;       // since the start
  relay::SourceCounters counters;  // with those of its routes
  // Over the last minute, but 0 for a hop that has stopped.
  double received_per_second = 0;
  double delivered_per_second = 0;
  std::optional<double> seconds_until_full;
  std::optional<double> seconds_to_drain;
  std::int64_t dead_letters = 0;
  std::int64_t dead_letter_bytes = 0;
  std::string dead_letter_reason;  // the commonest
  double recent_bad_share = 0;     // of the latest events, for the table where it is highest
  std::optional<MostlyBad> mostly_bad;
  std::int64_t carried_events = 0;  // dropped after an export, and not counted as lost
  std::int64_t loss_records = 0;
  std::int64_t lost_events = 0;             // sequence numbers, some of which may have had no event
  std::int64_t losses_of_unknown_size = 0;  // their events are not in `lost_events`
  std::optional<std::int64_t> last_loss_at_us;

  bool delivering() const { return zerobus.state == "ok"; }
  // True while delivery works and the backlog is too young to say that it is falling behind.
  bool on_its_way(std::int64_t now_us) const {
    return delivering() &&
           now_us - backlog.oldest_received_at_us.value_or(now_us) < Micros(max_batch_delay + 10s);
  }
};

struct LinkReport {
  NetworkHop hop;
  WireBytes bytes;                       // since the start
  std::optional<double> bytes_a_second;  // both ways, over the last hour
};

struct BudgetReport {
  std::string target;
  std::int64_t bytes = 0;
  std::int64_t spent = 0;
  std::int64_t renews_at_us = 0;
  std::vector<NetworkHop> hops;               // that count against it
  std::optional<double> seconds_until_spent;  // only if that comes before it renews
};

// Parts that have the same fault, such as all partitions of one hub.
struct TroubleGroup {
  Condition first;
  std::vector<std::string> parts;
  std::string title;  // names them all, such as "source a partitions 0 to 3, 7"
};

// How the running relay differs from its config file.
struct ReloadReport {
  std::vector<std::string> needs_restart;  // keys
  std::string refusal;                     // of the last reload, if that failed
  bool at_start = false;  // the start refused the file too, and took the last config that ran
  std::string no_copy;    // why the config that runs could not be kept for such a start
};

// Which sources a gateway runs, if it takes pushes.
struct PushReport {
  std::int64_t version = 0;  // 0 for those of its own config
  std::string address;       // whom that push is for
  bool on_trial = false;     // the gateway may still go back to the one before
  // The push that should run, and why it does not.
  std::int64_t failed_version = 0;
  std::string failure;
  bool operator==(const PushReport&) const = default;
};

struct Report {
  bool running = false;
  std::int64_t at_us = 0;
  std::int64_t started_at_us = 0;
  std::string gateway_name;
  relay::Counters counters_of_kinds;  // every source shows them all, whatever its own kind
  bool figures_are_old = false;       // the disk does not answer, so only the states are of `at_us`
  Hop log;
  Hop lakebase;
  std::int64_t size_bytes = 0;
  std::int64_t max_size_bytes = 0;
  std::int64_t volume_spare_bytes = 0;
  std::vector<SourceReport> sources;
  std::vector<Condition> troubles;
  std::vector<TroubleGroup> trouble_groups;  // the worst first
  std::vector<LinkReport> links;
  LinkReport uplink;  // all of them that are not local, together
  std::vector<BudgetReport> budgets;
  ReloadReport reload;
  std::optional<PushReport> push;
  std::vector<std::string> attention;  // why a person is needed, if one is
  std::vector<std::string> warnings;   // what is not right, besides troubles and `attention`

  // "attention", "warning" or "ok".
  std::string verdict() const {
    if (!attention.empty()) return "attention";
    return warnings.empty() && troubles.empty() ? "ok" : "warning";
  }
};

// One point of the last hour, for all sources together.
struct Moment {
  std::int64_t at_us = 0;
  std::int64_t pending_events = 0;
  double received_per_second = 0;
  double delivered_per_second = 0;
};

constexpr double kSecondsInAMonth = 30 * 86'400;

// What to do about a part in trouble, beyond what its error says.
std::string Advice(const Condition& trouble);

// Such as "3 events" or "an unknown number of events (at least 3)".
std::string DescribeLost(std::int64_t lost_events, std::int64_t losses_of_unknown_size);
// The words for these in JSON.
std::string_view NameOf(storage::Purpose purpose);
std::string_view NameOf(storage::LaneState state);

std::string ToJson(const Report& report);
std::string ToJson(const std::vector<Moment>& history);
// In Prometheus' text format.
std::string ToMetrics(const Report& report);

}  // namespace forebay::admin
