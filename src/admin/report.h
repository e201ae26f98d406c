// A relay's status at one moment. It holds no secret and no event content.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/health.h"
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
};

struct SourceReport {
  std::string name;
  std::string kind;
  std::string table;
  bool stranded = false;
  Hop intake;
  Hop zerobus;
  std::vector<PartitionReport> lanes;
  std::vector<TableReport> tables;  // its own and then its routes', if it has any
  storage::Backlog backlog;
  std::optional<std::int64_t> lag_events;  // of a hub: not yet read, when it was last asked
  std::int64_t kept_bytes = 0;
  std::int64_t room_bytes = 0;
  std::int64_t received = 0;       // since the start
  relay::SourceCounters counters;  // with those of its routes
  // Over the last minute.
  double received_per_second = 0;
  double delivered_per_second = 0;
  std::optional<double> seconds_until_full;
  std::optional<double> seconds_to_drain;
  std::int64_t dead_letters = 0;
  std::int64_t carried_events = 0;  // dropped after an export, and not counted as lost
  std::int64_t loss_records = 0;
  std::int64_t lost_events = 0;  // sequence numbers, some of which may have had no event
};

struct Report {
  bool running = false;
  std::int64_t at_us = 0;
  std::int64_t started_at_us = 0;
  Hop log;
  Hop lakebase;
  std::int64_t size_bytes = 0;
  std::int64_t max_size_bytes = 0;
  std::int64_t volume_spare_bytes = 0;
  std::vector<SourceReport> sources;
  std::vector<Condition> troubles;
  std::vector<std::string> attention;  // why a person is needed, if one is
};

// One point of the last hour, for all sources together.
struct Moment {
  std::int64_t at_us = 0;
  std::int64_t pending_events = 0;
  double received_per_second = 0;
  double delivered_per_second = 0;
};

// What to do about a part in trouble, beyond what its error says.
std::string Advice(const Condition& trouble);

std::string ToJson(const Report& report);
std::string ToJson(const std::vector<Moment>& history);
// In Prometheus' text format.
std::string ToMetrics(const Report& report);

}  // namespace forebay::admin
