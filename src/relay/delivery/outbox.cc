#include "relay/delivery/outbox.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::relay {
namespace {

constexpr Duration kRetryHeldLane = 2s;
constexpr std::int64_t kRowFraming = 8;
// These bound the work of one call when events give no rows.
constexpr std::size_t kMaxSpansPerRequest = 1024;
constexpr std::size_t kMaxBlocksSearched = 64;

}  // namespace

bool Shard::Carries(const storage::Origin& origin) const {
  return ParseNumber<std::uint32_t>(origin.partition).value_or(0) % count == index;
}

bool Outbox::Cursor::Delivered(Sequence sequence) const {
  const auto range = std::ranges::lower_bound(elsewhere, sequence, {}, &storage::Range::last);
  return (range != elsewhere.end() && range->first <= sequence) ||
         std::ranges::binary_search(lane.progress.delivered_ahead, sequence);
}

Outbox::Outbox(const Context& context, std::string source, config::BadEvents bad_events,
               RowEncoder& encoder, Shard shard)
    : context_(context),
      source_(std::move(source)),
      bad_events_(bad_events),
      encoder_(encoder),
      shard_(shard) {}

void Outbox::Refresh() {
  std::map<LaneId, Cursor> current;
  std::int64_t bad_in_a_row = 0;
  for (storage::Lane& lane : context_.log.Lanes(source_)) {
    if (!shard_.Carries(lane.origin)) continue;
    bad_in_a_row += lane.progress.bad_in_a_row;
    if (auto known = cursors_.extract(lane.id)) {
      known.mapped().lane.durable = lane.durable;
      if (lane.renumbered) known.mapped().elsewhere.clear();
      current.insert(std::move(known));
    } else {
      Cursor& cursor = current[lane.id];
      cursor.sent = lane.progress.acked.sequence;
      cursor.bad_in_a_row = lane.progress.bad_in_a_row;
      cursor.lane = std::move(lane);
    }
  }
  cursors_ = std::move(current);
  for (auto& [id, cursor] : cursors_) {
    if (cursor.lane.drained()) continue;
    if (auto ranges = context_.shared.DeliveredElsewhere(cursor.lane); !ranges.empty())
      cursor.elsewhere = std::move(ranges);
  }
  if (!bad_in_a_row_) bad_in_a_row_ = bad_in_a_row;
}

void Outbox::Rewind() {
  std::int64_t settled = 0;
  for (auto& [id, cursor] : cursors_) {
    cursor.sent = cursor.lane.progress.acked.sequence;
    cursor.bad_in_a_row = cursor.lane.progress.bad_in_a_row;
    cursor.next.reset();
    settled += cursor.bad_in_a_row;
  }
  if (bad_in_a_row_) bad_in_a_row_ = std::min(*bad_in_a_row_, settled);
}

void Outbox::Hold(Cursor& cursor, Sequence at, const Status& cause) {
  context_.log.Suspect(cause).IgnoreError();
  cursor.held_at = at;
  cursor.retry_at = context_.clock.Now() + kRetryHeldLane;
  context_.health.Trouble(DeliveryPart(cursor.lane),
                          Within(fmt::format("held at sequence {}", at), cause));
}

bool Outbox::Ready(Cursor& cursor) {
  if (cursor.sent >= cursor.lane.durable.sequence) return false;
  if (cursor.held_at && context_.clock.Now() < cursor.retry_at) return false;
  if (cursor.next) return true;
  const auto located = context_.log.reader().Locate(cursor.lane, cursor.sent);
  if (located.ok()) {
    cursor.next = *located;
  } else {
    Hold(cursor, cursor.sent + 1, located.status());
  }
  return located.ok();
}

Outbox::Cursor* Outbox::Oldest() {
  Cursor* oldest = nullptr;
  for (auto& [id, cursor] : cursors_) {
    if (!Ready(cursor)) continue;
    if (oldest == nullptr || cursor.next->received_at_us < oldest->next->received_at_us) {
      oldest = &cursor;
    }
  }
  return oldest;
}

Status Outbox::Load(const storage::Lane& lane, const storage::Extent& extent) {
  if (block_lane_ == lane.id && block_.extent() == extent) return Ok();
  block_lane_ = 0;
  RETURN_IF_ERROR(context_.log.reader().Load(lane, extent, block_));
  block_lane_ = lane.id;
  return Ok();
}

