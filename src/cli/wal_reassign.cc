#include "base/text.h"
#include "cli/output.h"
#include "cli/selection.h"

namespace forebay::cli {

Status ReassignBacklog(const Common& common, const ReassignArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  const config::Source* to = outline.Find(arguments.to);
  if (to == nullptr) return NoSuchSource(arguments.to, NamesOf(outline.sources));
  if (Trim(arguments.from).empty())
    return Invalid("name the source that the backlog has in `forebay wal ls`");
  ASSIGN_OR_RETURN(auto lanes, Select(outline, {.source = arguments.from}, Stage::kPending));
  std::erase_if(lanes, [&](const LaneRange& range) {
    return std::ranges::count(outline.sources, range.origin.source, &config::Source::name) > 0;
  });
  if (lanes.empty()) {
    return Fail(Code::kInvalidArgument, "{} is still in the config, so its backlog drains as it is",
                Printable(arguments.from));
  }
  const std::string from = lanes.front().origin.source;
  std::int64_t events = 0;
  for (const LaneRange& range : lanes) {
    if (range.origin.source != from || range.lane.pending_events() == 0) continue;
    events += range.lane.pending_events();
    if (range.origin.kind == to->rows.kind) continue;
    return Fail(Code::kInvalidArgument,
                "the backlog of {} is of type {}, so give it to a source of that type", from,
                Printable(range.origin.kind));
  }
  if (!common.yes) {
    RETURN_IF_ERROR(Confirm(fmt::format("This sends {} of {} to {}, as rows of the source {}.",
                                        Counted(events, "event"), from, to->table, to->name)));
  }
  wire::Command command;
  command.mutable_reassign()->set_from(from);
  command.mutable_reassign()->set_to(to->name);
  command.mutable_reassign()->set_keep_position(to->replayable);
  RETURN_IF_ERROR(
      control::RunCommand(outline.wal, command, [](const auto& /*none*/) { return Ok(); }));
  if (common.json)
    return PrintJson(
        {{"type", "reassigned"}, {"from", from}, {"to", to->name}, {"events", events}});
  return Print(fmt::format("Gave the backlog of {} ({}) and its dead letters to {}.\n", from,
                           Counted(events, "event"), to->name));
}

}  // namespace forebay::cli
