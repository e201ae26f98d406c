#include "relay/ledger/oldest.h"

#include <deque>
#include <set>

namespace forebay::relay {
namespace {

constexpr std::size_t kBlocksPerRead = 32;

}  // namespace

Result<std::vector<BlockRun>> ChooseOldest(const storage::LogReader& reader,
                                           std::vector<BlockRun> runs, std::int64_t bytes) {
  std::vector<std::deque<storage::IndexedBlock>> ahead(runs.size());
  std::set<std::pair<std::int64_t, std::size_t>> by_age;
  const auto look_ahead = [&](std::size_t i) -> Status {
    if (runs[i].last >= runs[i].lane.durable.sequence) return Ok();
    if (ahead[i].empty()) {
      ASSIGN_OR_RETURN(const auto blocks, reader.Index(runs[i].lane, runs[i].last, kBlocksPerRead));
      ahead[i].assign(blocks.begin(), blocks.end());
    }
    const storage::Extent& extent = ahead[i].front().entry.extent;
    by_age.emplace(extent.received_at_us + runs[i].lane.times.ShiftOf(extent.last), i);
    return Ok();
  };
  for (std::size_t i = 0; i < runs.size(); ++i) RETURN_IF_ERROR(look_ahead(i));

  while (bytes > 0 && !by_age.empty()) {
    const std::size_t i = by_age.extract(by_age.begin()).value().second;
    BlockRun& run = runs[i];
    const storage::IndexedBlock block = ahead[i].front();
    ahead[i].pop_front();
    const storage::Extent& extent = block.entry.extent;
    if (extent.after < run.after && run.after > run.lane.acked()) {
      run.after = extent.last;
    } else {
      if (run.last == run.after) run.first = block.entry;
      // A block with no events stands for a range that is gone already.
      const std::int64_t freed =
          extent.events == 0 ? 0 : block.bytes + storage::kBlockOverheadBytes;
      run.bytes += freed;
      bytes -= freed;
    }
    run.last = extent.last;
    RETURN_IF_ERROR(look_ahead(i));
  }
  std::erase_if(runs, [](const BlockRun& run) { return run.bytes == 0; });
  return runs;
}

}  // namespace forebay::relay