Request Outbox::Fill(Limits limits, RowBatch& batch) {
  Request request;
  while (request.spans.size() < kMaxSpansPerRequest) {
    Cursor* oldest = Oldest();
    if (oldest == nullptr ||
        TakeBlock(*oldest, storage::kLastPossible, limits, batch, request) == Outcome::kBatchFull) {
      break;
    }
  }
  return request;
}

Request Outbox::Refill(const Request& earlier, Limits limits, RowBatch& batch) {
  Request request;
  for (const Span& span : earlier.spans) {
    const auto found = cursors_.find(span.lane);
    while (found != cursors_.end() && found->second.sent < span.through && Ready(found->second)) {
      if (TakeBlock(found->second, span.through, limits, batch, request) == Outcome::kBatchFull) {
        return request;
      }
    }
  }
  return request;
}

Outbox::Outcome Outbox::TakeBlock(Cursor& cursor, Sequence through, Limits limits, RowBatch& batch,
                                  Request& request) {
  if (batch.rows() >= limits.rows) return Outcome::kBatchFull;
  const storage::Extent extent = *cursor.next;
  const Status loaded = Load(cursor.lane, extent);
  if (loaded.code() == Code::kDataLoss) {
    request.spans.push_back({.lane = cursor.lane.id,
                             .through = extent.last,
                             .bad_in_a_row = cursor.bad_in_a_row,
                             .damaged = extent.events > 0});
    cursor.sent = extent.last;
    cursor.next.reset();
    return Outcome::kTaken;
  }
  if (!loaded.ok()) {
    Hold(cursor, cursor.sent + 1, loaded);
    return Outcome::kHeld;
  }
  // Room for the whole batch at once, so that rows are never moved.
  if (batch.size() == 0) batch.bytes().Reserve(limits.bytes + limits.bytes / 8);

  through = std::min(through, extent.last);
  Span span{.lane = cursor.lane.id, .through = cursor.sent};
  Outcome outcome = Outcome::kTaken;
  const storage::Event* last = nullptr;
  for (const storage::Event& event : block_.After(cursor.sent)) {
    if (event.sequence > through) break;
    outcome = TakeEvent(cursor, event, limits, batch, span);
    if (outcome != Outcome::kTaken) break;
    if (batch.rows() > request.rows) request.last_row = {span.lane, event.sequence};
    request.rows = batch.rows();
    span.through = event.sequence;
    last = &event;
    // A proof goes stale, so its row must not wait for later ones that may be refused in turn.
    if (!span.bad.empty() && cursor.condemned.contains(event.sequence)) {
      outcome = Outcome::kBatchFull;
      break;
    }
  }
  if (outcome == Outcome::kTaken) span.through = through;
  if (span.through == cursor.sent) return outcome;

  if (last != nullptr && last->sequence == span.through) {
    span.label = encoder_.Label(cursor.lane.origin, *last);
  }
  span.bad_in_a_row = cursor.bad_in_a_row;
  cursor.sent = span.through;
  if (cursor.sent == extent.last) cursor.next.reset();
  const bool has_bad_events = !span.bad.empty();
  request.bytes = batch.size();
  request.spans.push_back(std::move(span));
  // Settling copies dead letters into memory, so a request takes those of one block only.
  return has_bad_events ? Outcome::kBatchFull : outcome;
}

Status Outbox::WriteRow(Cursor& cursor, const storage::Event& event, RowBatch& batch) {
  Buffer& out = batch.BeginRow();
  if (const auto verdict = cursor.condemned.find(event.sequence);
      verdict != cursor.condemned.end() && context_.clock.Now() < verdict->second.until) {
    return Fail(Code::kInvalidArgument, "{}", verdict->second.reason);
  }
  RETURN_IF_ERROR(encoder_.Encode(cursor.lane.origin, event, block_.extent().received_at_us, out));
  if (batch.row_size() + kRowFraming <= config::kMaxRequestBytes) return Ok();
  return Fail(Code::kOutOfRange, "its row is {}, more than the {} bytes that Zerobus takes",
              FormatBytes(batch.row_size()), config::kMaxRequestBytes);
}

