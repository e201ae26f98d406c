// `wal export`, and `wal drop`, which frees what it has carried away.
#include <algorithm>

#include "base/text.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "relay/parts.h"
#include "storage/export_file.h"

namespace forebay::cli {
namespace {

struct Exported {
  std::int64_t events = 0;
  bool damaged = false;
  bool cut_short = false;
};

storage::Copy CopyOf(const Stretch& stretch) {
  return static_cast<storage::Copy>(stretch.lane.copy());
}

Status ExportStretch(const config::Wal& wal, const Stretch& stretch, std::int64_t max_size,
                     storage::ExportWriter& file, Exported& exported, Progress& progress) {
  constexpr std::int64_t kFramingBytes = 1024;
  storage::Block block;
  for (Pager pager(wal, stretch);;) {
    ASSIGN_OR_RETURN(std::optional<storage::SealedBlock> stored, pager.Next());
    if (!stored) return Ok();
    if (const Status opened = block.Open(*stored); !opened.ok()) {
      WarnOfDamage(stretch, stored->extent, opened);
      exported.damaged = true;
      continue;
    }
    if (stored->extent.after < stretch.after || stored->extent.last > stretch.through) {
      stored = block.Slice(stretch.after, stretch.through);
    }
    exported.cut_short = file.size() + std::ssize(stored->bytes) + kFramingBytes > max_size;
    if (exported.cut_short) return Ok();
    exported.events += stored->extent.events;
    RETURN_IF_ERROR(
        file.Add({stretch.lane.id(), stretch.origin, CopyOf(stretch), *std::move(stored)}));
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
Status CheckSameEvents(const config::Wal& wal, Stretch stretch, const Carried& carried) {
  if (carried.last_event <= stretch.after) return Ok();
  stretch.after = carried.last_event - 1;
  ASSIGN_OR_RETURN(const auto stored, Pager(wal, stretch).Next());
  if (!stored || stored->extent.after >= carried.last_event) return Ok();  // delivered meanwhile
  storage::Block block;
  RETURN_IF_ERROR(block.Open(*stored));
  const auto events = block.After(stretch.after);
  if (!events.empty() &&
      DigestOf(stretch.origin, events.front(), stored->extent.received_at_us) == carried.digest) {
    return Ok();
  }
  return Fail(Code::kFailedPrecondition,
              "the file has other events for {} than this log has, so nothing was dropped",
              stretch.Name());
}

Status KeepToExported(const config::Wal& wal, const std::string& name,
                      std::vector<Stretch>& stretches) {
  ASSIGN_OR_RETURN(storage::ExportReader file, storage::ExportReader::Open(name));
  std::map<storage::LaneId, Carried> carried;
  std::map<storage::LaneId, const Stretch*> by_lane;
  for (const Stretch& stretch : stretches) {
    carried.emplace(stretch.lane.id(), Carried{stretch.after});
    by_lane[stretch.lane.id()] = &stretch;
  }
  Progress progress("Checking " + name, file.size());
  RETURN_IF_ERROR(file.Read([&](const storage::ExportedBlock& from, const storage::Block& block) {
    progress.Show(file.position());
    const storage::Extent& extent = block.extent();
    // On the box that imported the file, a lane may have the same id and the same events.
    const Stretch* here = by_lane.contains(from.lane) ? by_lane[from.lane] : nullptr;
    if (here == nullptr || here->origin != from.origin || CopyOf(*here) != from.copy) return Ok();
    Carried& run = carried.at(from.lane);
    if (extent.after > run.through || extent.last <= run.through) return Ok();
    run.through = extent.last;
    if (extent.events == 0) return Ok();
    const storage::Event& last = block.After(extent.after).back();
    run.last_event = last.sequence;
    run.digest = DigestOf(from.origin, last, extent.received_at_us);
    return Ok();
  }));
  for (Stretch& stretch : stretches) {
    const Carried& run = carried.at(stretch.lane.id());
    if (run.through > stretch.lane.durable()) {
      return Fail(Code::kFailedPrecondition, "the file has more of {} than this log ever had",
                  stretch.Name());
    }
    RETURN_IF_ERROR(CheckSameEvents(wal, stretch, run));
    stretch.through = std::min(stretch.through, run.through);
  }
  return Ok();
}

Result<std::vector<Stretch>> ChooseDropped(const Common& common, const config::Outline& outline,
                                           const DropArguments& arguments) {
  if (arguments.exported.empty() && !arguments.stranded && arguments.selection.source.empty()) {
    return Fail(Code::kInvalidArgument, "give --exported FILE, --stranded, or a source");
  }
  if (arguments.stranded && !common.wal_folder.empty()) {
    return Fail(Code::kInvalidArgument, "--stranded needs the config, to know what is stranded");
  }
  ASSIGN_OR_RETURN(auto stretches, Select(outline, arguments.selection, Stage::kPending));
  if (!arguments.exported.empty()) {
    RETURN_IF_ERROR(KeepToExported(outline.wal, arguments.exported, stretches));
  }
  std::erase_if(stretches, [&](const Stretch& stretch) {
    return stretch.through <= stretch.after ||
           (arguments.stranded && !Stranded(outline, stretch.lane));
  });
  return stretches;
}

}  // namespace

Status ExportLog(const Common& common, const ExportArguments& arguments) {
  const auto max_size = arguments.max_size.empty() ? std::optional(storage::kLastPossible)
                                                   : ParseSize(Trim(arguments.max_size));
  if (!max_size) return Fail(Code::kInvalidArgument, "--max-size is written like 3GiB or 500MB");
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  ASSIGN_OR_RETURN(const auto stretches, Select(outline, arguments.selection, Stage::kPending));
  ASSIGN_OR_RETURN(storage::ExportWriter file, storage::ExportWriter::Create(arguments.file));
  Exported exported;
  {
    std::int64_t numbers = 0;
    for (const Stretch& s : stretches) numbers += std::max<std::int64_t>(0, s.through - s.after);
    Progress progress("Exporting", numbers);
    for (const Stretch& stretch : stretches) {
      RETURN_IF_ERROR(ExportStretch(outline.wal, stretch, *max_size, file, exported, progress));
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
  ASSIGN_OR_RETURN(const auto stretches, ChooseDropped(common, outline, arguments));
  const bool carried = !arguments.exported.empty();
  if (stretches.empty()) {
    Warn(carried ? "Nothing was dropped: the file does not hold the oldest pending events of any "
                   "partition here. They are gone already, or it is another log's."
                 : "Nothing was dropped: there is no such backlog.");
    return Ok();
  }
  if (!common.yes) {
    RETURN_IF_ERROR(Confirm(fmt::format(
        "{}This deletes them {}, and with them what is kept of those partitions' delivered events.",
        Describe(stretches),
        carried ? "here, leaving the export as the only copy" : "for good, undelivered")));
  }
  std::vector<wire::Loss> losses;
  const auto drop_all = [&]() -> Status {
    ASSIGN_OR_RETURN(const auto session,
                     control::Session::Open(outline, control::Session::Purpose::kChange));
    for (const Stretch& stretch : stretches) {
      wire::Command command;
      command.mutable_drop()->set_lane(stretch.lane.id());
      command.mutable_drop()->set_through(stretch.through);
      command.mutable_drop()->set_cause(carried ? relay::kCarriedCause : "given up by `wal drop`");
      RETURN_IF_ERROR(session->Execute(command, [&](const wire::Reply& reply) {
        losses.push_back(reply.loss());
        return Ok();
      }));
    }
    return session->Tidy();
  };
  Status status = drop_all();
  for (const wire::Loss& loss : losses) status.Update(PrintRange(common, "loss", loss));
  return status;
}

}  // namespace forebay::cli
