// `wal export`, and `wal drop`, which frees what it has carried away.
#include <algorithm>

#include "base/text.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "relay/ledger/causes.h"
#include "storage/export/export_file.h"

namespace forebay::cli {
namespace {

struct Exported {
  std::int64_t events = 0;
  bool damaged = false;
  bool cut_short = false;
};

// An export tells only replays and imports apart from other lanes.
storage::Purpose CopyOf(const LaneRange& range) {
  const storage::Purpose purpose = control::FromWire(range.lane).purpose;
  return purpose <= storage::Purpose::kImport ? purpose : storage::Purpose::kIntake;
}

Status ExportRange(const config::Wal& wal, const LaneRange& range, std::int64_t max_size,
                   storage::ExportWriter& file, Exported& exported, Progress& progress) {
  constexpr std::int64_t kFramingBytes = 1024;
  storage::Block block;
  for (BlockReader blocks(wal, range);;) {
    ASSIGN_OR_RETURN(std::optional<storage::SealedBlock> stored, blocks.Next());
    if (!stored) return Ok();
    if (const Status opened = block.Open(*stored); !opened.ok()) {
      WarnOfDamage(range, stored->extent, opened);
      exported.damaged = true;
      continue;
    }
    if (stored->extent.after < range.after || stored->extent.last > range.through) {
      stored = block.Slice(range.after, range.through);
    }
    exported.cut_short = file.size() + std::ssize(stored->bytes) + kFramingBytes > max_size;
    if (exported.cut_short) return Ok();
    exported.events += stored->extent.events;
    RETURN_IF_ERROR(file.Add({range.lane.id(), range.origin, CopyOf(range), *std::move(stored)}));
    progress.Show(exported.events);
  }
}

// What an export holds of a lane from its acked position on, with no block left out.
struct Carried {
  storage::Sequence through;
  storage::Sequence last_event = storage::kBeforeFirst;
  std::uint64_t digest = 0;
};

// A copy of this disk may have given the same numbers to other events.
Status CheckSameEvents(const config::Wal& wal, LaneRange range, const Carried& carried) {
  if (carried.last_event <= range.after) return Ok();
  range.after = carried.last_event - 1;
  ASSIGN_OR_RETURN(const auto stored, BlockReader(wal, range).Next());
  if (!stored || stored->extent.after >= carried.last_event) return Ok();  // delivered meanwhile
  storage::Block block;
  RETURN_IF_ERROR(block.Open(*stored));
  const auto events = block.After(range.after);
  if (!events.empty() && DigestOf(range.origin, events.front()) == carried.digest) {
    return Ok();
  }
  return Fail(Code::kFailedPrecondition,
              "the file has other events for {} than this log has, so nothing was dropped",
              range.Name());
}

Status KeepToExported(const config::Wal& wal, const std::string& name,
                      std::vector<LaneRange>& ranges) {
  ASSIGN_OR_RETURN(storage::ExportReader file, storage::ExportReader::Open(name));
  std::map<storage::LaneId, Carried> carried;
  std::map<storage::LaneId, const LaneRange*> by_lane;
  for (const LaneRange& range : ranges) {
    carried.emplace(range.lane.id(), Carried{range.after});
    by_lane[range.lane.id()] = &range;
  }
  Progress progress("Checking " + name, file.size());
  RETURN_IF_ERROR(file.Read([&](const storage::ExportedBlock& from, const storage::Block& block) {
    progress.Show(file.position());
    const storage::Extent& extent = block.extent();
    // On the box that imported the file, a lane may have the same id and the same events.
    const LaneRange* here = by_lane.contains(from.lane) ? by_lane[from.lane] : nullptr;
    if (here == nullptr || here->origin != from.origin || CopyOf(*here) != from.purpose)
      return Ok();
    Carried& run = carried.at(from.lane);
    if (extent.after > run.through || extent.last <= run.through) return Ok();
    run.through = extent.last;
    if (extent.events == 0) return Ok();
    const storage::Event& last = block.After(extent.after).back();
    run.last_event = last.sequence;
    run.digest = DigestOf(from.origin, last);
    return Ok();
  }));
  for (LaneRange& range : ranges) {
    const Carried& run = carried.at(range.lane.id());
    if (run.through > range.lane.durable()) {
      return Fail(Code::kFailedPrecondition, "the file has more of {} than this log ever had",
                  range.Name());
    }
    RETURN_IF_ERROR(CheckSameEvents(wal, range, run));
    range.through = std::min(range.through, run.through);
  }
  return Ok();
}

Result<std::vector<LaneRange>> ChooseDropped(const Common& common, const config::Outline& outline,
                                             const DropArguments& arguments) {
  if (arguments.exported.empty() && !arguments.stranded && arguments.selection.source.empty()) {
    return Fail(Code::kInvalidArgument, "give --exported FILE, --stranded, or a source");
  }
  if (arguments.stranded && !common.wal_folder.empty()) {
    return Fail(Code::kInvalidArgument, "--stranded needs the config, to know what is stranded");
  }
  ASSIGN_OR_RETURN(auto ranges, Select(outline, arguments.selection, Stage::kPending));
  if (!arguments.exported.empty()) {
    RETURN_IF_ERROR(KeepToExported(outline.wal, arguments.exported, ranges));
  }
  std::erase_if(ranges, [&](const LaneRange& range) {
    return range.through <= range.after || (arguments.stranded && !Stranded(outline, range.lane));
  });
  return ranges;
}

}  // namespace

Status ExportLog(const Common& common, const ExportArguments& arguments) {
  const auto max_size = arguments.max_size.empty() ? std::optional(storage::kLastPossible)
                                                   : ParseSize(Trim(arguments.max_size));
  if (!max_size) return Fail(Code::kInvalidArgument, "--max-size is written like 3GiB or 500MB");
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  ASSIGN_OR_RETURN(const auto ranges, Select(outline, arguments.selection, Stage::kPending));
  ASSIGN_OR_RETURN(storage::ExportWriter file, storage::ExportWriter::Create(arguments.file));
  Exported exported;
  {
    std::int64_t numbers = 0;
    for (const LaneRange& s : ranges) numbers += std::max<std::int64_t>(0, s.through - s.after);
    Progress progress("Exporting", numbers);
    for (const LaneRange& range : ranges) {
      RETURN_IF_ERROR(ExportRange(outline.wal, range, *max_size, file, exported, progress));
      if (exported.cut_short) break;
    }
    if (exported.events == 0) {
      return Fail(
          Code::kNotFound, "{}, so no file was written",
          exported.cut_short ? "not one block fits in --max-size" : "there is no such backlog");
    }
    RETURN_IF_ERROR(file.Finish());
  }
  RETURN_IF_ERROR(
      common.json
          ? PrintJson({{"type", "exported"},
                       {"file", arguments.file},
                       {"events", exported.events},
                       {"bytes", file.size()},
                       {"complete", !exported.cut_short && !exported.damaged}})
          : Print(fmt::format(
                "Exported {} to {} ({}){}.\nThey are still in the log. Once they are imported, "
                "`forebay wal drop --exported {}` frees them.\n",
                Counted(exported.events, "event"), arguments.file, FormatBytes(file.size()),
                exported.cut_short ? "; more did not fit" : "", arguments.file)));
  return exported.damaged ? Fail(Code::kDataLoss, "The damaged ranges were left out.") : Ok();
}

Status DropBacklog(const Common& common, const DropArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  ASSIGN_OR_RETURN(const auto ranges, ChooseDropped(common, outline, arguments));
  const bool carried = !arguments.exported.empty();
  if (ranges.empty()) {
    Warn(carried ? "Nothing was dropped: the file does not hold the oldest pending events of any "
                   "partition here. They are gone already, or it is another log's."
                 : "Nothing was dropped: there is no such backlog.");
    return Ok();
  }
  if (!common.yes) {
    RETURN_IF_ERROR(Confirm(fmt::format(
        "{}This deletes them {}, and with them what is kept of those partitions' delivered events.",
        Describe(ranges),
        carried ? "here, leaving the export as the only copy" : "for good, undelivered")));
  }
  std::vector<wire::Loss> losses;
  const auto drop_all = [&]() -> Status {
    ASSIGN_OR_RETURN(const auto session,
                     control::Session::Open(outline, control::Session::Purpose::kChange));
    for (const LaneRange& range : ranges) {
      wire::Command command;
      command.mutable_drop()->set_lane(range.lane.id());
      command.mutable_drop()->set_through(range.through);
      command.mutable_drop()->set_carried_away(carried);
      RETURN_IF_ERROR(session->Execute(command, [&](const wire::Reply& reply) {
        losses.push_back(reply.loss());
        return Ok();
      }));
    }
    return session->FreeRoom();
  };
  Status status = drop_all();
  for (const wire::Loss& loss : losses) status.Update(PrintRange(common, "loss", loss));
  return status;
}

}  // namespace forebay::cli
