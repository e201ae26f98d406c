// `wal replay`.
#include <algorithm>

#include "base/text.h"
#include "cli/appender.h"
#include "cli/output.h"

namespace forebay::cli {
namespace {

// False if some of the range could not be read.
Result<bool> ReplayRange(const config::Wal& wal, control::Session& session, const LaneRange& chosen,
                         bool in_full, Appender& appender, Progress& progress) {
  storage::Block block;
  storage::Sequence covered = chosen.after;
  for (BlockReader blocks(wal, chosen, &session);;) {
    ASSIGN_OR_RETURN(std::optional<storage::SealedBlock> stored, blocks.Next());
    if (!stored) return covered >= chosen.through;
    if (const Status opened = block.Open(*stored); !opened.ok()) {
      WarnOfDamage(chosen, stored->extent, opened);
      continue;
    }
    if (stored->extent.after <= covered) covered = stored->extent.last;
    // A replay leaves dead letters out. They were never delivered, and `deadletter retry` sends
    // them. But their good records may be readings that were left out.
    std::vector<storage::Range> dead;
    for (const storage::Sequence sequence : blocks.dead_letters()) {
      if (!in_full) dead.push_back({sequence, sequence});
    }
    const storage::Range wanted{std::max(chosen.after, stored->extent.after) + 1,
                                std::min(chosen.through, stored->extent.last)};
    for (const storage::Range& range : storage::Outside(dead, wanted)) {
      RETURN_IF_ERROR(appender.Add(chosen.origin, *stored, block, range));
    }
    progress.Show(appender.events());
  }
}

}  // namespace

Status ReplayLog(const Common& common, const ReplayArguments& arguments) {
  storage::Lane::Replay replay{arguments.in_full};
  if (!arguments.table.empty()) {
    ASSIGN_OR_RETURN(replay.table, TableOfReplay(arguments.table));
  }
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  // What is still pending would otherwise go reduced.
  ASSIGN_OR_RETURN(auto ranges, Select(outline, arguments.selection,
                                       replay.in_full ? Stage::kAny : Stage::kAcked));
  std::erase_if(ranges, [](const LaneRange& s) {
    return s.through <= s.after || !control::FromWire(s.lane).is_intake();
  });
  if (ranges.empty()) {
    return Fail(Code::kNotFound,
                "the log keeps no delivered event in that range. keep_delivered under [wal] keeps "
                "them; a hub can be read again with `forebay partition reset`");
  }
  std::int64_t numbers = 0;
  for (const LaneRange& chosen : ranges) numbers += chosen.through - chosen.after;
  if (!common.yes) {
    RETURN_IF_ERROR(Confirm(Describe(ranges) + (replay.table.empty()
                                                    ? "This sends them again, and so repeats rows."
                                                    : "This sends them to " + replay.table + ".")));
  }
  std::int64_t events = 0;
  bool whole = true;
  const auto replay_all = [&]() -> Status {
    ASSIGN_OR_RETURN(const auto session,
                     control::Session::Open(outline, control::Session::Purpose::kChange));
    Appender appender(*session, outline.wal, replay);
    Progress progress("Replaying", numbers);
    Status status;
    for (std::size_t i = 0; i < ranges.size() && status.ok(); ++i) {
      const Result<bool> all =
          ReplayRange(outline.wal, *session, ranges[i], replay.in_full, appender, progress);
      status = all.ok() ? appender.Flush() : all.status();
      whole = whole && all.value_or(false);
    }
    events = appender.events();
    return status;
  };
  Status status = replay_all();
  if (!whole)
    status.Update(Fail(Code::kDataLoss, "The rest is damaged, or has just left the log."));
  status.Update(common.json ? PrintJson({{"type", "replayed"}, {"events", events}})
                            : Print(fmt::format("{}Put {} in the log, to be sent again.\n",
                                                common.yes && whole ? Describe(ranges) : "",
                                                Counted(events, "event"))));
  return status;
}

Status CancelReplays(const Common& common, const Selection& selection) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  ASSIGN_OR_RETURN(const auto ranges, Select(outline, selection, Stage::kPending));
  std::int64_t events = 0;
  for (const LaneRange& range : ranges) {
    if (!range.lane.replay_in_full()) continue;
    ASSIGN_OR_RETURN(const auto session,
                     control::Session::Open(outline, control::Session::Purpose::kChange));
    wire::Command command;
    command.mutable_drop()->set_lane(range.lane.id());
    command.mutable_drop()->set_through(range.through);
    RETURN_IF_ERROR(session->Execute(command, [](const wire::Reply& /*none*/) { return Ok(); }));
    events += range.lane.pending_events();
  }
  return common.json ? PrintJson({{"type", "cancelled"}, {"events", events}})
                     : Print(fmt::format("Cancelled the replay in full of {}.\n",
                                         Counted(events, "event")));
}

}  // namespace forebay::cli
