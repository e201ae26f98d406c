#include "relay/delivery/drainer.h"

#include <algorithm>

#include "base/time_text.h"
#include "config/digests.h"
#include "relay/space/space_manager.h"
#include "relay/timekeeper.h"

namespace forebay::relay {
namespace {

constexpr Duration kFirstPause = 100ms;
constexpr Duration kOpenTimeout = 60s;
constexpr Duration kLateAcks = 500ms;

// A stream that lasted this long with no ack outstanding was healthy, even if it carried no row.
constexpr Duration kHealthyAfter = 10s;
// Refusals slow delivery down, so they count as trouble until there has been none for this long.
constexpr Duration kReportRefusalsFor = 1min;
// An internal error may be the service's own. One that keeps coming may be caused by a row.
constexpr int kInternalErrorsInARefusal = 3;

constexpr std::size_t kMaxRequestsInFlight = 1024;
// Long before a time-out, the status says that Zerobus is not answering.
constexpr Duration kReportSilenceAfter = 7s;
constexpr Duration kFreshFor = 750ms;

Assignment AssignmentOf(const config::Source& source, std::int64_t stream) {
  Assignment assignment{source.name,
                        source.is_for_replays ? "" : source.route(),
                        stream,
                        source.streams_by_partition(),
                        SplittingDigest(source.rows),
                        RoutingDigest(source.rows)};
  if (source.drain_order == config::DrainOrder::kFreshFirst)
    assignment.fresh_for = kFreshFor + source.target.batching.max_batch_delay;
  if (source.is_for_replays) assignment.table_of_replays = source.table;
  return assignment;
}

}  // namespace

Drainer::Drainer(const Context& context, const config::Source& source, SharedReader& reader,
                 RowEncoder& encoder, Sink& sink, Uplink& uplink, std::int64_t stream)
    : context_(context),
      source_(source.name),
      part_(StreamPart(source.name, source.route(), stream)),
      refusals_part_(RefusalsPart(source.name, source.route(), stream)),
      table_(source.table),
      batching_(source.target.batching),
      encoder_(encoder),
      sink_(sink),
      pacer_(context, source, uplink, stream),
      scheduler_(context, AssignmentOf(source, stream)),
      reducer_(MakeReducer(context, source, scheduler_, reader, encoder)),
      builder_(context, source.bad_events, scheduler_, reader, encoder, reducer_.get()),
      finder_(context, scheduler_, reader, encoder, reducer_.get()),
      settler_(context, source, scheduler_, reducer_.get()),
      search_(scheduler_, builder_, finder_, context.clock, 2 * batching_.max_retry_pause,
              [this] { return context_.space.IsFull(source_); }),
      backoff_(kFirstPause, batching_.max_retry_pause, context.seed),
      attempts_(uplink) {}

bool Drainer::Paused() const { return context_.ledger.pauses.Has(source_, Pauses::kDelivery); }

Instant Drainer::Step() {
  if (refused_at_ && !search_.active() &&
      context_.clock.Now() >= *refused_at_ + kReportRefusalsFor) {
    refused_at_.reset();
    context_.health.Fine(refusals_part_);
  }
  if (scheduler_.assignment().fresh_for) scheduler_.Refresh();
  if (connection_) return Advance(*connection_);
  scheduler_.FollowDrops();
  // So a pause and a resume bring on an attempt that a data budget has put off.
  if (Paused()) open_at_ = std::min(open_at_, context_.clock.Now() + batching_.max_retry_pause);
  if (stopping_ || Paused()) return kNever;
  const Instant next = Open();
  return connection_ ? Advance(*connection_) : next;
}

Instant Drainer::Open() {
  const Instant now = context_.clock.Now();
  if (now < open_at_) return open_at_;
  // Each new stream costs a TLS handshake, and the link may be paid for by the byte.
  if (!pacer_.BudgetAllows()) return now + 1s;
  if (idle_) scheduler_.Refresh();
  if (idle_ && scheduler_.Backlogs().empty()) return refused_at_ ? now + 1s : kNever;
  idle_ = false;
  attempts_.Begin();
  const Result<std::optional<std::string>> descriptor = encoder_.Prepare();
  if (!descriptor.ok()) return Close(descriptor.status());
  if (!*descriptor) return open_at_ = now + kFirstPause;
  connection_ = std::make_unique<Connection>(Connection{sink_.Open(**descriptor), now});
  return now;
}

Instant Drainer::Advance(Connection& connection) {
  const StreamState state = connection.stream->Poll();
  const Instant now = context_.clock.Now();

  if (const Status taken = TakeAcks(connection, state); !taken.ok()) return Close(taken);
  if (state.ended) {
    OnEnded(connection, state);
    return open_at_;
  }
  // Ending the stream cancels the rows that were dropped, as far as that is still possible.
  if (scheduler_.FollowDrops() && !connection.in_flight.empty()) return Close(Ok());
  const bool leaving = stopping_ || Paused();
  if (!state.opened) return leaving ? Close(Ok()) : AwaitOpening(connection);

  if (connection.close_by == kNever && (state.closing_within || leaving || encoder_.Outdated())) {
    connection.close_by = now + state.closing_within.value_or(batching_.ack_timeout);
  }
  Instant next = connection.close_by;
  if (connection.close_by == kNever) {
    const Instant retry = std::min(scheduler_.NextRetry(), search_.NextRetry());
    // What is overdue waits for the stream, and the stream wakes us.
    next = std::min(Send(connection), retry > now ? retry : now + 1s);
  } else if (!connection.finished && (connection.in_flight.empty() || now >= connection.close_by)) {
    connection.stream->Finish();
    connection.finished = true;
    next = connection.close_by = now + kLateAcks;
  } else if (now >= connection.close_by) {
    return Close(Ok());
  }

  return connection.in_flight.empty() ? next : std::min(next, AwaitAck(connection));
}

Instant Drainer::AwaitOpening(const Connection& connection) {
  const Instant now = context_.clock.Now();
  const Instant deadline = connection.began + std::min(kOpenTimeout, batching_.ack_timeout);
  if (now >= deadline)
    return Close(Fail(Code::kDeadlineExceeded, "no answer while opening a stream to {}", table_));
  if (now < connection.began + kReportSilenceAfter)
    return std::min(deadline, connection.began + kReportSilenceAfter);
  if (context_.health.state(part_) == State::kOk)
    context_.health.Trouble(
        part_, Fail(Code::kAborted, "a new stream to {} has not been answered yet", table_));
  return deadline;
}

Instant Drainer::AwaitAck(Connection& connection) {
  const Instant now = context_.clock.Now();
  const Request& oldest = connection.in_flight.front();
  const Instant expected_at = connection.waiting_since + pacer_.TimeToCross(oldest);
  const Instant deadline = expected_at + batching_.ack_timeout;
  if (now >= deadline) {
    return Close(Fail(Code::kDeadlineExceeded,
                      "no ack from {} in {} ms; the rows will be sent again", table_,
                      Millis(batching_.ack_timeout)));
  }
  if (now < expected_at + kReportSilenceAfter)
    return std::min(deadline, expected_at + kReportSilenceAfter);
  // The cause may be a thin link, where smaller batches are acknowledged sooner.
  if (!std::exchange(connection.reported_slow, true)) pacer_.ShrinkBatches();
  context_.health.Trouble(
      part_, Fail(Code::kAborted, "{} is not acknowledging rows; the oldest was sent {} ago",
                  table_, FormatSpan(Micros(now - oldest.sent_at))));
  return std::min(deadline, now + 1s);
}

Status Drainer::TakeAcks(Connection& connection, const StreamState& state) {
  while (!connection.in_flight.empty()) {
    Request& oldest = connection.in_flight.front();
    if (oldest.rows > 0 && connection.acked_requests == state.acked_requests) break;
    RETURN_IF_ERROR(settler_.Settle(oldest));
    if (oldest.rows > 0) {
      ++connection.acked_requests;
      connection.waiting_since = context_.clock.Now();
      search_.OnAcked(oldest);
      internal_errors_ = 0;
      backoff_.Reset();
      connection.acked_rows_of_next = 0;
      connection.reported_slow = false;
      pacer_.OnAcked(oldest, connection.in_flight_bytes);
      context_.health.Fine(part_, "delivering to " + table_);
    }
    connection.in_flight_bytes -= oldest.bytes;
    connection.in_flight.pop_front();
  }
  if (state.acked_rows_of_next > connection.acked_rows_of_next) {
    connection.acked_rows_of_next = state.acked_rows_of_next;
    connection.waiting_since = context_.clock.Now();
  }
  return Ok();
}

void Drainer::KeepPartialAck(Connection& connection) {
  const std::int64_t rows = std::exchange(connection.acked_rows_of_next, 0);
  if (rows > 0 && !connection.in_flight.empty())
    settler_.SettleFirstRows(connection.in_flight.front(), rows);
}

Instant Drainer::Send(Connection& connection) {
  if (connection.in_flight.size() >= (search_.active() ? 1 : kMaxRequestsInFlight) ||
      !pacer_.HasRoomInFlight(connection.in_flight_bytes) || !connection.stream->Poll().writable) {
    if (!search_.active() && scheduler_.Unsent() > 0) pacer_.OnLinkFull();
    return kNever;
  }
  // Opening the stream may have shown what the time is.
  context_.timekeeper.Step();
  scheduler_.Refresh();
  if (!search_.active()) scheduler_.SkipToFresh(pacer_.events_in_a_moment());
  if (!reducer_) return SendInTurn(connection, search_.active());
  const Result<Reducer::Prepared> prepared = reducer_->Prepare();
  if (!prepared.ok()) {
    context_.health.Trouble(part_, prepared.status());
    return context_.clock.Now() + 1s;
  }
  const Instant next =
      SendInTurn(connection, search_.active() || prepared->is_full || scheduler_.HasUnsentCopies());
  return reducer_->needs_preparing() ? context_.clock.Now() : std::min(prepared->again_at, next);
}

Instant Drainer::SendInTurn(Connection& connection, bool at_once) {
  const Instant turn = pacer_.Turn(scheduler_.Unsent(), scheduler_.received_bytes(), at_once);
  const Instant now = context_.clock.Now();
  if (turn > now) {
    // While rows wait, only an ack shows that an earlier fault is over.
    if (search_.active() || scheduler_.Unsent() == 0 || context_.health.state(part_) == State::kOk)
      ReportOn(connection, {});
    return turn;
  }
  const Limits limits = pacer_.limits();
  const std::unique_ptr<BatchWriter> batch = encoder_.NewBatch(limits.bytes);
  Request request = search_.active() ? search_.Next(limits, *batch) : Request{};
  if (!search_.active()) request = builder_.Fill(limits, *batch);
  request.sent_at = context_.clock.Now();
  if (request.rows > 0) {
    Buffer bytes = batch->Finish();
    request.wire_bytes = static_cast<std::int64_t>(bytes.size());
    connection.wire_bytes += request.wire_bytes;
    connection.stream->Send(std::move(bytes), request.rows);
  }
  pacer_.OnSent(request, scheduler_.Unsent());
  ReportOn(connection, request);
  // Rows that are ready and were not taken wait for room, or for the catalog.
  if (request.empty()) return scheduler_.Next().head != nullptr ? now + 1s : kNever;

  if (connection.in_flight.empty()) connection.waiting_since = request.sent_at;
  connection.in_flight_bytes += request.bytes;
  connection.in_flight.push_back(std::move(request));
  return now;
}

void Drainer::ReportOn(const Connection& connection, const Request& request) {
  if (search_.table_in_doubt()) {
    const RowId row = search_.candidate();
    context_.health.Trouble(
        part_,
        Fail(Code::kFailedPrecondition,
             "{}. No later row has been accepted, so everything stays in the log. Either {} "
             "does not suit the rows, or partition {} sequence {} is bad, and becomes a dead "
             "letter after the next good event",
             search_.reason(), table_,
             context_.log.Find(row.lane).value_or(storage::Lane()).origin.partition, row.sequence));
  } else if (request.empty() && connection.in_flight.empty()) {
    context_.health.Fine(part_, "delivering to " + table_);
  }
}

void Drainer::OnEnded(Connection& connection, const StreamState& state) {
  const Status& cause = *state.ended;
  KeepPartialAck(connection);
  if (!state.opened && cause.code() == Code::kFailedPrecondition) encoder_.OnRefused();
  const bool refused = cause.code() == Code::kInvalidArgument ||
                       cause.code() == Code::kOutOfRange || cause.code() == Code::kInternal;
  if (refused && !connection.in_flight.empty()) return OnRefused(connection, cause);
  // The sink ends healthy streams routinely. Only a failure to go on is worth reporting.
  const bool healthy =
      connection.acked_requests > 0 ||
      (state.opened && connection.in_flight.empty() &&
       (connection.finished || context_.clock.Now() - connection.began >= kHealthyAfter));
  if (healthy && !connection.finished) backoff_.Reset();
  if (healthy) {
    idle_ = connection.acked_requests == 0;
    Close(Ok(), state.pause_at_least);
  } else {
    Close(cause.ok() ? Fail(Code::kUnavailable, "the stream to {} ended early", table_) : cause,
          state.pause_at_least);
  }
}

void Drainer::OnRefused(Connection& connection, const Status& cause) {
  const Instant now = context_.clock.Now();
  if (cause.code() == Code::kInternal && ++internal_errors_ < kInternalErrorsInARefusal) {
    // These count as answers, so the batches need not shrink.
    connection.in_flight.clear();
    if (!search_.table_in_doubt())
      context_.health.Trouble(part_, Fail(Code::kUnavailable, "{}", Message(cause)));
  } else {
    internal_errors_ = 0;
    refused_at_ = now;
    context_.health.Trouble(
        refusals_part_,
        Fail(Code::kAborted,
             "delivery is slow while the relay searches for rows that {} refuses: {}", table_,
             Message(cause)));
    encoder_.OnRefused();
    search_.OnRefused(std::exchange(connection.in_flight, {}), Message(cause));
  }
  Close(Ok(), context_.shared.TakeTurnToReopen(table_, now) - now);
}

Instant Drainer::Close(const Status& cause, Duration pause_at_least) {
  if (connection_) KeepPartialAck(*connection_);
  if (connection_ && connection_->acked_requests == 0 && !connection_->in_flight.empty())
    pacer_.ShrinkBatches();
  const bool rotated = connection_ && connection_->finished && connection_->acked_requests > 0;
  const std::int64_t sent_bytes = connection_ ? connection_->wire_bytes : 0;
  const bool in_vain =
      connection_ && connection_->acked_requests == 0 && (!cause.ok() || sent_bytes > 0);
  connection_.reset();
  scheduler_.Rewind();
  if (reducer_) reducer_->Rewind();
  const Status reported = in_vain ? attempts_.OnFailed(cause, sent_bytes) : cause;
  if (!cause.ok()) {
    pacer_.OnStreamFailed();
    context_.health.Trouble(
        part_, scheduler_.assignment().table_of_replays.empty()
                   ? reported
                   : Within("a replay waits, which `forebay wal replay --cancel` ends", reported));
  }
  open_at_ = context_.clock.Now() + std::max(pause_at_least, rotated ? 0s : backoff_.Next());
  return open_at_ = std::max(open_at_, attempts_.next_at());
}

}  // namespace forebay::relay
