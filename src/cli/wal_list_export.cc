#include <algorithm>
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "storage/export/export_file.h"

namespace forebay::cli {
namespace {

// What an export has of one lane.
struct Content {
  storage::Origin origin;
  storage::Range range;
  std::int64_t first_received_at_us = 0;
  std::int64_t last_received_at_us = 0;
  std::int64_t events = 0;
};

}  // namespace

Status ListExport(const Common& common, const std::string& file) {
  ASSIGN_OR_RETURN(storage::ExportReader reader, storage::ExportReader::Open(file));
  std::map<storage::LaneId, Content> lanes;
  {
    Progress progress("Checking " + file, reader.size());
    RETURN_IF_ERROR(reader.Read([&](const storage::ExportedBlock& from,
                                    const storage::Block& block) {
      progress.Show(reader.position());
      const storage::Extent& extent = block.extent();
      Content& content =
          lanes
              .try_emplace(from.lane,
                           Content{from.origin, {extent.after + 1}, extent.received_at_us})
              .first->second;
      content.range.last = extent.last;
      content.last_received_at_us = std::max(extent.received_at_us, block.last_received_at_us());
      content.events += extent.events;
      return Ok();
    }));
  }
  std::vector<std::vector<std::string>> rows = {
      {"SOURCE", "TYPE", "PARTITION", "FIRST", "LAST", "EVENTS", "RECEIVED FROM", "TO"}};
  for (const auto& [id, content] : lanes) {
    const auto& [origin, range, from_us, to_us, events] = content;
    rows.push_back({origin.source, origin.kind, origin.partition, std::to_string(range.first),
                    std::to_string(range.last), std::to_string(events), FormatMicros(from_us),
                    FormatMicros(to_us)});
    if (!common.json) continue;
    RETURN_IF_ERROR(PrintJson({{"type", "exported_lane"},
                               {"source", origin.source},
                               {"source_type", origin.kind},
                               {"partition", origin.partition},
                               {"first", range.first},
                               {"last", range.last},
                               {"events", events},
                               {"first_received_at", FormatMicros(from_us)},
                               {"last_received_at", FormatMicros(to_us)}}));
  }
  return common.json ? Ok() : PrintTable(rows);
}

}  // namespace forebay::cli
