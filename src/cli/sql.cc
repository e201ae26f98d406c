#include "heartbeat/sql.h"
#include "app/registry.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "rows/propose/mapping_sample.h"
#include "rows/route/body_decoder.h"
#include "rows/table/table_sql.h"

namespace forebay::cli {
namespace {

constexpr std::int64_t kEventsSampledInALane = 200;

// A source with all of its routes, or one route.
Result<std::vector<config::Source>> Choose(const std::vector<config::Source>& sources,
                                           const std::string& name) {
  std::vector<config::Source> chosen;
  std::vector<std::string> names;
  for (const config::Source& source : sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      names.push_back(to->full_name());
      if (EqualIgnoringCase(to->name, name) || EqualIgnoringCase(names.back(), name))
        chosen.push_back(*to);
    }
  }
  if (!chosen.empty()) return chosen;
  return NoSuchSource(name, names);
}

Status SampleFile(const config::RowShape& shape, const std::string& file,
                  rows::MappingSample& sample) {
  const bool as_sent = shape.splitting.compression != Compression::kNone ||
                       !(shape.splitting.charset.empty() ||
                         shape.splitting.charset == config::Splitting::kDeclaredCharset);
  const auto bytes = (as_sent ? ReadFile : ReadTextFile)(file, rows::kMaxUnzippedBytes);
  if (!bytes.ok()) return Invalid(Message(bytes.status()));
  sample.AddBody(*bytes);
  return Ok();
}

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
        sample.AddEvent(app::EventFormats(), range.origin.kind, event.bytes);
    }
  }
  // Events that fit no mapping are soon dead letters, and no longer in a lane.
  wire::Command command;
  command.mutable_dead_letters()->set_action(wire::DeadLetters::SHOW);
  command.mutable_dead_letters()->set_source(source.name);
  return control::RunCommand(outline.wal, command, [&](const wire::Reply& reply) {
    if (reply.has_dead_letter())
      sample.AddEvent(app::EventFormats(), reply.dead_letter().origin().kind(),
                      reply.dead_letter().event());
    return Ok();
  });
}

}  // namespace

Status PrintSql(const Common& common, const std::string& name, bool view) {
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig(common));
  ASSIGN_OR_RETURN(const auto chosen, Choose(config.sources, name));
  std::vector<std::string> scripts;
  for (const config::Source& to : chosen) {
    ASSIGN_OR_RETURN(scripts.emplace_back(), view ? rows::ViewSql(to) : rows::TableSql(to));
  }
  return Print(Join(scripts, "\n"));
}

Status PrintFleetSql(const Common& common) {
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig(common));
  if (config.gateway.heartbeat_table.empty())
    return Invalid(
        R"(the config sends no heartbeats; add [gateway] with heartbeat_table = "main.ops.gateways")");
  return Print(heartbeat::FleetSql(config, app::ReplayableKinds()));
}

Status ProposeMapping(const Common& common, const std::string& name, const std::string& file) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common, /*shapes=*/true));
  ASSIGN_OR_RETURN(const auto chosen, Choose(outline.sources, name));
  const config::Source& source = chosen.front();
  rows::MappingSample sample(source.rows);
  RETURN_IF_ERROR(file.empty() ? SampleLog(outline, source, sample)
                               : SampleFile(source.rows, file, sample));
  ASSIGN_OR_RETURN(const std::string keys, sample.Propose(source.kind->formats));
  return Print(
      fmt::format("# For [sources.{}{}], in place of any keys of these names. Check the types: a "
                  "sample\n# shows only some of the values.\n{}",
                  source.name, source.route().empty() ? "" : ".routes." + source.route(), keys));
}

}  // namespace forebay::cli
