// `wal import` and `wal replay`, which both put blocks into lanes that send them.
#include <algorithm>

#include "base/text.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "storage/export/export_file.h"

namespace forebay::cli {
namespace {

using Purpose = control::Session::Purpose;

// Gathers blocks that follow one another into commands.
class Appender {
 public:
  Appender(control::Session& session, const config::Wal& wal, bool with_receipts)
      : session_(session),
        most_bytes_(std::min<std::int64_t>(wal.max_size / 64, 2 << 20)),
        with_receipts_(with_receipts) {}

  // Takes what `block`, opened from `stored`, has in `range`.
  Status Add(const storage::Origin& origin, storage::SealedBlock stored,
             const storage::Block& block, storage::Range range) {
    const storage::Extent whole = stored.extent;
    if (range.first > whole.after + 1 || range.last < whole.last) {
      stored = block.Slice(range.first - 1, range.last);
    }
    const storage::Extent extent = stored.extent;
    if (origin != origin_ || extent.after != last_ || bytes_ >= most_bytes_)
      RETURN_IF_ERROR(Flush());
    wire::Append& append = *command_.mutable_append();
    if (append.blocks().empty() && extent.events == 0) return Ok();
    origin_ = origin;
    last_ = extent.last;
    waiting_ += extent.events;
    bytes_ += std::ssize(stored.bytes);
    *append.add_blocks() = control::ToWire(std::move(stored));
    if (!with_receipts_ || extent.events == 0) return Ok();
    const storage::Event& event = block.After(extent.after)[extent.events - 1];
    *append.mutable_receipt() = control::ToWire(
        storage::Receipt{DigestOf(origin, event), {append.blocks(0).after() + 1, event.sequence}});
    return Ok();
  }

  Status Flush() {
    if (command_.append().blocks().empty()) return Ok();
    *command_.mutable_append()->mutable_origin() = control::ToWire(origin_);
    RETURN_IF_ERROR(session_.Execute(command_, [](const auto& /*none*/) { return Ok(); }));
    command_.Clear();
    events_ += std::exchange(waiting_, 0);
    bytes_ = 0;
    return Ok();
  }

  // Those that are durable.
  std::int64_t events() const { return events_; }

 private:
  control::Session& session_;
  const std::int64_t most_bytes_;
  const bool with_receipts_;
  wire::Command command_;
  storage::Origin origin_;
  storage::Sequence last_ = storage::kBeforeFirst;
  std::int64_t bytes_ = 0;
  std::int64_t waiting_ = 0;
  std::int64_t events_ = 0;
};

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
                     control::Session::Open(outline_, Purpose::kCreateOrChange));
    Appender appender(*session, outline_.wal, /*with_receipts=*/true);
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

// False if some of the range could not be read.
Result<bool> ReplayRange(const config::Wal& wal, control::Session& session, const LaneRange& chosen,
                         Appender& appender, Progress& progress) {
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
    // them.
    std::vector<storage::Range> dead;
    for (const storage::Sequence sequence : blocks.dead_letters())
      dead.push_back({sequence, sequence});
    const storage::Range wanted{std::max(chosen.after, stored->extent.after) + 1,
                                std::min(chosen.through, stored->extent.last)};
    for (const storage::Range& range : storage::Outside(dead, wanted)) {
      RETURN_IF_ERROR(appender.Add(chosen.origin, *stored, block, range));
    }
    progress.Show(appender.events());
  }
}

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

Status ReplayLog(const Common& common, const Selection& selection) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  ASSIGN_OR_RETURN(auto ranges, Select(outline, selection, Stage::kAcked));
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
    RETURN_IF_ERROR(Confirm(Describe(ranges) + "This sends them again, and so repeats rows."));
  }
  std::int64_t events = 0;
  bool whole = true;
  const auto replay_all = [&]() -> Status {
    ASSIGN_OR_RETURN(const auto session, control::Session::Open(outline, Purpose::kChange));
    Appender appender(*session, outline.wal, /*with_receipts=*/false);
    Progress progress("Replaying", numbers);
    Status status;
    for (std::size_t i = 0; i < ranges.size() && status.ok(); ++i) {
      const Result<bool> all = ReplayRange(outline.wal, *session, ranges[i], appender, progress);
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

}  // namespace forebay::cli
