#include "relay/delivery/batch_builder.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// These bound the work of one call when events give no rows.
constexpr std::size_t kMaxPassagesPerRequest = 1024;
constexpr std::size_t kMaxBlocksSearched = 64;
// About what a group of dead letters takes besides its events: a listing and a notice.
constexpr std::int64_t kGroupOverheadBytes = 1024;
constexpr std::int64_t kLetterOverheadBytes = 24;
constexpr std::size_t kLargeBlockBytes = 1 << 20;

void AddPassage(LaneProgress& progress, Passage passage, Request& request) {
  passage.lane = progress.lane.id;
  passage.after = std::exchange(progress.sent, passage.through);
  passage.bad_in_a_row = progress.bad_in_a_row;
  if (progress.sent >= progress.next->extent.last) progress.next.reset();
  request.passages.push_back(std::move(passage));
}

}  // namespace

Status BatchBuilder::Load(const storage::Lane& lane, Sequence after, storage::IndexEntry& entry) {
  if (block_lane_ == lane.id && block_.extent() == entry.extent) return Ok();
  block_lane_ = 0;
  RETURN_IF_ERROR(context_.log.reader().Load(lane, after, entry, block_));
  block_lane_ = lane.id;
  return Ok();
}

Request BatchBuilder::Fill(Limits limits, BatchWriter& batch) {
  Request request;
  while (request.passages.size() < kMaxPassagesPerRequest) {
    LaneProgress* oldest = scheduler_.Oldest();
    if (oldest == nullptr ||
        TakeBlock(*oldest, storage::kLastPossible, limits, batch, request) == Outcome::kBatchEnds) {
      break;
    }
  }
  return request;
}

Request BatchBuilder::Refill(const Request& earlier, Limits limits, BatchWriter& batch) {
  Request request;
  for (const Passage& passage : earlier.passages) {
    LaneProgress* progress = scheduler_.Find(passage.lane);
    while (progress != nullptr && progress->sent < passage.through && scheduler_.Ready(*progress)) {
      if (TakeBlock(*progress, passage.through, limits, batch, request) == Outcome::kBatchEnds)
        return request;
    }
  }
  return request;
}

BatchBuilder::Outcome BatchBuilder::TakeBlock(LaneProgress& progress, Sequence through,
                                              Limits limits, BatchWriter& batch, Request& request) {
  if (batch.rows() >= limits.rows) return Outcome::kBatchEnds;
  const Status loaded = Load(progress.lane, progress.sent, *progress.next);
  if (loaded.code() == Code::kNotFound) return Outcome::kBatchEnds;  // it has just been dropped
  if (!loaded.ok() && loaded.code() != Code::kDataLoss) {
    scheduler_.Hold(progress, progress.sent + 1, loaded);
    return Outcome::kLaneHeld;
  }
  const storage::IndexEntry entry = *progress.next;
  const Cursors::Claimed claimed = context_.ledger.cursors.Claim(
      progress.lane.id, scheduler_.consumer(), progress.sent, entry.extent.last);
  if (claimed.dropped) return Outcome::kBatchEnds;
  if (claimed.evicted_through > progress.sent) {
    AddPassage(progress, {.through = claimed.evicted_through}, request);
    progress.next.reset();
    return Outcome::kTaken;
  }
  if (!loaded.ok()) {
    Passage passage{.through = entry.extent.last};
    if (entry.extent.events > 0) {
      passage.unreadable =
          entry.file_deleted ? storage::SkipCause::kFileDeleted : storage::SkipCause::kDamaged;
    }
    AddPassage(progress, std::move(passage), request);
    return Outcome::kTaken;
  }
  const Outcome outcome =
      TakeEvents(progress, std::min(through, entry.extent.last), limits, batch, request);
  if (!progress.next && block_.bytes() > kLargeBlockBytes) block_.Close();
  return outcome;
}

BatchBuilder::Outcome BatchBuilder::TakeEvents(LaneProgress& progress, Sequence through,
                                               Limits limits, BatchWriter& batch,
                                               Request& request) {
  Outcome outcome = Outcome::kTaken;
  Letters letters;
  const storage::Event* last = nullptr;
  for (const storage::Event& event : block_.After(progress.sent)) {
    if (event.sequence > through) break;
    if (batch.rows() >= limits.rows) outcome = Outcome::kBatchEnds;
    if (outcome != Outcome::kTaken) break;
    if (progress.Delivered(event.sequence)) {
      scheduler_.CountGood(progress);
    } else if (const Status added = AddRow(progress, event, batch); !added.ok()) {
      outcome = OnBadEvent(progress, event, added, letters);
      if (outcome != Outcome::kTaken) break;
      // Its dead letter is settled now, rather than with later rows that the sink may refuse too.
      if (progress.refused.contains(event.sequence)) outcome = Outcome::kBatchEnds;
    } else if (batch.rows() > 1 && batch.bytes() > limits.bytes) {
      batch.RemoveLast();
      outcome = Outcome::kBatchEnds;
      break;
    } else {
      scheduler_.CountGood(progress);
      request.last_row = {progress.lane.id, event.sequence};
    }
    last = &event;
  }
  request.rows = batch.rows();
  request.bytes = batch.bytes();
  if (outcome != Outcome::kTaken && last == nullptr) return outcome;

  Passage passage{.through = outcome == Outcome::kTaken ? through : last->sequence};
  if (last != nullptr && last->sequence == passage.through)
    passage.label = encoder_.Label(progress.lane.origin, *last);
  if (!letters.events.empty()) {
    passage.dead_letters = Seal(progress, letters);
    request.room_for_dead_letters.push_back(std::move(letters.room));
  }
  AddPassage(progress, std::move(passage), request);
  return outcome;
}

