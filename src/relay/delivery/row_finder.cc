#include "relay/delivery/row_finder.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// It bounds the work of one call when events give no rows.
constexpr std::size_t kMaxBlocksSearched = 64;
constexpr std::size_t kMaxRangesAhead = 64;

}  // namespace

Request RowFinder::Find(RowId from, const Wanted& wanted, BatchWriter& batch) {
  LaneProgress* progress = scheduler_.Find(from.lane);
  Request request = progress == nullptr ? Request() : FindInLane(*progress, from, wanted, batch);
  encoder_.EndBatch();
  return request;
}

Request RowFinder::FindInLane(LaneProgress& progress, RowId from, const Wanted& wanted,
                              BatchWriter& batch) {
  const storage::Lane& lane = progress.lane;
  Sequence after = std::max(from.sequence - 1, progress.cursor.acked.sequence);
  for (std::size_t blocks = 0; blocks < kMaxBlocksSearched; ++blocks) {
    for (const storage::Range& passed : progress.cursor.ahead) {
      if (passed.first <= after + 1) after = std::max(after, passed.last);
    }
    if (reducer_ != nullptr) after = reducer_->SkipRowless(progress, after);
    if (after >= lane.durable.sequence) break;
    Result<storage::IndexEntry> entry = context_.log.reader().Locate(lane, after);
    if (!entry.ok()) break;
    const bool loaded = events_.Load(lane, after, *entry).ok();
    const Sequence first = std::exchange(after, entry->extent.last) + 1;
    if (!loaded) continue;
    const RowId start{from.lane, first, first == from.sequence ? from.record : 0};
    if (Request request = FindInBlock(progress, start, wanted, batch); !request.empty())
      return request;
  }
  return {};
}

Request RowFinder::FindInBlock(LaneProgress& progress, RowId from, const Wanted& wanted,
                               BatchWriter& batch) {
  Sequence previous = from.sequence - 1;
  for (const storage::Event& event : events_.block().After(previous)) {
    const storage::Range with_holes{std::exchange(previous, event.sequence) + 1, event.sequence};
    if (progress.Delivered(event.sequence) &&
        (reducer_ == nullptr ||
         reducer_->Foresee(progress, event.sequence) != Reducer::Outlook::kSomeRow))
      continue;
    // The caller takes an empty request to mean that there is no row, so it must not wait.
    const std::optional<EventOpener::Opened> opened =
        events_.Open(progress.lane.origin, event, SharedReader::Patience::kSplitForOneStep);
    FOREBAY_CHECK(opened.has_value());
    const std::span<const Fate> fates = opened->fates;
    if (std::ranges::count(fates, Fate::kRow) == 0) PassRowless(progress, with_holes, *opened);
    std::int64_t record =
        event.sequence == from.sequence ? std::min(from.record, std::ssize(fates) - 1) : 0;
    if (event.sequence - 1 == progress.cursor.acked.sequence)
      record = std::max(record, progress.at_cursor.settled.records);
    for (record = std::max<std::int64_t>(record, 0); record < std::ssize(fates); ++record) {
      const RowId row{from.lane, event.sequence, record};
      if (fates[record] == Fate::kRow && wanted(row) && TryToAdd(progress, row, batch))
        return {.rows = 1,
                .bytes = batch.bytes(),
                .last_row = row,
                .out_of_turn = true,
                // A reducer must still meet the row in its turn.
                .only_row_of_event = fates.size() == 1 && reducer_ == nullptr};
    }
    events_.Finish(event);
  }
  return {};
}

bool RowFinder::TryToAdd(const LaneProgress& progress, RowId row, BatchWriter& batch) {
  if (progress.rows_ahead.contains(row) || progress.RefusalOf(row, context_.clock) != nullptr)
    return false;
  if (reducer_ == nullptr) return batch.Add(row.record).ok();
  return reducer_->MayGoOutOfTurn(progress, row) && reducer_->Add(progress, row, batch).ok();
}

// A route may get few rows. The search for one must get past the events between them, and a queue
// must be able to delete those to receive more.
void RowFinder::PassRowless(LaneProgress& progress, storage::Range range,
                            const EventOpener::Opened& event) {
  if (progress.cursor.ahead.size() >= kMaxRangesAhead && !progress.cursor.IsAhead(range.first - 1))
    return;
  context_.ledger.cursors.PassAhead(
      scheduler_.consumer(),
      {.lane = progress.lane.id,
       .after = range.first - 1,
       .through = range.last,
       .outcomes = {.filtered = 1, .routed = event.is_routed ? 1 : 0}},
      progress.fresh_letter_lane);
  progress.cursor.AddAhead(range);
  context_.shared.Count(progress.lane.origin.source, [&](SourceCounters& counters) {
    counters.filtered += std::ranges::count(event.fates, Fate::kFiltered);
    counters.empty_events += event.is_empty ? 1 : 0;
  });
}

}  // namespace forebay::relay
