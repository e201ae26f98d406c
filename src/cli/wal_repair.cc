#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/session.h"

namespace forebay::cli {

Status VerifyLog(const Common& common) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  wire::Command command;
  command.mutable_verify();
  std::int64_t ranges = 0;
  std::optional<Progress> progress;
  const Status status = control::RunCommand(outline.wal, command, [&](const wire::Reply& reply) {
    if (reply.has_percent_done()) {
      if (!progress) progress.emplace("Verifying", 100);
      progress->Show(reply.percent_done());
      return Ok();
    }
    progress.reset();
    ++ranges;
    // The exit status must tell of the damage even if nobody reads this.
    PrintRange(common, "damage", reply.loss()).IgnoreError();
    return Ok();
  });
  progress.reset();
  if (storage::IsStoreDamage(status)) {
    return Fail(status.code(),
                "{}\nThe relay rebuilds it by itself; so does `forebay wal salvage`.",
                Message(status));
  }
  RETURN_IF_ERROR(status);
  if (ranges == 0) return common.json ? Ok() : Print("No damage was found.\n");
  return Fail(Code::kDataLoss,
              "Found {}. The relay fetches a hub's events again, and records the rest as lost.",
              Counted(ranges, "damaged range"));
}

Status SalvageLog(const Common& common) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  ASSIGN_OR_RETURN(const storage::Salvaged salvaged, control::SalvageStopped(outline.wal));
  for (const storage::Skip& range : salvaged.missing) {
    RETURN_IF_ERROR(PrintRange(common, "damage", control::ToWire(range)));
  }
  if (salvaged.unplaced_blocks > 0)
    return Fail(Code::kDataLoss, "{}", control::DescribeUnplaced(salvaged));
  if (!salvaged.kept_everything)
    Warn("The volume had no room for a second copy, so only the damaged files were kept.");
  if (common.json)
    return PrintJson({{"type", "salvaged"}, {"original", salvaged.original.string()}});
  return Print(
      fmt::format("Rebuilt the log, with {} missing. Delete the original, {}, when you no "
                  "longer want it.\n",
                  Counted(std::ssize(salvaged.missing), "range"), salvaged.original.string()));
}

}  // namespace forebay::cli