Status BatchBuilder::AddRow(const LaneProgress& progress, const storage::Event& event,
                            BatchWriter& batch) {
  if (const auto refusal = progress.refused.find(event.sequence);
      refusal != progress.refused.end() && context_.clock.Now() < refusal->second.until) {
    return Invalid(refusal->second.reason);
  }
  return batch.Add(progress.lane.origin, event);
}

BatchBuilder::Outcome BatchBuilder::OnBadEvent(LaneProgress& progress, const storage::Event& event,
                                               const Status& failure, Letters& letters) {
  const auto hold = [&](const Status& cause) {
    if (const auto refusal = progress.refused.find(event.sequence);
        refusal != progress.refused.end())
      refusal->second.until =
          std::min(refusal->second.until, context_.clock.Now() + refusal->second.holds_for);
    scheduler_.Hold(progress, event.sequence, cause);
    return Outcome::kLaneHeld;
  };
  if (failure.code() == Code::kUnavailable) return Outcome::kBatchEnds;
  if (failure.code() == Code::kFailedPrecondition) return hold(failure);
  const std::string reason = Message(failure);
  // A dead letter that is retried and still bad becomes one again, whatever the config says.
  const bool counts = progress.lane.purpose != storage::Purpose::kRetry;
  const std::int64_t in_a_row = std::max(progress.bad_in_a_row, scheduler_.bad_in_a_row());
  if (counts && stops_at_bad_events()) {
    context_.shared.SetHalt(progress.lane.id, event.sequence);
    return hold(Fail(Code::kFailedPrecondition,
                     "bad event: {}. Fix the mapping or the table, or set on_bad_event = "
                     "\"dead_letter\"",
                     reason));
  }
  if (counts && in_a_row >= bad_events_.max_in_a_row) {
    return hold(Fail(Code::kFailedPrecondition,
                     "{} bad events in a row look like a wrong mapping, so the rest stay in the "
                     "log. This one: {}. Fix the mapping or the table, or raise max_bad_in_a_row",
                     in_a_row, reason));
  }
  if (!letters.room) {
    // A part of a block hardly takes more than the whole block does.
    const std::int64_t bytes =
        block_.stored_bytes() + kGroupOverheadBytes + kLetterOverheadBytes * block_.extent().events;
    auto room = context_.space.ReserveForDeadLetters(progress.lane.origin.source, bytes);
    if (!room.ok()) return hold(room.status());
    if (!*room) return Outcome::kBatchEnds;
    letters.room = *std::move(room);
  }
  if (counts) scheduler_.CountBad(progress);
  letters.events.push_back(&event);
  storage::Skip& letter = letters.listing.emplace_back(
      storage::SkipOf(progress.lane, storage::SkipCause::kDeadLetter,
                      {event.sequence, event.sequence}, context_.clock.WallMicros()));
  letter.lane = progress.lane.id;
  letter.reason = reason;
  return Outcome::kTaken;
}

storage::DeadLetterGroup BatchBuilder::Seal(const LaneProgress& progress, Letters& letters) {
  storage::BlockBuilder builder(letters.events.front()->sequence - 1);
  for (const storage::Event* event : letters.events) builder.Add(*event);
  // Compressing needs two more copies, so a large block that has been used up goes first.
  const bool used_up = builder.last() == progress.next->extent.last;
  if (used_up && block_.bytes() > kLargeBlockBytes) block_.Close();
  return {std::move(letters.listing), builder.SealCopies().bytes};
}

Request BatchBuilder::Single(RowId from, const std::function<bool(RowId)>& wanted,
                             BatchWriter& batch) {
  const LaneProgress* progress = scheduler_.Find(from.lane);
  if (progress == nullptr) return {};
  const storage::Lane& lane = progress->lane;
  Sequence after = std::max(from.sequence - 1, progress->cursor.acked.sequence);
  for (std::size_t blocks = 0; blocks < kMaxBlocksSearched && after < lane.durable.sequence;
       ++blocks) {
    Result<storage::IndexEntry> entry = context_.log.reader().Locate(lane, after);
    if (!entry.ok()) break;
    const bool loaded = Load(lane, after, *entry).ok();
    const Sequence from_here = std::exchange(after, entry->extent.last);
    if (!loaded) continue;
    for (const storage::Event& event : block_.After(from_here)) {
      const RowId row{from.lane, event.sequence};
      if (wanted(row) && !progress->Delivered(event.sequence) &&
          AddRow(*progress, event, batch).ok())
        return {.rows = 1, .bytes = batch.bytes(), .last_row = row, .out_of_turn = true};
    }
  }
  return {};
}

void BatchBuilder::MarkRefused(RowId row, std::string reason, Duration holds_for) {
  if (LaneProgress* progress = scheduler_.Find(row.lane))
    progress->refused[row.sequence] = {std::move(reason), holds_for};
}

}  // namespace forebay::relay
