#include "heartbeat/sql.h"
#include "app/registry.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/sample_file.h"
#include "cli/selection.h"
#include "rows/propose/mapping_sample.h"
#include "rows/table/table_sql.h"

namespace forebay::cli {
namespace {

constexpr std::int64_t kEventsSampledInALane = 200;

Status SampleLog(const config::Outline& outline, const config::Source& source,
                 rows::MappingSample& sample) {
  ASSIGN_OR_RETURN(auto ranges, Select(outline, {.source = source.name}, Stage::kAny));
  storage::Block block;
  for (LaneRange& range : ranges) {
    range.after = std::max(range.after, range.through - kEventsSampledInALane);
    for (BlockReader blocks(outline.wal, range); !sample.full();) {
      ASSIGN_OR_RETURN(const std::optional<storage::SealedBlock> stored, blocks.Next());
      if (!stored) break;
      if (!block.Open(*stored).ok()) continue;
      for (const storage::Event& event : block.After(range.after))
        sample.AddEvent(range.origin.kind, event.bytes);
    }
  }
  // Events that fit no mapping are soon dead letters, and no longer in a lane.
  wire::Command command;
  command.mutable_dead_letters()->set_action(wire::DeadLetters::SHOW);
  command.mutable_dead_letters()->set_source(source.name);
  return control::RunCommand(outline.wal, command, [&](const wire::Reply& reply) {
    if (reply.has_dead_letter())
      sample.AddEvent(reply.dead_letter().origin().kind(), reply.dead_letter().event());
    return Ok();
  });
}

}  // namespace

Result<std::vector<config::Source>> ChooseTables(const std::vector<config::Source>& sources,
                                                 const std::string& name) {
  std::vector<config::Source> chosen;
  std::vector<std::string> names;
  for (const config::Source& source : sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      names.push_back(to->full_name());
      if (name.empty() || EqualIgnoringCase(to->name, name) ||
          EqualIgnoringCase(names.back(), name))
        chosen.push_back(*to);
    }
  }
  if (!chosen.empty()) return chosen;
  return NoSuchSource(name, names);
}

Result<std::vector<config::Source>> TablesOfSql(const config::Config& config,
                                                const SqlArguments& arguments) {
  ASSIGN_OR_RETURN(const auto chosen, ChooseTables(config.sources, arguments.source));
  if (arguments.table.empty()) return chosen;
  if (!chosen.front().route().empty()) return Invalid("--table takes a source, and not a route");
  ASSIGN_OR_RETURN(const std::string table, TableOfReplay(arguments.table));
  return std::vector{config::InFull(chosen.front(), table)};
}

Result<std::string> TableOfReplay(const std::string& text) {
  Result<std::string> table = config::ParseTableName(text);
  return table.ok() ? table : Within("--table", table.status());
}

Result<std::string> FleetSqlOf(const config::Config& config) {
  if (config.gateway.heartbeat_table.empty())
    return Invalid(
        R"(the config sends no heartbeats; add [gateway] with heartbeat_table = "main.ops.gateways")");
  return heartbeat::FleetSql(config, app::ReplayableKinds());
}

Status PrintSql(const Common& common, const SqlArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig(common));
  if (arguments.fleet) {
    ASSIGN_OR_RETURN(const std::string script, FleetSqlOf(config));
    return Print(script);
  }
  ASSIGN_OR_RETURN(const auto chosen, TablesOfSql(config, arguments));
  std::vector<std::string> scripts;
  for (const config::Source& to : chosen) {
    ASSIGN_OR_RETURN(scripts.emplace_back(),
                     arguments.view ? rows::ViewSql(to) : rows::TableSql(to));
  }
  return Print(Join(scripts, "\n"));
}

Status ProposeMapping(const Common& common, const std::string& name, const std::string& file) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common, /*shapes=*/true));
  if (name.empty() && outline.sources.size() > 1)
    return Invalid("name the source: " + Join(NamesOf(outline.sources), " or "));
  ASSIGN_OR_RETURN(const auto chosen, ChooseTables(outline.sources, name));
  const config::Source& source = chosen.front();
  if (source.kind->has_own_format())
    return Invalid("its rows have fixed columns, so it needs no mapping; `forebay sql` shows them");
  rows::MappingSample sample(app::EventFormats(), *source.kind, source.rows);
  if (file.empty()) RETURN_IF_ERROR(SampleLog(outline, source, sample));
  ASSIGN_OR_RETURN(const std::string keys,
                   file.empty() ? sample.Propose() : ProposeFromFile(source, file));
  return Print(
      fmt::format("# For [sources.{}{}], in place of any keys of these names. Check the types: a "
                  "sample\n# shows only some of the values.\n{}",
                  source.name, source.route().empty() ? "" : ".routes." + source.route(), keys));
}

}  // namespace forebay::cli
