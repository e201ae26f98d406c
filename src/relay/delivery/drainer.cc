#include "relay/delivery/drainer.h"

#include <algorithm>

#include "config/digests.h"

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
constexpr std::int64_t kSlowestLinkBytesPerSecond = 8 << 10;
constexpr std::size_t kMaxRequestsInFlight = 1024;
constexpr std::int64_t kSmallestBatchBytes = 8 << 10;

config::Batching Fitted(const config::Source& source, const Throttle* throttle,
                        const SpaceManager& space) {
  config::Batching batching = source.target.batching;
  const std::int64_t share = space.MaxInFlightBytes() / source.streams;
  batching.max_in_flight_bytes = std::min(batching.max_in_flight_bytes, share);
  batching.max_batch_bytes = std::min(batching.max_batch_bytes, share);
  if (throttle != nullptr)
    batching.max_batch_bytes = std::min(batching.max_batch_bytes, throttle->batch_bytes());
  return batching;
}

}  // namespace

Drainer::Drainer(const Context& context, const config::Source& source, RowEncoder& encoder,
                 Sink& sink, Throttle* throttle, std::int64_t stream)
    : context_(context),
      destination_(source.full_name()),
      part_(StreamPart(source.name, source.route(), stream)),
      refusals_part_(RefusalsPart(source.name, source.route(), stream)),
      table_(source.table),
      batching_(Fitted(source, throttle, context.space)),
      encoder_(encoder),
      sink_(sink),
      throttle_(throttle),
      scheduler_(context, {source.name, source.route(), stream, source.streams,
                           SplittingDigest(source.rows), RoutingDigest(source.rows)}),
      builder_(context, source.bad_events, scheduler_, encoder),
      settler_(context, source, scheduler_),
      search_(scheduler_, builder_, context.clock, 2 * batching_.max_retry_pause),
      backoff_(kFirstPause, batching_.max_retry_pause, context.seed),
      batch_bytes_(batching_.max_batch_bytes) {}

Instant Drainer::Step() {
  if (refused_at_ && !search_.active() &&
      context_.clock.Now() >= *refused_at_ + kReportRefusalsFor) {
    refused_at_.reset();
    context_.health.Fine(refusals_part_);
  }
  if (!connection_) scheduler_.FollowDrops();
  if (!connection_ && !stopping_ && context_.clock.Now() >= open_at_) Open();
  if (connection_) return Advance(*connection_);
  return stopping_ ? kNever : open_at_;
}

void Drainer::Open() {
  const Result<std::optional<std::string>> descriptor = encoder_.Prepare();
  const Instant now = context_.clock.Now();
  if (!descriptor.ok()) {
    Close(descriptor.status());
  } else if (!*descriptor) {
    open_at_ = now + kFirstPause;
  } else {
    connection_ =
        std::make_unique<Connection>(Connection{.stream = sink_.Open(**descriptor), .began = now});
  }
}

Instant Drainer::Advance(Connection& connection) {
  const StreamState state = connection.stream->Poll();
  const Instant now = context_.clock.Now();
  if (const Status taken = TakeAcks(connection, state.acked_requests); !taken.ok())
    return Close(taken);
  if (state.ended) {
    OnEnded(connection, state);
    return open_at_;
  }
  // Ending the stream cancels the rows that were dropped, as far as that is still possible.
  if (scheduler_.FollowDrops() && !connection.in_flight.empty()) return Close(Ok());
  if (!state.opened) {
    if (stopping_) return Close(Ok());
    const Instant deadline = connection.began + std::min(kOpenTimeout, batching_.ack_timeout);
    if (now < deadline) return deadline;
    return Close(Fail(Code::kDeadlineExceeded, "no answer while opening a stream to {}", table_));
  }

  if (connection.close_by == kNever && (state.closing_within || stopping_ || encoder_.Outdated())) {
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

  if (connection.in_flight.empty()) return next;
  const Instant deadline =
      connection.waiting_since + batching_.ack_timeout + TimeToCross(connection.in_flight.front());
  if (now < deadline) return std::min(next, deadline);
  return Close(Fail(Code::kDeadlineExceeded, "no ack from {} in {} ms; the rows will be sent again",
                    table_, Millis(batching_.ack_timeout)));
}

// One large row may need longer than the time-out just to cross the link, and cannot be split.
Duration Drainer::TimeToCross(const Request& request) const {
  const Duration throttled = throttle_ != nullptr ? throttle_->TimeFor(request.bytes) : 0s;
  const std::int64_t excess = request.rows == 1 ? request.bytes - batch_bytes_ : 0;
  return std::max<Duration>(throttled, 1s * (excess / kSlowestLinkBytesPerSecond));
}

Status Drainer::TakeAcks(Connection& connection, std::int64_t acked_requests) {
  while (!connection.in_flight.empty()) {
    Request& oldest = connection.in_flight.front();
    if (oldest.rows > 0 && connection.acked_requests == acked_requests) break;
    RETURN_IF_ERROR(settler_.Settle(oldest));
    if (oldest.rows > 0) {
      ++connection.acked_requests;
      connection.waiting_since = context_.clock.Now();
      search_.OnAcked(oldest);
      internal_errors_ = 0;
      backoff_.Reset();
      batch_bytes_ = std::min(batching_.max_batch_bytes, batch_bytes_ + batch_bytes_ / 8);
      context_.health.Fine(part_, "delivering to " + table_);
    }
    connection.in_flight_bytes -= oldest.bytes;
    connection.in_flight.pop_front();
  }
  return Ok();
}

Instant Drainer::Send(Connection& connection) {
  if (connection.in_flight.size() >= (search_.active() ? 1 : kMaxRequestsInFlight) ||
      connection.in_flight_bytes >= batching_.max_in_flight_bytes ||
      !connection.stream->Poll().writable) {
    return kNever;
  }
  const Instant now = context_.clock.Now();
  if (const Instant turn = throttle_ != nullptr ? throttle_->Turn(destination_, now) : now;
      turn > now)
    return turn;
  scheduler_.Refresh();
  const std::unique_ptr<BatchWriter> batch = encoder_.NewBatch(batch_bytes_);
  const Limits limits{batching_.max_batch_rows, batch_bytes_};
  Request request = search_.active() ? search_.Next(limits, *batch) : Request{};
  if (!search_.active()) request = builder_.Fill(limits, *batch);

  if (throttle_ != nullptr) throttle_->Charge(destination_, request.bytes, now);
  ReportOn(connection, request);
  // Rows that are ready and were not taken wait for room, or for the catalog.
  if (request.empty()) return scheduler_.Oldest() != nullptr ? now + 1s : kNever;

  if (connection.in_flight.empty()) connection.waiting_since = context_.clock.Now();
  if (request.rows > 0) connection.stream->Send(batch->Finish());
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
  // A link too poor to carry one whole batch gets smaller ones.
  if (connection_ && connection_->acked_requests == 0 && !connection_->in_flight.empty()) {
    batch_bytes_ = std::min(batch_bytes_, std::max(kSmallestBatchBytes, batch_bytes_ / 2));
  }
  const bool rotated = connection_ && connection_->finished && connection_->acked_requests > 0;
  connection_.reset();
  scheduler_.Rewind();
  if (!cause.ok()) context_.health.Trouble(part_, cause);
  open_at_ = context_.clock.Now() + std::max(pause_at_least, rotated ? 0s : backoff_.Next());
  return open_at_;
}

}  // namespace forebay::relay
