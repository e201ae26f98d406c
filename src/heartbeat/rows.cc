#include "heartbeat/rows.h"

#include <nlohmann/json.hpp>

#include "admin/verdict.h"
#include "base/crypto.h"
#include "base/text.h"
#include "heartbeat/counts.h"
#include "heartbeat/json_rows.h"
#include "relay/ledger/causes.h"
#include "relay/ledger/ledger.h"
#include "relay/ledger/tallies.h"

namespace forebay::heartbeat {
namespace {

// Any more wait for the next heartbeat.
constexpr std::size_t kMaxDetails = 2000;
constexpr std::size_t kMaxTextBytes = 1000;

std::string TableOf(const admin::SourceReport& source, const std::string& route) {
  const auto found = std::ranges::find(source.tables, route, &admin::TableReport::route);
  return found == source.tables.end() ? source.table : found->table;
}

// A column that is left out is NULL, and costs nothing on the link.
Json Summary(const admin::Report& report, const admin::SourceReport& source) {
  const EventCounts counts = CountEvents(source);
  Json row = {{"gateway_name", report.gateway_name},
              {"reported_at", report.at_us},
              {"version", FOREBAY_VERSION},
              {"verdict", report.verdict()},
              {"source_name", source.name},
              {"source_type", source.kind},
              {"state", source.state},
              {"pending_events", source.backlog.events},
              {"pending_bytes", source.backlog.bytes},
              {"dead_letters", source.dead_letters},
              {"received_events", counts.received},
              {"delivered_events", counts.delivered},
              {"filtered_events", counts.filtered},
              {"dead_lettered_events", counts.dead_lettered},
              {"other_events", counts.other}};
  if (source.dead_letters > 0)
    row["dead_letter_reason"] = CutText(source.dead_letter_reason, kMaxTextBytes);
  if (const std::optional<admin::PushReport>& push = report.push) {
    row["config_version"] = push->version;
    if (push->on_trial) row["config_on_trial"] = true;
    if (!push->failure.empty()) row["failed_config_version"] = push->failed_version;
  }
  if (source.losses_of_unknown_size == 0) row["lost_events"] = source.lost_events;
  if (!source.cause.empty()) row["cause"] = source.cause.substr(0, kMaxTextBytes);
  if (source.backlog.oldest_received_at_us)
    row["oldest_pending_at"] = *source.backlog.oldest_received_at_us;
  if (source.seconds_until_full)
    row["seconds_until_full"] = std::llround(*source.seconds_until_full);
  // Each source's own troubles are in its `cause`, and the link may be paid for by the byte.
  admin::Report shared{.troubles = report.troubles,
                       .trouble_groups = report.trouble_groups,
                       .attention = report.attention,
                       .warnings = report.warnings};
  std::erase_if(shared.trouble_groups,
                [](const admin::TroubleGroup& group) { return !group.first.part.source.empty(); });
  const std::vector<std::string> notes = admin::Problems(shared);
  if (!notes.empty()) row["warnings"] = Join(notes, "; ").substr(0, kMaxTextBytes);
  return row;
}

Json PositionOf(const admin::SourceReport& source, const storage::Lane& lane,
                const storage::Cursor& cursor, bool exact) {
  Json position = {{"table_name", TableOf(source, cursor.consumer)},
                   {"route", cursor.consumer},
                   {"partition_id", lane.origin.partition},
                   {"lane", lane.id},
                   {"first_sequence", std::max(lane.start, cursor.counted_after) + 1},
                   {"passed_through", cursor.acked.sequence},
                   {"received_through", lane.durable.sequence},
                   {"delivered", cursor.outcomes.delivered},
                   {"filtered", cursor.outcomes.filtered}};
  // Its absence tells the views that the table may have rows which `delivered` does not count.
  if (exact) position["dead_lettered"] = cursor.outcomes.dead_letters;
  for (const storage::Range& range : cursor.ahead)
    position["passed_ahead"].push_back(
        {{"first_sequence", range.first}, {"last_sequence", range.last}});
  return position;
}

Json LossOf(const storage::Skip& loss) {
  Json json = {{"partition_id", loss.origin.partition}, {"lane", loss.lane},
               {"first_sequence", loss.first},          {"last_sequence", loss.last},
               {"cause", relay::DescribeCause(loss)},   {"lost_at", loss.at_us}};
  if (!loss.size_unknown()) json["events"] = loss.events();
  return json;
}

}  // namespace

Rows RowMaker::Make(const admin::Report& report) {
  Rows rows{{report.at_us}};
  std::map<std::string, Json> by_source;
  // What has changed since it was acknowledged is forgotten, so the set does not grow.
  std::set<std::uint64_t> still_acked;
  const auto add_detail = [&](const std::string& source, const char* column, Json detail) {
    const std::uint64_t digest = Digest(source + Dump(detail));
    if (acked_.contains(digest)) {
      still_acked.insert(digest);
    } else if (rows.details.size() < kMaxDetails && by_source.contains(source)) {
      rows.details.push_back(digest);
      by_source[source][column].push_back(std::move(detail));
    }
  };
  // A gateway that waits for its first push must be seen too.
  const std::vector<admin::SourceReport> none = {{.state = "off"}};
  const std::vector<admin::SourceReport>& sources = report.sources.empty() ? none : report.sources;
  for (const admin::SourceReport& source : sources) {
    Json& row = by_source[source.name] = Summary(report, source);
    row["log_id"] = context_.log.id();
    row["heartbeat_seconds"] = gateway_.heartbeat_interval / 1s;
    if (!gateway_.groups.empty()) row["gateway_groups"] = Join(gateway_.groups, ",");
    rows.summary.rows.push_back(Dump(row));
    rows.summary.states = Digest(fmt::format("{} {}", rows.summary.states, source.state));
  }
  // Reading the details would wait for the same disk.
  if (report.figures_are_old) {
    rows.detailed = rows.summary.rows;
    return rows;
  }
  // Losses go first, since they explain the gaps in positions. If they cannot be read, the report
  // already says so.
  context_.ledger.losses
      .ForEach([&](const storage::Skip& loss) {
        add_detail(loss.origin.source, "losses", LossOf(loss));
        return Ok();
      })
      .IgnoreError();
  for (const admin::SourceReport& source : sources) {
    for (const admin::PartitionReport& partition : source.lanes) {
      if (!partition.lane.is_intake() || source.table.empty()) continue;
      const bool exact = relay::TalliesAreExact(context_.log, partition.lane.id);
      for (const storage::Cursor& cursor : partition.lane.cursors)
        add_detail(source.name, "positions", PositionOf(source, partition.lane, cursor, exact));
    }
    rows.detailed.push_back(Dump(by_source[source.name]));
  }
  acked_ = std::move(still_acked);
  return rows;
}

std::vector<std::string> ColumnsLackedBy(const std::vector<config::Column>& table) {
  std::vector<std::string> lacked = {"other_events",    "dead_letter_reason",
                                     "gateway_groups",  "config_version",
                                     "config_on_trial", "failed_config_version"};
  std::erase_if(lacked,
                [&](const std::string& name) { return FindColumn(table, name) != nullptr; });
  return lacked;
}

std::string WithoutColumns(const std::string& row, const std::vector<std::string>& columns) {
  Json fields = Json::parse(row);
  for (const std::string& name : columns) fields.erase(name);
  return Dump(fields);
}

}  // namespace forebay::heartbeat
