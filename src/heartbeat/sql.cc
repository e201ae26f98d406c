#include "heartbeat/sql.h"

#include "base/text.h"
#include "heartbeat/outbox.h"
#include "remote/volume.h"
#include "rows/table/table_sql.h"

namespace forebay::heartbeat {
namespace {

constexpr const char* kFleet =
#include "src/heartbeat/fleet.sql.inc"
    ;
constexpr const char* kAlerts =
#include "src/heartbeat/fleet_alerts.sql.inc"
    ;

// Quoted, or empty if the rows have no such column.
std::string ColumnOf(const config::Source& to, config::Fact fact, std::string_view key = {}) {
  const auto found = std::ranges::find_if(to.rows.envelope, [&](const auto& column) {
    return column.fact == fact && (key.empty() || column.key == key);
  });
  return found == to.rows.envelope.end() ? "" : rows::SqlName(found->column.name);
}

// Text that differs between two events with one sequence number: the identity column that is the
// kind's own. If that is a time, the text sorts by it. Empty if the rows lack the column.
std::string EventKey(const config::Source& to) {
  for (const config::EnvelopeColumn& column : to.rows.envelope) {
    if (!column.identity || column.fact != config::Fact::kOfKind) continue;
    const std::string name = rows::SqlName(column.column.name);
    return column.column.type.kind == config::ColumnType::Kind::kTimestamp
               ? fmt::format("lpad(CAST(unix_micros({}) AS STRING), 20, '0')", name)
               : name;
  }
  return "";
}

// What has arrived in one table, or else a comment that says why that cannot be told.
Result<std::string> Arrivals(const config::Source& to) {
  const std::string gateway = ColumnOf(to, config::Fact::kGatewayName);
  const std::string sequence = ColumnOf(to, config::Fact::kSequence);
  const std::string partition = to.replayable ? ColumnOf(to, config::Fact::kPartition) : "'0'";
  const std::string key = EventKey(to);
  if (gateway.empty() || sequence.empty() || partition.empty() || key.empty()) {
    return Fail(Code::kNotFound,
                "-- {} cannot be checked. Give it columns = {{ identity = true, gateway_name = "
                "true{} }}.\n",
                to.full_name(), to.replayable ? "" : ", sequence_number = true");
  }
  // Several sources can share a table.
  const std::string entity = ColumnOf(to, config::Fact::kScope, "1");
  const std::string own =
      entity.empty() || to.scope.size() < 2
          ? ""
          : fmt::format(" WHERE {} = '{}'", entity,
                        ReplaceAll(ReplaceAll(to.scope[1], "\\", "\\\\"), "'", "\\'"));
  // The config allows no quote in the name of a source or a table.
  return fmt::format("SELECT DISTINCT '{}', '{}', {}, {}, {}, {} FROM {}{}", to.name, to.table,
                     gateway, partition, sequence, key, rows::SqlPath(to.table), own);
}

}  // namespace

config::Source HeartbeatDestination(const config::Gateway& gateway) {
  // No source can have this name, so no source shares its cached columns.
  return {.name = "heartbeat table", .table = gateway.heartbeat_table, .target = gateway.target};
}

std::vector<config::Source> OtherTablesOf(const config::Gateway& gateway) {
  std::vector<config::Source> tables;
  const auto add = [&](const char* name, const std::string& table, const char* columns) {
    tables.push_back({.name = name, .table = table, .target = gateway.target});
    tables.back().rows.schema = config::ParseColumnType(columns).value().type.children;
  };
  if (gateway.is_controlled()) add("results", gateway.results_table(), kResultColumns);
  if (!gateway.dead_letter_table.empty())
    add("dead letters", gateway.dead_letter_table, kDeadLetterColumns);
  return tables;
}

std::string VolumeSql(const config::Gateway& gateway) {
  if (!gateway.is_controlled()) return "";
  const std::string volume = remote::VolumeOf(gateway.control_folder);
  return fmt::format(
      "CREATE VOLUME IF NOT EXISTS {2};\n\n"
      "GRANT USE CATALOG ON CATALOG {0} TO {3};\n"
      "GRANT USE SCHEMA ON SCHEMA {1} TO {3};\n"
      "GRANT READ VOLUME ON VOLUME {2} TO {3};\n",
      rows::SqlPath(volume, 1), rows::SqlPath(volume, 2), rows::SqlPath(volume),
      rows::SqlName(gateway.target.client_id.get()));
}

std::string FleetSql(const config::Config& config, const std::set<std::string>& replayable_kinds) {
  std::string notes;
  std::string arrivals;
  std::string checked;
  std::string reduced;
  std::set<std::string> seen;
  for (const config::Source& source : config.sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      if (to->rows.reducing) {
        reduced += fmt::format("\n      WHEN '{} {}' THEN '{}'", to->name, to->table,
                               to->rows.reducing->name());
      }
      const Result<std::string> query = Arrivals(*to);
      if (!query.ok()) notes += Message(query.status());
      if (!query.ok() || !seen.insert(*query).second) continue;
      arrivals += "\nUNION " + *query;
      checked += fmt::format(", '{} {}'", to->name, to->table);
    }
  }
  std::string text = kFleet;
  text += "\n";
  for (const std::string_view line : Split(Trim(kAlerts), '\n'))
    text += fmt::format("{}{}\n", line.empty() || line.starts_with("--") ? "" : "--   ", line);
  text = ReplaceAll(text, "{table}", rows::SqlPath(config.gateway.heartbeat_table));
  text = ReplaceAll(text, "{replayable}",
                    "'" + Join({replayable_kinds.begin(), replayable_kinds.end()}, "', '") + "'");
  text = ReplaceAll(text, "{checked}", checked);
  text = ReplaceAll(text, "{reduced}", reduced);
  text = ReplaceAll(text, "{arrivals}", arrivals);
  return notes +
         ReplaceAll(text, "{grants}\n", rows::GrantSql(HeartbeatDestination(config.gateway)));
}

}  // namespace forebay::heartbeat