Outbox::Outcome Outbox::TakeEvent(Cursor& cursor, const storage::Event& event, Limits limits,
                                  RowBatch& batch, Span& span) {
  if (batch.rows() >= limits.rows) return Outcome::kBatchFull;
  if (!cursor.Delivered(event.sequence)) {
    if (const Status written = WriteRow(cursor, event, batch); !written.ok()) {
      batch.AbandonRow();
      return OnBadEvent(cursor, event.sequence, Message(written), span);
    }
    if (batch.rows() > 0 && batch.size() + kRowFraming > limits.bytes) {
      batch.AbandonRow();
      return Outcome::kBatchFull;
    }
    batch.EndRow();
  }
  cursor.bad_in_a_row = 0;
  bad_in_a_row_ = 0;
  return Outcome::kTaken;
}

Outbox::Outcome Outbox::OnBadEvent(Cursor& cursor, Sequence sequence, const std::string& reason,
                                   Span& span) {
  // A dead letter that is tried again and still bad goes back to being one, whatever the policy.
  if (!cursor.lane.resend || cursor.lane.copy != storage::Copy::kNone) {
    const std::int64_t in_a_row = std::max(cursor.bad_in_a_row, bad_in_a_row_.value_or(0));
    if (stops_at_bad_events()) {
      context_.shared.SetHalt(cursor.lane.id, sequence);
      Hold(cursor, sequence,
           Fail(Code::kFailedPrecondition,
                "bad event: {}. Mend the mapping or the table, or set on_bad_event = "
                "\"dead_letter\"",
                reason));
      return Outcome::kHeld;
    }
    if (in_a_row >= bad_events_.max_in_a_row) {
      Hold(cursor, sequence,
           Fail(Code::kFailedPrecondition,
                "{} bad events in a row look like a wrong mapping, so the rest stay in the log. "
                "This one: {}. Mend the mapping or the table, or raise max_bad_in_a_row",
                in_a_row, reason));
      return Outcome::kHeld;
    }
    ++cursor.bad_in_a_row;
    bad_in_a_row_ = bad_in_a_row_.value_or(0) + 1;
  }
  span.bad[sequence] = reason;
  return Outcome::kTaken;
}

Request Outbox::Single(RowId from, const std::function<bool(RowId)>& wanted, RowBatch& batch) {
  const auto found = cursors_.find(from.lane);
  if (found == cursors_.end()) return {};
  Cursor& cursor = found->second;
  Sequence after = std::max(from.sequence - 1, cursor.lane.progress.acked.sequence);
  for (std::size_t blocks = 0; blocks < kMaxBlocksSearched && after < cursor.lane.durable.sequence;
       ++blocks) {
    const Result<storage::Extent> extent = context_.log.reader().Locate(cursor.lane, after);
    if (!context_.log.Suspect(extent.status()).ok()) break;
    const Sequence from_here = std::exchange(after, extent->last);
    if (!Load(cursor.lane, *extent).ok()) continue;
    for (const storage::Event& event : block_.After(from_here)) {
      const RowId row{from.lane, event.sequence};
      if (!wanted(row) || cursor.Delivered(event.sequence)) continue;
      if (WriteRow(cursor, event, batch).ok()) {
        batch.EndRow();
        return {.rows = 1, .bytes = batch.size(), .last_row = row, .out_of_turn = true};
      }
      batch.AbandonRow();
    }
  }
  return {};
}

void Outbox::Condemn(RowId row, std::string reason, Duration for_how_long) {
  cursors_.at(row.lane).condemned[row.sequence] = {std::move(reason),
                                                   context_.clock.Now() + for_how_long};
}

std::vector<std::pair<RowId, Sequence>> Outbox::Backlogs() const {
  std::vector<std::pair<RowId, Sequence>> backlogs;
  for (const auto& [id, cursor] : cursors_) {
    if (cursor.lane.drained()) continue;
    backlogs.emplace_back(RowId{id, cursor.lane.progress.acked.sequence + 1},
                          cursor.lane.durable.sequence);
  }
  return backlogs;
}

Instant Outbox::NextRetry() const {
  Instant next = kNever;
  const Instant now = context_.clock.Now();
  for (const auto& [id, cursor] : cursors_) {
    if (cursor.held_at && cursor.retry_at > now) next = std::min(next, cursor.retry_at);
  }
  return next;
}

}  // namespace forebay::relay
