// `wal cat` and `wal tail`.
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "app/registry.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "rows/table/preview.h"
#include "rows/table/reduced_preview.h"
#include "zerobus/catalog.h"

namespace forebay::cli {
namespace {

constexpr int kFollowEveryMs = 200;

// Makes each event's line, or a line for each of its rows.
class Formatter {
 public:
  Formatter(const Common& common, const config::Outline& outline, const CatArguments& arguments)
      : json_(common.json),
        outline_(outline),
        as_rows_(arguments.as_rows),
        in_full_(arguments.in_full) {}

  // The rows of the windows that are still open at the end of a range.
  std::string EndRange(const LaneRange& range) {
    std::string lines;
    const auto tables = tables_.find(range.origin.source);
    if (tables == tables_.end()) return lines;
    for (const Table& table : tables->second) {
      if (table.reduced) table.reduced->End(Printer(table, {{"source", tables->first}}, lines));
    }
    return lines;
  }

  Result<std::string> Line(const LaneRange& range, const storage::Event& event, bool dead_letter) {
    const char* state = event.sequence > range.lane.acked() ? "pending" : "acked";
    if (dead_letter) state = "dead_letter";
    const storage::Origin& origin = range.origin;
    Json line = {{"source", origin.source},
                 {"partition", origin.partition},
                 {"lane", range.lane.id()},
                 {"sequence", event.sequence},
                 {"received_at", FormatMicros(event.received_at_us)},
                 {"state", state}};
    if (as_rows_) return RowLines(origin, event, line);
    line["event"] = Json::parse(events_(origin, event));
    if (json_) return JsonLine(line);
    const Json& described = line["event"];
    const bool binary = described.value("body_encoding", "") == "base64";
    return Printable(fmt::format("{} {} {} {} {} {}{}", origin.source, origin.partition,
                                 event.sequence, FormatMicros(event.received_at_us), state,
                                 binary ? "base64:" : "", described.value("body", ""))) +
           "\n";
  }

 private:
  struct Table {
    std::string name;  // empty if the source has no other
    rows::RowPreview preview;
    std::unique_ptr<rows::ReducedPreview> reduced;  // in its place, if that applies
  };

  static rows::OnRow Printer(const Table& table, Json about_event, std::string& lines) {
    return [&, about_event = std::move(about_event)](std::size_t record,
                                                     const Result<std::string>& row) {
      // No column can have this name. Without routes, a line is exactly the row.
      Json line = table.name.empty() ? Json::object() : Json{{"@table", table.name}};
      line.update(row.ok() ? Json::parse(*row) : about_event);
      if (!row.ok()) line.update({{"record_index", record}, {"bad_event", Message(row.status())}});
      lines += JsonLine(line);
    };
  }

  Result<std::string> RowLines(const storage::Origin& origin, const storage::Event& event,
                               const Json& about_event) {
    if (!tables_.contains(origin.source)) {
      ASSIGN_OR_RETURN(tables_[origin.source], TablesOf(origin.source));
    }
    std::string lines;
    for (const Table& table : tables_[origin.source]) {
      const rows::OnRow print = Printer(table, about_event, lines);
      table.reduced ? table.reduced->Add(origin, event, print)
                    : table.preview(origin, event, print);
    }
    return lines;
  }

  Result<std::vector<Table>> TablesOf(const std::string& name) const {
    const config::Source* source = outline_.Find(name);
    if (source == nullptr) {
      return Fail(Code::kInvalidArgument, "--row needs a config that has the source {}",
                  Printable(name));
    }
    std::vector<Table> tables;
    for (const config::Source* to : DestinationsOf(*source)) {
      const auto columns = to->rows.takes_columns_from_table()
                               ? zerobus::CachedColumns(outline_.wal.path, *to)
                               : std::vector<config::Column>();
      if (!columns.ok()) {
        return Fail(Code::kFailedPrecondition,
                    "source {} takes its columns from {}, which the relay has not yet reached",
                    to->full_name(), to->table);
      }
      Table& table = tables.emplace_back(Table{source->routes.empty() ? "" : to->table});
      if (to->rows.reducing && !in_full_) {
        ASSIGN_OR_RETURN(table.reduced,
                         rows::ReducedPreview::Make(app::EventFormats(), to->rows, *columns));
      } else {
        ASSIGN_OR_RETURN(table.preview,
                         rows::PreviewRows(app::EventFormats(), to->rows.of_records(), *columns));
      }
    }
    return tables;
  }

  const bool json_;
  const config::Outline& outline_;
  const bool as_rows_;
  const bool in_full_;
  rows::EventPreview events_ = rows::PreviewEvents(app::EventFormats());
  std::map<std::string, std::vector<Table>> tables_;  // by source
};

// Turns ranges into lines, and remembers whether any of it was damaged.
class Reader {
 public:
  using OnLine = std::function<Status(std::int64_t received_at_us, std::string line)>;

  Reader(const Common& common, const config::Outline& outline, const CatArguments& arguments)
      : wal_(outline.wal), formatter_(common, outline, arguments) {}

