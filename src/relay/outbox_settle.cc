// The part of Outbox that moves the acked position: by an ack, or with a record of what it passed.
#include <algorithm>
#include <limits>

#include "relay/outbox.h"

namespace forebay::relay {
namespace {

constexpr Duration kBetweenReports = 10s;

}  // namespace

Status Outbox::Settle(const Request& request) {
  if (request.out_of_turn) {
    storage::Lane& lane = cursors_.at(request.last_row.lane).lane;
    std::vector<Sequence>& ahead = lane.progress.delivered_ahead;
    ahead.insert(std::ranges::upper_bound(ahead, request.last_row.sequence),
                 request.last_row.sequence);
    context_.log.Acknowledge(lane.id, lane.progress);
  }
  for (const Span& span : request.spans) RETURN_IF_ERROR(SettleSpan(span));
  return Ok();
}

Status Outbox::SettleSpan(const Span& span) {
  Cursor& cursor = cursors_.at(span.lane);
  const storage::Lane& lane = cursor.lane;
  storage::Passed passed;
  if (!span.bad.empty()) {
    ASSIGN_OR_RETURN(const storage::Extent extent,
                     context_.log.reader().Locate(lane, span.through - 1));
    RETURN_IF_ERROR(Load(lane, extent));
  }
  for (const auto& [sequence, reason] : span.bad) {
    passed.letters.push_back({.lane = span.lane,
                              .sequence = sequence,
                              .origin = lane.origin,
                              .reason = reason,
                              .at_us = context_.clock.WallMicros(),
                              .received_at_us = block_.extent().received_at_us,
                              .event = std::string(block_.After(sequence - 1).front().bytes)});
  }
  if (span.damaged) {
    // A retried dead letter's lane has holes that are not its to fetch.
    const bool hub_may_have_it =
        lane.origin.kind == config::kEventHubsKind && (!lane.resend || lane.parent != 0);
    ASSIGN_OR_RETURN((hub_may_have_it ? passed.to_fetch_again : passed.losses),
                     Undelivered(lane, span.through, "damaged in the log"));
  }
  Advance(cursor, span, passed);
  return Ok();
}

Result<std::vector<storage::Skip>> Outbox::Undelivered(const storage::Lane& lane, Sequence through,
                                                       const std::string& cause) const {
  Sequence first = lane.progress.acked.sequence + 1;
  ASSIGN_OR_RETURN(std::vector<storage::Skip> accounted_for,
                   context_.log.reader().Skips(lane.parent != 0 ? lane.parent : lane.id, first - 1,
                                               through, std::numeric_limits<std::size_t>::max()));
  for (const Sequence delivered : lane.progress.delivered_ahead) {
    accounted_for.push_back({.first = delivered, .last = delivered});
  }
  accounted_for.push_back({.first = through + 1, .last = through + 1});
  std::ranges::sort(accounted_for, {}, &storage::Skip::first);
  std::vector<storage::Skip> ranges;
  for (const storage::Skip& other : accounted_for) {
    const Sequence last = std::min(other.first - 1, through);
    if (first <= last) {
      ranges.push_back({lane.origin, false, first, last, cause, context_.clock.WallMicros()});
    }
    first = std::max(first, other.last + 1);
  }
  return ranges;
}

void Outbox::Advance(Cursor& cursor, const Span& span, const storage::Passed& passed) {
  storage::Progress& progress = cursor.lane.progress;
  progress.acked = {span.through};
  progress.label = span.label;
  progress.bad_in_a_row = span.bad_in_a_row;
  std::erase_if(progress.delivered_ahead, [&](Sequence ahead) { return ahead <= span.through; });
  cursor.condemned.erase(cursor.condemned.begin(), cursor.condemned.upper_bound(span.through));
  context_.log.Acknowledge(span.lane, progress, passed);

  if (!passed.letters.empty()) ReportDeadLetters(passed.letters);
  for (const storage::Skip& loss : passed.losses) ReportLoss(context_.health, loss);
  for (const storage::Skip& range : passed.to_fetch_again) {
    context_.health.Note(Level::kWarning, PartitionName(range.origin),
                         fmt::format("sequence {} to {} is {}; fetching it from the hub again",
                                     range.first, range.last, range.cause));
  }
  if (cursor.held_at && *cursor.held_at <= span.through) {
    cursor.held_at.reset();
    context_.halts.Set(span.lane, std::nullopt);
    context_.health.Fine(DeliveryName(cursor.lane));
  }
}

void Outbox::ReportDeadLetters(const std::vector<storage::DeadLetter>& letters) {
  dead_letters_ += std::ssize(letters);
  if (context_.clock.Now() < next_report_) return;
  next_report_ = context_.clock.Now() + kBetweenReports;
  const storage::DeadLetter& letter = letters.front();
  context_.health.Note(Level::kWarning, PartitionName(letter.origin),
                       fmt::format("sequence {} is a dead letter: {} ({} from this source since "
                                   "the start; see `forebay deadletter ls`)",
                                   letter.sequence, letter.reason, dead_letters_));
}

void Outbox::DropOldest(std::int64_t bytes) {
  Refresh();
  Rewind();
  for (auto& [id, cursor] : cursors_) cursor.retry_at = {};
  for (Cursor* oldest = nullptr; bytes > 0 && (oldest = Oldest()) != nullptr;) {
    const storage::Lane& lane = oldest->lane;
    bytes -= oldest->next->events * lane.appended_bytes /
             std::max<std::int64_t>(1, lane.appended_events);
    oldest->sent = std::exchange(oldest->next, std::nullopt)->last;
  }
  // Dead letters may be what fills the log, and then giving up the whole backlog would not help.
  for (auto& [id, cursor] : cursors_) {
    if (bytes > 0 || cursor.sent == cursor.lane.progress.acked.sequence) continue;
    const auto losses = Undelivered(cursor.lane, cursor.sent, "dropped, since the log was full");
    if (context_.log.Suspect(losses.status()).ok())
      Advance(cursor, {.lane = id, .through = cursor.sent}, {.losses = *losses});
  }
  Rewind();
}

}  // namespace forebay::relay
