// `wal import`.
#include <algorithm>

#include "base/text.h"
#include "cli/appender.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "storage/export/export_file.h"

namespace forebay::cli {
namespace {

class Importer {
 public:
  Importer(const config::Outline& outline, const ImportArguments& arguments,
           storage::ExportReader& file)
      : outline_(outline), arguments_(arguments), file_(file) {}

  // Reads the whole file, and finds what earlier imports have taken of it.
  Status Check() {
    std::map<std::pair<std::uint64_t, storage::Sequence>, storage::Range> receipts;
    std::set<storage::Sequence> ends;
    wire::Command command;
    command.mutable_list_receipts();
    const Status listed = control::RunCommand(outline_.wal, command, [&](const wire::Reply& reply) {
      const storage::Receipt receipt = control::FromWire(reply.receipt());
      receipts[{receipt.digest, receipt.range.last}] = receipt.range;
      if (!arguments_.again) ends.insert(receipt.range.last);
      return Ok();
    });
    if (listed.code() != Code::kNotFound) RETURN_IF_ERROR(listed);
    Progress progress("Checking " + arguments_.file, file_.size());
    return file_.Read([&](storage::ExportedBlock from, const storage::Block& block) {
      progress.Show(file_.position());
      RETURN_IF_ERROR(ChooseSource(from.origin));
      const storage::Extent& extent = block.extent();
      in_file_ += extent.events;
      for (const storage::Event& event : block.After(extent.after)) {
        if (!ends.contains(event.sequence)) continue;
        for (const auto digest :
             {DigestOf(from.origin, event), DigestWithTimeOf(from.origin, event)}) {
          const auto found = receipts.find({digest, event.sequence});
          if (found != receipts.end()) taken_[from.lane].push_back(found->second);
        }
      }
      return Ok();
    });
  }

  // Returns how many events it has added. The log is closed again by then.
  Result<std::int64_t> Copy() {
    ASSIGN_OR_RETURN(const auto session,
                     control::Session::Open(outline_, control::Session::Purpose::kCreateOrChange));
    Appender appender(*session, outline_.wal);
    const Status copied = CopyInto(appender);
    if (copied.ok()) return appender.events();
    return Fail(copied.code(),
                "{}, after {}. Run this again when that is fixed; it goes on from there",
                Message(copied), Counted(appender.events(), "event"));
  }

  std::int64_t in_file() const { return in_file_; }

 private:
  Status CopyInto(Appender& appender) {
    Progress progress("Importing", file_.size());
    RETURN_IF_ERROR(file_.Read([&](storage::ExportedBlock from, const storage::Block& block) {
      progress.Show(file_.position());
      RETURN_IF_ERROR(ChooseSource(from.origin));
      const storage::Range whole{block.extent().after + 1, block.extent().last};
      std::vector<storage::Range> taken;
      std::ranges::copy_if(taken_[from.lane], std::back_inserter(taken), [&](const auto& range) {
        return range.first <= whole.last && range.last >= whole.first;
      });
      for (const storage::Range& range : storage::Outside(taken, whole)) {
        RETURN_IF_ERROR(appender.Add(from.origin, from.block, block, range));
      }
      return Ok();
    }));
    return appender.Flush();
  }
  // Names the source that will send these events. Their rows keep the identity that they had.
  Status ChooseSource(storage::Origin& origin) {
    if (!arguments_.as.empty()) {
      if (only_source_.empty()) only_source_ = origin.source;
      if (only_source_ != origin.source) {
        return Fail(Code::kInvalidArgument, "--as needs a file with one source; export each alone");
      }
      origin.source = Trim(arguments_.as);
    }
    const config::Source* source = outline_.Find(origin.source);
    if (source == nullptr || source->rows.kind != origin.kind) {
      return Fail(Code::kInvalidArgument,
                  "the config has no source {} of type {}, whose table these events would go to. "
                  "Add one, or name another with --as",
                  Printable(origin.source), Printable(origin.kind));
    }
    origin.source = source->name;
    return Ok();
  }

  const config::Outline& outline_;
  const ImportArguments& arguments_;
  storage::ExportReader& file_;
  std::string only_source_;
  std::map<storage::LaneId, std::vector<storage::Range>> taken_;  // by the file's lanes
  std::int64_t in_file_ = 0;
};

}  // namespace

Status ImportLog(const Common& common, const ImportArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  ASSIGN_OR_RETURN(storage::ExportReader file, storage::ExportReader::Open(arguments.file));
  Importer importer(outline, arguments, file);
  RETURN_IF_ERROR(Within("nothing was imported", importer.Check()));
  ASSIGN_OR_RETURN(const std::int64_t events, importer.Copy());
  const std::int64_t known = importer.in_file() - events;
  if (common.json) {
    return PrintJson({{"type", "imported"}, {"events", events}, {"known_events", known}});
  }
  return Print(fmt::format(
      "Imported {}{}.\n", Counted(events, "event"),
      known == 0
          ? ""
          : fmt::format("; {} had been imported before, and --again takes those too", known)));
}

}  // namespace forebay::cli
