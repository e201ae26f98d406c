#include <algorithm>

#include "app/registry.h"
#include "base/text.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/selection.h"

namespace forebay::cli {
namespace {

Result<storage::Sequence> ReadAfter(const relay::PartitionFacts& facts, const std::string& to) {
  if (to == "earliest") return facts.before_oldest();
  if (to == "latest") return facts.last;
  if (facts.before_time) return *facts.before_time;
  if (!ParseNumber(to))
    return Fail(Code::kUnavailable, "the hub did not say where that time is in partition {}",
                facts.id);
  const storage::Sequence after = *ParseNumber(to) - 1;
  if (after >= facts.before_oldest() && after <= facts.last) return after;
  return Fail(Code::kInvalidArgument, "partition {} can be read from sequence {} to {}", facts.id,
              facts.before_oldest() + 1, facts.last + 1);
}

// Finding a time means reading an event, which the hub allows only at the epoch of the partition's
// reader. The relay's own reader attaches again by itself.
relay::TimeSearch SearchFor(std::int64_t at_us, const std::vector<LaneRange>& ranges) {
  relay::TimeSearch search{at_us / 1000};
  for (const LaneRange& range : ranges) {
    if (control::FromWire(range.lane).is_intake() && range.lane.epoch() != 0)
      search.epochs[range.origin.partition] = range.lane.epoch();
  }
  return search;
}

Result<wire::Reset> Plan(const config::Source& source, const std::vector<LaneRange>& ranges,
                         const ResetArguments& arguments) {
  const auto describe = app::KindOf(source).describe;
  const std::string to = Lower(Trim(arguments.to));
  const std::optional<storage::Sequence> number = ParseNumber(to);
  const std::optional<std::int64_t> time_us =
      number ? std::nullopt : ParseInstant(Trim(arguments.to));
  if (describe == nullptr) {
    std::vector<std::string> titles;
    for (const sources::Kind& kind : app::Kinds()) {
      if (kind.describe != nullptr) titles.push_back(kind.title);
    }
    return Fail(Code::kInvalidArgument, "only {} has partitions", Join(titles, " or "));
  }
  if (arguments.all != arguments.partition.empty()) {
    return Fail(Code::kInvalidArgument, "name one partition, or give --all");
  }
  if (number ? *number < 0 || *number > storage::kLastPossible
             : to != "earliest" && to != "latest" && !time_us) {
    return Fail(Code::kInvalidArgument,
                "--to takes earliest, latest, a sequence number, or a time with its zone, as in "
                "2026-03-18T12:00:00Z");
  }
  wire::Reset reset;
  reset.set_source(source.name);
  reset.set_kind(source.rows.kind);
  for (const std::string& part : source.scope) reset.add_scope(part);
  const auto add = [&](const std::string& partition, storage::Sequence after) {
    wire::Reset::Move& move = *reset.add_moves();
    move.set_partition(partition);
    move.set_after(after);
  };

  Result<relay::HubFacts> hub =
      describe(source, arguments.all ? "" : std::string(Trim(arguments.partition)),
               time_us ? std::optional(SearchFor(*time_us, ranges)) : std::nullopt);
  if (hub.ok() && !hub->failures.empty()) {
    const auto [id, cause] = *hub->failures.begin();
    hub = Within("partition " + id, cause);
  }
  if (!hub.ok()) {
    if (!number || arguments.all) return Within("cannot ask the hub where that is", hub.status());
    add(arguments.partition, *number - 1);
    return reset;
  }
  reset.set_created_at_ms(hub->created_at_ms);
  for (const relay::PartitionFacts& facts : hub->partitions) {
    if (!arguments.all && facts.id != Trim(arguments.partition)) continue;
    ASSIGN_OR_RETURN(const storage::Sequence after, ReadAfter(facts, to));
    add(facts.id, after);
  }
  if (!reset.moves().empty()) return reset;
  return Fail(Code::kInvalidArgument, "the hub has no partition {}",
              Printable(arguments.partition));
}

// Where relays share a hub, only a partition's owner knows its position.
Status KeepToOwnPartitions(const std::vector<LaneRange>& ranges, wire::Reset& reset) {
  if (std::ranges::none_of(ranges, [](const LaneRange& s) { return s.lane.epoch() != 0; }))
    return Ok();
  std::map<std::string, bool> owned;
  for (const LaneRange& range : ranges) {
    const storage::Lane lane = control::FromWire(range.lane);
    if (lane.is_intake())
      owned[range.origin.partition] = lane.state != storage::LaneState::kHandedOver;
  }
  auto& moves = *reset.mutable_moves();
  moves.erase(std::remove_if(moves.begin(), moves.end(),
                             [&](const auto& move) { return !owned[move.partition()]; }),
              moves.end());
  return moves.empty() ? Fail(Code::kFailedPrecondition, "another relay reads that; run this there")
                       : Ok();
}

}  // namespace

Status ResetPartitions(const Common& common, const ResetArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Source source, LoadSource(common, arguments.source));
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  wire::Command command;
  // The lanes are read first, since a search for a time takes each partition from its reader for a
  // moment.
  const auto ranges = Select(outline, {.source = source.name}, Stage::kAny);
  ASSIGN_OR_RETURN(*command.mutable_reset(),
                   Plan(source, ranges.value_or(std::vector<LaneRange>()), arguments));
  RETURN_IF_ERROR(ranges.status());
  RETURN_IF_ERROR(KeepToOwnPartitions(*ranges, *command.mutable_reset()));
  std::string plan;
  for (const wire::Reset::Move& move : command.reset().moves()) {
    plan += fmt::format("Partition {} will be read from sequence {}.\n",
                        Printable(move.partition()), move.after() + 1);
  }
  if (!common.yes) {
    RETURN_IF_ERROR(Confirm(plan + "Going forward loses events, and going back repeats rows."));
  }
  std::vector<wire::Loss> losses;
  RETURN_IF_ERROR(control::RunCommand(outline.wal, command, [&](const wire::Reply& reply) {
    losses.push_back(reply.loss());
    return Ok();
  }));
  if (!common.json) RETURN_IF_ERROR(Print(plan));
  for (const wire::Reset::Move& move : command.reset().moves()) {
    if (!common.json) break;
    RETURN_IF_ERROR(PrintJson({{"type", "reset"},
                               {"source", source.name},
                               {"partition", move.partition()},
                               {"next_sequence", move.after() + 1}}));
  }
  for (const wire::Loss& loss : losses) RETURN_IF_ERROR(PrintRange(common, "loss", loss));
  return Ok();
}

}  // namespace forebay::cli