  Status Read(const LaneRange& range, const OnLine& on_line) {
    BlockReader blocks(wal_, range);
    for (storage::Sequence covered = range.after; covered < range.through;) {
      ASSIGN_OR_RETURN(const std::optional<storage::SealedBlock> stored, blocks.Next());
      if (const auto gone = stored ? stored->extent.after : range.through; gone > covered) {
        Warn(fmt::format("{} sequence {} to {} left the log before it could be shown", range.Name(),
                         covered + 1, gone));
      }
      if (!stored) break;
      const storage::Extent& extent = stored->extent;
      covered = extent.last;
      if (const Status opened = block_.Open(*stored); !opened.ok()) {
        WarnOfDamage(range, extent, opened);
        damaged_ = true;
        continue;
      }
      for (const storage::Event& event : block_.After(range.after)) {
        if (event.sequence > range.through) break;
        const bool dead = std::ranges::binary_search(blocks.dead_letters(), event.sequence);
        ASSIGN_OR_RETURN(std::string line, formatter_.Line(range, event, dead));
        RETURN_IF_ERROR(on_line(event.received_at_us, std::move(line)));
      }
    }
    return Ok();
  }

  std::string EndRange(const LaneRange& range) { return formatter_.EndRange(range); }
  Status outcome() const { return damaged_ ? Status(Code::kDataLoss, "") : Ok(); }

 private:
  const config::Wal& wal_;
  Formatter formatter_;
  storage::Block block_;
  bool damaged_ = false;
};

Status PrintNewest(Reader& reader, const std::vector<LaneRange>& ranges, std::int64_t count) {
  std::multimap<std::int64_t, std::string> newest;
  for (const LaneRange& whole : ranges) {
    // Holes in the numbering make it necessary to look further back.
    std::deque<std::pair<std::int64_t, std::string>> lines;
    LaneRange end = whole;
    for (std::int64_t reach = count; std::ssize(lines) < count; reach *= 2) {
      end.after = whole.through - std::min(reach, whole.through - whole.after);
      lines.clear();
      RETURN_IF_ERROR(reader.Read(end, [&](std::int64_t received_at_us, std::string line) {
        lines.emplace_back(received_at_us, std::move(line));
        if (std::ssize(lines) > count) lines.pop_front();
        return Ok();
      }));
      if (end.after == whole.after) break;
    }
    newest.insert(lines.begin(), lines.end());
    while (std::ssize(newest) > count) newest.erase(newest.begin());
  }
  for (const auto& [received_at_us, line] : newest) RETURN_IF_ERROR(Print(line));
  return Ok();
}

// Returns false as soon as the reader of the output has gone, even if there is nothing to write.
bool WaitToLookAgain() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return ::poll(&output, 1, kFollowEveryMs) <= 0;
}

// The relay may stop and start meanwhile.
bool Passing(const Status& status) { return status.code() == Code::kUnavailable; }

Status Follow(Reader& reader, const config::Outline& outline, const CatArguments& arguments,
              const std::vector<LaneRange>& shown) {
  std::map<storage::LaneId, storage::Sequence> shown_through;
  for (const LaneRange& range : shown) shown_through[range.lane.id()] = range.through;
  Selection selection = arguments.selection;
  selection.since.clear();
  while (WaitToLookAgain()) {
    Result<std::vector<LaneRange>> ranges = Select(outline, selection, Stage::kAny);
    if (Passing(ranges.status())) continue;
    RETURN_IF_ERROR(ranges.status());
    for (LaneRange& range : *ranges) {
      auto& through = shown_through.try_emplace(range.lane.id(), range.after).first->second;
      range.after = std::max(through, selection.from - 1);
      Status printed;
      const Status read = reader.Read(
          range, [&](std::int64_t, const std::string& line) { return printed = Print(line); });
      if (!printed.ok() || (!read.ok() && !Passing(read))) return read;
      if (read.ok()) through = range.through;
    }
  }
  return Ok();
}

}  // namespace

Status CatLog(const Common& common, const CatArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common, arguments.as_rows));
  ASSIGN_OR_RETURN(const auto ranges, Select(outline, arguments.selection,
                                             arguments.pending ? Stage::kPending : Stage::kAny));
  Reader reader(common, outline, arguments);
  std::int64_t printed = 0;
  for (const LaneRange& range : ranges) {
    const Status read = reader.Read(range, [&](std::int64_t, const std::string& line) {
      RETURN_IF_ERROR(Print(line));
      return ++printed == arguments.limit ? Status(Code::kCancelled, "") : Ok();
    });
    if (read.code() != Code::kCancelled) RETURN_IF_ERROR(read);
    RETURN_IF_ERROR(Print(reader.EndRange(range)));
    if (!read.ok()) break;
  }
  if (printed == 0 && ::isatty(STDERR_FILENO) == 1) {
    Warn(
        "The log has no such event. Delivered events are deleted, unless keep_delivered is set "
        "under [wal].");
  }
  return reader.outcome();
}

Status TailLog(const Common& common, const CatArguments& arguments) {
  constexpr std::int64_t kUsualCount = 10;
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common, arguments.as_rows));
  ASSIGN_OR_RETURN(const auto ranges, Select(outline, arguments.selection, Stage::kAny));
  // A few events do not show what reducing makes of them.
  Reader reader(common, outline, {.as_rows = arguments.as_rows, .in_full = true});
  RETURN_IF_ERROR(PrintNewest(reader, ranges, arguments.limit.value_or(kUsualCount)));
  if (arguments.follow) RETURN_IF_ERROR(Follow(reader, outline, arguments, ranges));
  return reader.outcome();
}

}  // namespace forebay::cli
