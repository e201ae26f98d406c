#include "relay/delivery/settler.h"

namespace forebay::relay {
namespace {

constexpr Duration kBetweenReports = 10s;
constexpr std::size_t kMaxRowsOfUnfinishedEvents = 20'000;  // per lane; more may be sent twice

}  // namespace

Status Settler::Settle(Request& request) {
  if (LaneProgress* progress =
          request.out_of_turn ? scheduler_.Find(request.last_row.lane) : nullptr) {
    const RowId row = request.last_row;
    if (request.only_row_of_event) {
      SettleAhead(*progress, {.lane = row.lane,
                              .after = row.sequence - 1,
                              .through = row.sequence,
                              .outcomes = {.delivered = 1}});
    } else {
      progress->rows_ahead.insert(row);
    }
  }
  KeepRowsOfUnfinishedEvents(request);
  for (Passage& passage : request.passages) RETURN_IF_ERROR(Settle(std::move(passage)));
  request.room_for_dead_letters.clear();
  context_.shared.Count(destination_, [&](SourceCounters& counters) {
    counters.rows_delivered += request.rows;
    counters.row_bytes_delivered += request.bytes;
    counters.filtered += request.filtered;
    counters.empty_events += request.empty_events;
  });
  return Ok();
}

void Settler::SettleFirstRows(const Request& request, std::int64_t count) {
  for (const RowId& row : request.row_ids.First(count)) {
    if (LaneProgress* progress = scheduler_.Find(row.lane)) progress->rows_ahead.insert(row);
  }
  context_.shared.Count(destination_,
                        [=](SourceCounters& counters) { counters.rows_delivered += count; });
}

// A fresh head moves on once it has sent the rest of an event. If that rest is never acknowledged,
// the cursor's head begins the event again, and must leave out the rows that the table has.
void Settler::KeepRowsOfUnfinishedEvents(const Request& request) {
  for (const Passage& passage : request.passages) {
    LaneProgress* progress = scheduler_.Find(passage.lane);
    if (progress == nullptr || !passage.ahead || passage.records == 0) continue;
    for (const RowId& row : request.row_ids.First(request.rows)) {
      if (row.lane == passage.lane && row.sequence > passage.through &&
          progress->rows_ahead.size() < kMaxRowsOfUnfinishedEvents)
        progress->rows_ahead.insert(row);
    }
  }
}

void Settler::SettleAhead(LaneProgress& progress, Passage passage) {
  progress.cursor.AddAhead({passage.after + 1, passage.through});
  std::set<RowId>& rows = progress.rows_ahead;
  rows.erase(rows.lower_bound({passage.lane, passage.after + 1}),
             rows.lower_bound({passage.lane, passage.through + 1}));
  if (passage.ahead && progress.fresh && progress.fresh->settled.through == passage.after) {
    progress.fresh->settled = EndOf(passage);
    scheduler_.OnMoved(progress, *progress.fresh);
  }
  if (passage.dead_letters)
    ReportDeadLetters(passage.dead_letters->listing.front(),
                      std::ssize(passage.dead_letters->listing));
  context_.ledger.cursors.PassAhead(scheduler_.consumer(), std::move(passage),
                                    progress.fresh_letter_lane);
}

Status Settler::Settle(Passage passage) {
  if (reducer_ != nullptr) passage.state = reducer_->Settle(passage);
  LaneProgress* progress = scheduler_.Find(passage.lane);
  if (progress == nullptr) {
    context_.log.Stage([&](storage::Change& change) {
      for (storage::Mutation& memo : passage.state)
        change.Write(std::move(memo), storage::Sync::kNo);
    });
    return Ok();
  }
  if (passage.ahead) return SettleAhead(*progress, std::move(passage)), Ok();
  const Place end = EndOf(passage);
  const bool begun_has_row = passage.begun_has_row;
  const std::int64_t bad_in_a_row = passage.bad_in_a_row;
  const std::int64_t letters = passage.dead_letters ? std::ssize(passage.dead_letters->listing) : 0;
  const auto first_letter =
      letters > 0 ? std::optional(passage.dead_letters->listing.front()) : std::nullopt;
  ASSIGN_OR_RETURN(const Passed passed,
                   context_.ledger.cursors.Pass(scheduler_.consumer(), std::move(passage),
                                                progress->lane.origin.kind == replayable_kind_,
                                                context_.clock.WallMicros()));
  // Otherwise a drop came first, and the scheduler is about to learn of it.
  if (!passed.applied) return Ok();
  progress->cursor.MoveTo(end.through);
  progress->at_cursor.settled = end;
  progress->at_cursor.settled_has_row = begun_has_row;
  progress->cursor.bad_in_a_row = bad_in_a_row;
  scheduler_.OnMoved(*progress, progress->at_cursor);

  if (first_letter) ReportDeadLetters(*first_letter, letters);
  for (const storage::Skip& loss : passed.losses) ReportLoss(context_.health, loss);
  for (const storage::Skip& range : passed.to_fetch_again) {
    const bool deleted = range.cause == storage::SkipCause::kFileDeleted;
    context_.health.Note(
        Level::kWarning, PartitionPart(range.origin).name,
        fmt::format("sequence {} to {} is {}; fetching it from the hub again", range.first,
                    range.last, deleted ? "gone with its deleted file" : DescribeCause(range)));
  }
  return Ok();
}

void Settler::ReportDeadLetters(const storage::Skip& first, std::int64_t count) {
  dead_letters_ += count;
  if (context_.clock.Now() < next_report_) return;
  next_report_ = context_.clock.Now() + kBetweenReports;
  context_.health.Note(Level::kWarning, PartitionPart(first.origin).name,
                       fmt::format("sequence {} is a dead letter: {} ({} from this source since "
                                   "the start; see `forebay deadletter ls`)",
                                   first.first, first.reason, dead_letters_));
}

}  // namespace forebay::relay
