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
  if (!chosen.empty() || name.empty()) return chosen;
  return NoSuchSource(name, names);
}

Result<std::vector<config::Source>> TablesOfSql(const config::Config& config,
                                                const SqlArguments& arguments) {
  ASSIGN_OR_RETURN(auto chosen, ChooseTables(config.sources, arguments.source));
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
  const config::Gateway& gateway = config.gateway;
  if (!gateway.has_target())
    return Invalid(
        R"(the config sends no heartbeats; add [gateway] with heartbeat_table = "main.ops.gateways")");
  std::vector<std::string> scripts;
  if (!gateway.heartbeat_table.empty())
    scripts.push_back(heartbeat::FleetSql(config, app::ReplayableKinds()));
  for (const config::Source& to : heartbeat::OtherTablesOf(gateway))
    scripts.push_back(rows::TableSql(to));
  if (gateway.is_controlled()) scripts.push_back(heartbeat::VolumeSql(gateway));
  return Join(scripts, "\n");
}

Result<config::Config> LoadConfigOfSql(const Common& common, const SqlArguments& arguments) {
  if (arguments.sources_files.empty()) {
    Result<config::Config> config = LoadConfig(common);
    // A config with no log is an operator's.
    if (config.ok() || !arguments.fleet || LoadOutline(common).ok()) return config;
  }
  ASSIGN_OR_RETURN(config::Config all, LoadOperatorsConfig(common));
  if (all.gateway.target.client_id.get().empty())
    return Invalid("the grants need the client_id of the gateways' service principal");
  for (const std::string& file : arguments.sources_files) {
    ASSIGN_OR_RETURN(const config::Config one, LoadOperatorsConfig(common, file));
    for (const config::Source& source : one.sources) {
      for (const config::Source* to : DestinationsOf(source)) {
        if (to->table.empty())
          return Invalid(to->full_name() + ": set the variable that names its table");
      }
      const auto is_the_same = [&](const config::Source& other) {
        return other.name == source.name && other.table == source.table;
      };
      // Of two files that have one source, the later is taken to be the newer.
      std::erase_if(all.sources, is_the_same);
      all.sources.push_back(source);
    }
  }
  return all;
}

Status PrintSql(const Common& common, const SqlArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Config config, LoadConfigOfSql(common, arguments));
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
  if (chosen.empty()) return Invalid("the config has no source yet; see --sources and --fleet");
  return Print(Join(scripts, "\n"));
}

Status ProposeMapping(const Common& common, const std::string& name, const std::string& file) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common, /*shapes=*/true));
  if (name.empty() && outline.sources.size() > 1)
    return Invalid("name the source: " + Join(NamesOf(outline.sources), " or "));
  ASSIGN_OR_RETURN(const auto chosen, ChooseTables(outline.sources, name));
  if (chosen.empty()) return Invalid("the config has no source yet");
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
