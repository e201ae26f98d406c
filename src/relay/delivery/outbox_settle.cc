// The part of Outbox that moves the acked position: by an ack, or with a record of what it passed.
#include <algorithm>
#include <limits>

#include "relay/delivery/outbox.h"
#include "relay/ledger/give_up.h"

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
  context_.shared.Count(source_, [&](SourceCounters& counters) {
    counters.rows_delivered += request.rows;
    counters.row_bytes_delivered += request.bytes;
  });
  return Ok();
}

Status Outbox::SettleSpan(const Span& span) {
  Cursor& cursor = cursors_.at(span.lane);
  storage::Lane& lane = cursor.lane;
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
                     Undelivered(context_.log, lane, span.through, "damaged in the log",
                                 context_.clock.WallMicros()));
  }
  lane.progress.MoveTo(span.through);
  lane.progress.label = span.label;
  lane.progress.bad_in_a_row = span.bad_in_a_row;
  context_.log.Acknowledge(span.lane, lane.progress, passed);

  if (!passed.letters.empty()) ReportDeadLetters(passed.letters);
  for (const storage::Skip& loss : passed.losses) ReportLoss(context_.health, loss);
  for (const storage::Skip& range : passed.to_fetch_again) {
    context_.health.Note(Level::kWarning, PartitionPart(range.origin).name,
                         fmt::format("sequence {} to {} is {}; fetching it from the hub again",
                                     range.first, range.last, range.cause));
  }
  OnPassed(cursor);
  return Ok();
}

void Outbox::OnPassed(Cursor& cursor) {
  const Sequence acked = cursor.lane.progress.acked.sequence;
  cursor.condemned.erase(cursor.condemned.begin(), cursor.condemned.upper_bound(acked));
  if (!cursor.held_at || *cursor.held_at > acked) return;
  cursor.held_at.reset();
  context_.shared.SetHalt(cursor.lane.id, std::nullopt);
  context_.health.Fine(DeliveryPart(cursor.lane));
}

void Outbox::ReportDeadLetters(const std::vector<storage::DeadLetter>& letters) {
  dead_letters_ += std::ssize(letters);
  if (context_.clock.Now() < next_report_) return;
  next_report_ = context_.clock.Now() + kBetweenReports;
  const storage::DeadLetter& letter = letters.front();
  context_.health.Note(Level::kWarning, PartitionPart(letter.origin).name,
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
  std::map<LaneId, Sequence> chosen;
  for (const auto& [id, cursor] : cursors_) chosen[id] = cursor.sent;
  Rewind();
  if (bytes > 0) return;
  for (const auto& [id, through] : chosen) {
    Drop(id, through, "dropped, since the log was full").IgnoreError();
  }
}

Result<std::vector<storage::Skip>> Outbox::Drop(LaneId lane, Sequence through,
                                                const std::string& cause) {
  Refresh();
  const auto found = cursors_.find(lane);
  if (found == cursors_.end()) return std::vector<storage::Skip>();
  ASSIGN_OR_RETURN(auto losses, GiveUp(context_.log, found->second.lane, through, cause,
                                       context_.clock.WallMicros()));
  for (const storage::Skip& loss : losses) ReportLoss(context_.health, loss);
  OnPassed(found->second);
  Rewind();
  return losses;
}

}  // namespace forebay::relay
