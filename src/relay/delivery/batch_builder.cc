#include "relay/delivery/batch_builder.h"

#include <algorithm>

#include "storage/log/remainder.h"

namespace forebay::relay {
namespace {

// These bound the work of one call when events give no rows.
constexpr std::size_t kMaxBlocksPerRequest = 1024;
// A day's trickle may give a few rows, and each request costs bytes on the link.
constexpr std::size_t kMaxReducedBlocksPerRequest = 20'000;
// About what a group of dead letters takes besides its events: a listing and a notice.
constexpr std::int64_t kGroupOverheadBytes = 1024;
constexpr std::int64_t kLetterOverheadBytes = 24;
constexpr Place kNoEnd = {storage::kLastPossible};

bool IsPlain(const Passage& passage) { return !passage.dead_letters && !passage.unreadable; }

void Extend(Passage& earlier, Passage later) {
  if (later.through == earlier.through) later.label = std::move(earlier.label);
  later.after = earlier.after;
  later.outcomes += earlier.outcomes;
  earlier = std::move(later);
}

}  // namespace

void BatchBuilder::AddPassage(Taking& taking, Passage passage) {
  LaneProgress& progress = taking.progress;
  Head& head = taking.head;
  passage.lane = progress.lane.id;
  passage.ahead = head.ahead;
  passage.after = std::exchange(head.sent, EndOf(passage)).through;
  passage.bad_in_a_row = head.bad_in_a_row;
  passage.begun_has_row = head.sent_has_row = head.sent_has_row && passage.records > 0;
  if (passage.through >= head.next->extent.last) head.next.reset();
  if (head.ahead && passage.through > passage.after) {
    progress.sent_ahead.push_back({passage.after + 1, passage.through});
    progress.sent_ahead = storage::Union(std::move(progress.sent_ahead));
  }
  std::vector<Passage>& passages = taking.request.passages;
  if (reducer_ == nullptr) return passages.push_back(std::move(passage));
  passage.begun = {};
  // Each passage stores the reducer's state, so there should be few.
  const bool extends = !passages.empty() && passages.back().lane == passage.lane &&
                       progress.lane.is_intake() && IsPlain(passages.back()) && IsPlain(passage);
  if (passage.records == 0) reducer_->OnEventEnd();
  reducer_->OnPassageEnd(extends);
  extends ? Extend(passages.back(), std::move(passage)) : passages.push_back(std::move(passage));
}

Request BatchBuilder::Fill(Limits limits, BatchWriter& batch) {
  searching_ = false;
  weight_ = 0;
  Request request;
  const auto has_room = [this](std::size_t blocks) {
    return reducer_ == nullptr ? blocks < kMaxBlocksPerRequest
                               : blocks < kMaxReducedBlocksPerRequest && reducer_->has_room();
  };
  for (std::size_t blocks = 0; has_room(blocks); ++blocks) {
    const auto [progress, head] = scheduler_.Next();
    if (head == nullptr ||
        TakeBlock({*progress, *head, limits, batch, request}, kNoEnd) == Outcome::kBatchEnds)
      break;
  }
  encoder_.EndBatch();
  return request;
}

std::optional<Request> BatchBuilder::Refill(const Request& earlier, Limits limits,
                                            BatchWriter& batch) {
  searching_ = true;
  std::optional<Request> request = RefillPassages(earlier, limits, batch);
  encoder_.EndBatch();
  return request;
}

std::optional<Request> BatchBuilder::RefillPassages(const Request& earlier, Limits limits,
                                                    BatchWriter& batch) {
  Request request;
  for (const Passage& passage : earlier.passages) {
    LaneProgress* progress = scheduler_.Find(passage.lane);
    if (progress == nullptr || (passage.ahead && !progress->fresh)) continue;
    Head& head = passage.ahead ? *progress->fresh : progress->at_cursor;
    while (head.sent < EndOf(passage) && scheduler_.Ready(*progress, head)) {
      if (TakeBlock({*progress, head, limits, batch, request}, EndOf(passage)) ==
          Outcome::kBatchEnds)
        return request;
    }
  }
  if (request.empty()) return std::nullopt;
  return request;
}

bool BatchBuilder::PassSentAhead(Taking& taking, Place until) {
  LaneProgress& progress = taking.progress;
  const Sequence sent = taking.head.sent.through;
  if (taking.head.ahead || reducer_ != nullptr || !progress.Delivered(sent + 1)) return false;
  for (const storage::Range& range : progress.RangesAhead()) {
    // The last event is read all the same, since the checkpoint needs its label.
    const Sequence through = std::min(range.last, until.through) - 1;
    if (range.first > sent + 1 || through <= taking.head.next->extent.last) continue;
    if (context_.ledger.cursors.Claim(progress.lane.id, scheduler_.consumer(), sent, through)
            .dropped)
      return false;
    scheduler_.CountGood(taking.head);
    AddPassage(taking, {.through = through});
    return true;
  }
  return false;
}

BatchBuilder::Outcome BatchBuilder::TakeBlock(Taking taking, Place until) {
  LaneProgress& progress = taking.progress;
  Head& head = taking.head;
  if (taking.batch.rows() >= taking.limits.rows) return Outcome::kBatchEnds;
  until = std::min(until, progress.EndFor(head));
  if (PassSentAhead(taking, until)) return Outcome::kTaken;
  const Sequence sent = head.sent.through;
  if (!searching_ && reader_.MustWait(progress.lane.id, sent)) return Outcome::kBatchEnds;
  const Status loaded = events_.Load(progress.lane, sent, *head.next);
  if (loaded.code() == Code::kNotFound) return Outcome::kBatchEnds;  // it has just been dropped
  // Only the cursor's head deals with damage.
  if (!loaded.ok() && (loaded.code() != Code::kDataLoss || head.ahead))
    return Hold(taking, {progress.lane.id, sent + 1}, loaded);
  const storage::IndexEntry entry = *head.next;
  const Cursors::Claimed claimed =
      head.ahead ? Cursors::Claimed()
                 : context_.ledger.cursors.Claim(progress.lane.id, scheduler_.consumer(), sent,
                                                 entry.extent.last);
  if (claimed.dropped) return Outcome::kBatchEnds;
  if (claimed.evicted_through > sent || !loaded.ok()) {
    Passage passage{.through = claimed.evicted_through > sent ? claimed.evicted_through
                                                              : entry.extent.last};
    if (claimed.evicted_through <= sent && entry.extent.events > 0) {
      passage.unreadable =
          entry.file_deleted ? storage::SkipCause::kFileDeleted : storage::SkipCause::kDamaged;
    }
    if (reducer_ != nullptr) reducer_->OnGap(progress, Reducer::Gap::kLost);
    AddPassage(taking, std::move(passage));
    head.next.reset();
    return Outcome::kTaken;
  }
  if (head.sent >= progress.planned) return Outcome::kBatchEnds;
  const Outcome outcome =
      TakeEvents(taking, std::min({until, progress.planned, Place{entry.extent.last}}));
  if (!head.next) events_.PassBlock();
  return outcome;
}

BatchBuilder::Outcome BatchBuilder::TakeEvents(Taking& taking, Place until) {
  LaneProgress& progress = taking.progress;
  Outcome outcome = Outcome::kTaken;
  Place reached = taking.head.sent;
  const storage::Event* last = nullptr;
  for (const storage::Event& event : events_.block().After(taking.head.sent.through)) {
    const Place start = std::max(reached, Place{event.sequence - 1});
    if (start >= until) break;
    Place place = start;
    outcome = TakeEvent(taking, event, until, place);
    if (place > start) reached = place;
    if (place.through == event.sequence) last = &event;
    if (outcome != Outcome::kTaken) break;
  }
  taking.request.rows = taking.batch.rows();
  taking.request.bytes = taking.batch.bytes();
  if (outcome == Outcome::kTaken) reached = until;
  if (reached == taking.head.sent) return outcome;

  Passage passage{
      .through = reached.through, .records = reached.records, .outcomes = taking.outcomes};
  if (reached.records > 0) {
    // Which records were bad is known only in memory, so a restart goes back to the first of them.
    const auto bad = taking.head.bad.find(reached.through + 1);
    passage.begun = {bad == taking.head.bad.end() ? reached.records : bad->second.first,
                     scheduler_.assignment().splitting};
  }
  if (last != nullptr && last->sequence == passage.through)
    passage.label = encoder_.Label(progress.lane.origin, *last);
  if (!taking.letters.events.empty()) {
    passage.dead_letters = Seal(taking.head, taking.letters);
    taking.request.room_for_dead_letters.push_back(std::move(taking.letters.room));
  }
  AddPassage(taking, std::move(passage));
  return outcome;
}

bool BatchBuilder::PassUnread(Taking& taking, Sequence event, Reducer::Outlook outlook,
                              Place until) {
  // A window may have been planned before the event went another way.
  if (taking.progress.Delivered(event) && outlook != Reducer::Outlook::kSomeRow) {
    if (reducer_ != nullptr) reducer_->OnGap(taking.progress, Reducer::Gap::kSentBefore);
  } else if (outlook == Reducer::Outlook::kNoRow && event <= until.through &&
             taking.head.sent <= Place{event - 1}) {
    ++taking.outcomes.filtered;
  } else {
    return false;
  }
  scheduler_.CountGood(taking.head);
  taking.head.sent_has_row = false;
  if (reducer_ != nullptr) reducer_->OnEventEnd();
  return true;
}

BatchBuilder::Outcome BatchBuilder::TakeEvent(Taking& taking, const storage::Event& event,
                                              Place until, Place& place) {
  LaneProgress& progress = taking.progress;
  if (taking.batch.rows() >= taking.limits.rows) return Outcome::kBatchEnds;
  const Reducer::Outlook outlook = reducer_ == nullptr
                                       ? Reducer::Outlook::kUnknown
                                       : reducer_->Foresee(progress, event.sequence);
  if (PassUnread(taking, event.sequence, outlook, until)) {
    place = {event.sequence};
    return Outcome::kTaken;
  }
  if (!searching_ && reducer_ == nullptr && weight_ > reader_.stride() &&
      events_.WeightOf(event) == 0)
    return Outcome::kBatchEnds;
  using Patience = SharedReader::Patience;
  const std::optional<EventOpener::Opened> opened = events_.Open(
      progress.lane.origin, event, searching_ ? Patience::kSplitForOneStep : Patience::kWait);
  if (!opened) return Outcome::kBatchEnds;
  const std::span<const Fate> fates = opened->fates;
  const bool counts = outlook == Reducer::Outlook::kUnknown;
  bool met_refusal = false;
  for (; place.records < std::ssize(fates) && place < until && !met_refusal; ++place.records) {
    const Fate fate = fates[place.records];
    taking.request.filtered += counts && fate == Fate::kFiltered ? 1 : 0;
    if (fate != Fate::kRow) continue;
    const RowId row{progress.lane.id, event.sequence, place.records};
    if (reducer_ != nullptr && !reducer_->Admits(progress, row)) {
      scheduler_.CountGood(taking.head);
      continue;
    }
    if (const Outcome outcome = TakeRow(taking, row, fates.size()); outcome != Outcome::kTaken)
      return outcome;
    // It is settled now, rather than with later rows that the sink may refuse too.
    met_refusal = progress.refused.contains(row);
  }
  if (place.records >= std::ssize(fates) && event.sequence <= until.through) {
    if (const Outcome ended = EndEvent(taking, event, *opened); ended != Outcome::kTaken)
      return ended;
    taking.request.empty_events += counts && opened->is_empty ? 1 : 0;
    place = {event.sequence};
  }
  return met_refusal ? Outcome::kBatchEnds : Outcome::kTaken;
}

BatchBuilder::Outcome BatchBuilder::EndEvent(Taking& taking, const storage::Event& event,
                                             const EventOpener::Opened& opened) {
  std::int64_t bad_rows = 0;
  if (const auto bad = taking.head.bad.find(event.sequence); bad != taking.head.bad.end()) {
    const Outcome reserved = ReserveForLetters(taking, {taking.progress.lane.id, event.sequence});
    if (reserved != Outcome::kTaken) return reserved;
    AddLetter(taking, event, bad->second);
    bad_rows = std::count(bad->second.missing.begin(), bad->second.missing.end(), true);
  }
  const bool sent_has_row = std::exchange(taking.head.sent_has_row, false);
  const bool has_row =
      reducer_ != nullptr ? sent_has_row : std::ranges::count(opened.fates, Fate::kRow) > bad_rows;
  const bool is_filtered = !has_row && bad_rows == 0;
  taking.outcomes += {.delivered = has_row ? 1 : 0,
                      .filtered = is_filtered ? 1 : 0,
                      .dead_letters = bad_rows > 0 ? 1 : 0,
                      .partial = has_row && bad_rows > 0 ? 1 : 0,
                      .routed = is_filtered && opened.is_routed ? 1 : 0};
  if (reducer_ != nullptr) reducer_->OnEventEnd();
  weight_ += events_.WeightOf(event);
  events_.Finish(event);
  return Outcome::kTaken;
}

BatchBuilder::Outcome BatchBuilder::TakeRow(Taking& taking, RowId row, std::size_t records) {
  BatchWriter& batch = taking.batch;
  if (!taking.progress.rows_ahead.contains(row)) {
    if (batch.rows() >= taking.limits.rows) return Outcome::kBatchEnds;
    if (const Status added = AddRow(taking.progress, row, batch); !added.ok())
      return OnBadRecord(taking, row, records, added);
    if (batch.rows() > 1 && batch.bytes() > taking.limits.bytes) {
      batch.RemoveLast();
      return Outcome::kBatchEnds;
    }
    taking.request.last_row = row;
    taking.request.row_ids.Add(row);
  }
  if (reducer_ != nullptr) reducer_->OnTaken(taking.progress, row);
  taking.head.sent_has_row = true;
  scheduler_.CountGood(taking.head);
  return Outcome::kTaken;
}

Status BatchBuilder::AddRow(const LaneProgress& progress, RowId row, BatchWriter& batch) {
  if (const auto* refusal = progress.RefusalOf(row, context_.clock))
    return Invalid(refusal->reason);
  return reducer_ != nullptr ? reducer_->Add(progress, row, batch) : batch.Add(row.record);
}

BatchBuilder::Outcome BatchBuilder::Hold(Taking& taking, RowId row, const Status& cause) {
  LaneProgress& progress = taking.progress;
  if (const auto refusal = progress.refused.find(row); refusal != progress.refused.end())
    refusal->second.until =
        std::min(refusal->second.until, context_.clock.Now() + refusal->second.holds_for);
  scheduler_.Hold(progress, taking.head, row.sequence, cause);
  return Outcome::kLaneHeld;
}

BatchBuilder::Outcome BatchBuilder::OnBadRecord(Taking& taking, RowId row, std::size_t records,
                                                const Status& failure) {
  LaneProgress& progress = taking.progress;
  if (BlameFor(failure) == Blame::kMoment) return Outcome::kBatchEnds;
  if (BlameFor(failure) == Blame::kSetUp) return Hold(taking, row, failure);
  if (progress.lane.replay.in_full) return SkipInReplay(taking, row, failure);
  if (Dissolve(row)) {
    progress.refused.erase(row);
    return Outcome::kBatchEnds;
  }
  if (const auto bad = taking.head.bad.find(row.sequence); bad != taking.head.bad.end()) {
    bad->second.missing.at(row.record) = true;
    return Outcome::kTaken;
  }
  std::string reason =
      records == 1 ? Message(failure) : fmt::format("record {}: {}", row.record, Message(failure));
  // A dead letter that is retried and still bad becomes one again, whatever the config says.
  const bool counts = progress.lane.purpose != storage::Purpose::kRetry;
  const std::int64_t in_a_row = std::max(taking.head.bad_in_a_row, scheduler_.bad_in_a_row());
  if (counts && stops_at_bad_events()) {
    if (!taking.head.ahead)
      context_.shared.SetHalt(progress.lane.id, scheduler_.consumer(), row.sequence);
    return Hold(taking, row,
                Fail(Code::kFailedPrecondition,
                     "bad event: {}. Fix the mapping or the table, or set on_bad_event = "
                     "\"dead_letter\"",
                     reason));
  }
  if (counts && in_a_row >= bad_events_.max_in_a_row) {
    return Hold(taking, row,
                Fail(Code::kFailedPrecondition,
                     "{} bad events in a row look like a wrong mapping, so the rest stay in the "
                     "log. This one: {}. Fix the mapping or the table, or raise max_bad_in_a_row",
                     in_a_row, reason));
  }
  if (const Outcome reserved = ReserveForLetters(taking, row); reserved != Outcome::kTaken)
    return reserved;
  if (counts) scheduler_.CountBad(taking.head);
  Head::BadRecords& bad =
      taking.head.bad[row.sequence] = {std::vector<bool>(records), row.record, std::move(reason)};
  bad.missing[row.record] = true;
  return Outcome::kTaken;
}

// The record is a copy. A dead letter of it would be a second one, and a retry would send it to the
// source's own tables, whichever table the replay was for.
BatchBuilder::Outcome BatchBuilder::SkipInReplay(Taking& taking, RowId row, const Status& failure) {
  constexpr std::int64_t kMostInARow = 1000;
  if (taking.head.bad_in_a_row >= kMostInARow) {
    return Hold(taking, row,
                Fail(Code::kFailedPrecondition,
                     "the replay has {} bad records in a row. This one: {}. Fix the table, or run "
                     "`forebay wal replay --cancel`",
                     kMostInARow, Message(failure)));
  }
  ++taking.head.bad_in_a_row;
  if (!std::exchange(taking.progress.has_skipped_in_replay, true)) {
    const storage::Origin& origin = taking.progress.lane.origin;
    const std::string warning =
        fmt::format("a replay leaves out bad records. The first is in sequence {}: {}",
                    row.sequence, Message(failure));
    context_.health.Note(Level::kWarning, PartitionPart(origin).name, warning);
    context_.shared.Count(origin.source, [&](SourceCounters& counters) {
      counters.replay_warning = {warning, context_.clock.Now()};
    });
  }
  return Outcome::kTaken;
}

BatchBuilder::Outcome BatchBuilder::ReserveForLetters(Taking& taking, RowId row) {
  if (taking.letters.room) return Outcome::kTaken;
  // A part of a block hardly takes more than the whole block does.
  const std::int64_t bytes = events_.block().stored_bytes() + kGroupOverheadBytes +
                             kLetterOverheadBytes * events_.block().extent().events;
  const storage::Lane& lane = taking.progress.lane;
  const auto is_behind = [&](const storage::Cursor& other) {
    return other.consumer != scheduler_.consumer() && other.acked < taking.progress.cursor.acked;
  };
  auto room = context_.space.ReserveForDeadLetters(
      lane.origin.source, bytes, taking.head.ahead || std::ranges::any_of(lane.cursors, is_behind));
  if (!room.ok()) return Hold(taking, row, room.status());
  if (!*room) return Outcome::kBatchEnds;
  taking.letters.room = *std::move(room);
  return Outcome::kTaken;
}

void BatchBuilder::AddLetter(Taking& taking, const storage::Event& event,
                             const Head::BadRecords& bad) {
  const Assignment& mine = scheduler_.assignment();
  const bool whole_event = bad.missing.size() == 1 && mine.routing == 0;
  taking.letters.events.emplace_back(
      &event, whole_event ? ""
                          : Encode(storage::Remainder{mine.consumer, mine.splitting, mine.routing,
                                                      bad.missing}));
  storage::Skip& letter = taking.letters.listing.emplace_back(
      storage::SkipOf(taking.progress.lane, storage::SkipCause::kDeadLetter,
                      {event.sequence, event.sequence}, context_.clock.WallMicros()));
  letter.lane = taking.progress.lane.id;
  letter.reason =
      mine.consumer.empty() ? bad.reason : fmt::format("route {}: {}", mine.consumer, bad.reason);
}

storage::DeadLetterGroup BatchBuilder::Seal(const Head& head, Letters& letters) {
  storage::BlockBuilder builder(letters.events.front().first->sequence - 1);
  for (const auto& [event, remainder] : letters.events)
    builder.Add({event->sequence, event->bytes, event->received_at_us, remainder});
  // Compressing needs two more copies, so a block that has been used up goes first.
  if (builder.last() == head.next->extent.last) events_.PassBlock();
  return {std::move(letters.listing), builder.SealCopies().bytes};
}

bool BatchBuilder::Dissolve(RowId row) {
  LaneProgress* progress = scheduler_.Find(row.lane);
  return progress != nullptr && reducer_ != nullptr && !stops_at_bad_events() &&
         reducer_->Dissolve(*progress, row);
}

void BatchBuilder::MarkRefused(RowId row, std::string reason, Duration holds_for) {
  if (LaneProgress* progress = scheduler_.Find(row.lane))
    progress->refused[row] = {std::move(reason), holds_for};
}

}  // namespace forebay::relay
