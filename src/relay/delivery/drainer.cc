#include "relay/delivery/drainer.h"

#include <algorithm>

namespace forebay::relay {
namespace {

constexpr Duration kFirstPause = 100ms;
constexpr Duration kOpenTimeout = 60s;
constexpr Duration kLateAcks = 500ms;
constexpr Duration kAcksBeforeDrop = 5s;
// A stream that lasted this long with nothing owed was sound, though it carried no row.
constexpr Duration kSoundAfter = 10s;
constexpr std::size_t kMaxRequestsInFlight = 1024;
constexpr std::int64_t kSmallestBatchBytes = 8 << 10;

config::Batching Fitted(config::Batching batching, const Throttle* throttle) {
  if (throttle != nullptr)
    batching.max_batch_bytes = std::min(batching.max_batch_bytes, throttle->batch_bytes());
  return batching;
}

}  // namespace

Drainer::Drainer(const Context& context, const config::Source& source, RowEncoder& encoder,
                 Sink& sink, Throttle* throttle, Shard shard)
    : context_(context),
      source_(source.name),
      part_(shard.index == 0
                ? ZerobusPart(source.name)
                : ZerobusPart(source.name, fmt::format("zerobus stream {} for ", shard.index + 1))),
      table_(source.table),
      batching_(Fitted(source.target.batching, throttle)),
      encoder_(encoder),
      sink_(sink),
      throttle_(throttle),
      outbox_(context, source.name, source.bad_events, encoder, shard),
      search_(outbox_, context.clock, 2 * batching_.max_retry_pause),
      backoff_(kFirstPause, batching_.max_retry_pause, context.seed),
      batch_bytes_(batching_.max_batch_bytes) {}

Instant Drainer::Step() {
  MakeRoom();
  if (!link_ && !stopping_ && context_.clock.Now() >= open_at_) Open();
  if (link_) return Advance(*link_);
  return stopping_ ? kNever : open_at_;
}

// Rows in flight get a moment for their acks, so that a loss record names no delivered event.
void Drainer::MakeRoom() {
  excess_bytes_ = std::max(excess_bytes_, context_.log.TakeExcess(source_));
  if (excess_bytes_ == 0) return;
  if (link_ && !link_->in_flight.empty()) {
    link_->close_by = std::min(link_->close_by, context_.clock.Now() + kAcksBeforeDrop);
  } else {
    outbox_.DropOldest(std::exchange(excess_bytes_, 0));
  }
}

Result<std::vector<storage::Skip>> Drainer::Drop(LaneId lane, Sequence through,
                                                 const std::string& cause) {
  if (link_) TakeAcks(*link_, link_->stream->Poll().acked_requests).IgnoreError();
  if (link_ && !link_->in_flight.empty()) Close(Ok());
  return outbox_.Drop(lane, through, cause);
}

void Drainer::Open() {
  const Result<std::optional<std::string>> descriptor = encoder_.Prepare();
  const Instant now = context_.clock.Now();
  if (!descriptor.ok()) {
    Close(descriptor.status());
  } else if (!*descriptor) {
    open_at_ = now + kFirstPause;
  } else {
    link_ = std::make_unique<Link>(Link{.stream = sink_.Open(**descriptor), .began = now});
  }
}

Instant Drainer::Advance(Link& link) {
  const StreamState state = link.stream->Poll();
  const Instant now = context_.clock.Now();
  if (const Status taken = TakeAcks(link, state.acked_requests); !taken.ok()) return Close(taken);
  if (state.ended) {
    OnEnded(link, state);
    return open_at_;
  }
  if (!state.opened) {
    if (stopping_) return Close(Ok());
    const Instant deadline = link.began + std::min(kOpenTimeout, batching_.ack_timeout);
    if (now < deadline) return deadline;
    return Close(Fail(Code::kDeadlineExceeded, "no answer while opening a stream to {}", table_));
  }

  if (link.close_by == kNever && (state.closing_within || stopping_ || encoder_.Outdated())) {
    link.close_by = now + state.closing_within.value_or(batching_.ack_timeout);
  }
  Instant next = link.close_by;
  if (link.close_by == kNever) {
    const Instant retry = std::min(outbox_.NextRetry(), search_.NextRetry());
    // What is overdue waits for the stream, and the stream wakes us.
    next = std::min(Send(link), retry > now ? retry : now + 1s);
  } else if (!link.finished && (link.in_flight.empty() || now >= link.close_by)) {
    link.stream->Finish();
    link.finished = true;
    next = link.close_by = now + kLateAcks;
  } else if (now >= link.close_by) {
    return Close(Ok());
  }

  if (link.in_flight.empty()) return next;
  Instant deadline = link.waiting_since + batching_.ack_timeout;
  // One large row may need longer than that just to cross the link.
  if (throttle_ != nullptr) deadline += throttle_->TimeFor(link.in_flight.front().bytes);
  if (now < deadline) return std::min(next, deadline);
  return Close(Fail(Code::kDeadlineExceeded, "no ack from {} in {} ms; the rows will be sent again",
                    table_, Millis(batching_.ack_timeout)));
}

Status Drainer::TakeAcks(Link& link, std::int64_t acked_requests) {
  while (!link.in_flight.empty()) {
    const Request& oldest = link.in_flight.front();
    if (oldest.rows > 0 && link.acked_requests == acked_requests) break;
    RETURN_IF_ERROR(outbox_.Settle(oldest));
    if (oldest.rows > 0) {
      ++link.acked_requests;
      link.waiting_since = context_.clock.Now();
      search_.OnAcked(oldest);
      backoff_.Reset();
      batch_bytes_ = std::min(batching_.max_batch_bytes, batch_bytes_ + batch_bytes_ / 8);
      context_.health.Fine(part_, "delivering to " + table_);
    }
    link.in_flight_bytes -= oldest.bytes;
    link.in_flight.pop_front();
  }
  return Ok();
}

Instant Drainer::Send(Link& link) {
  if (link.in_flight.size() >= (search_.active() ? 1 : kMaxRequestsInFlight) ||
      link.in_flight_bytes >= batching_.max_in_flight_bytes || context_.log.Busy() ||
      !link.stream->Poll().writable) {
    return kNever;
  }
  const Instant now = context_.clock.Now();
  if (const Instant turn = throttle_ != nullptr ? throttle_->Turn(source_, now) : now; turn > now)
    return turn;
  outbox_.Refresh();
  RowBatch batch;
  const Limits limits{batching_.max_batch_rows, batch_bytes_};
  Request request = search_.active() ? search_.Next(limits, batch) : Request{};
  if (!search_.active()) request = outbox_.Fill(limits, batch);

  if (throttle_ != nullptr) throttle_->Charge(source_, request.bytes, now);
  ReportOn(link, request);
  if (request.empty()) return kNever;

  if (link.in_flight.empty()) link.waiting_since = context_.clock.Now();
  if (request.rows > 0) link.stream->Send(std::move(batch));
  link.in_flight_bytes += request.bytes;
  link.in_flight.push_back(std::move(request));
  return now;
}

void Drainer::ReportOn(const Link& link, const Request& request) {
  if (search_.table_in_doubt()) {
    const RowId row = search_.suspect();
    context_.health.Trouble(
        part_,
        Fail(Code::kFailedPrecondition,
             "{}. No later row has been accepted, so everything stays in the log. Either {} "
             "does not suit the rows, or partition {} sequence {} is bad, and becomes a dead "
             "letter after the next good event",
             search_.reason(), table_,
             context_.log.Find(row.lane).value_or(storage::Lane()).origin.partition, row.sequence));
  } else if (request.empty() && link.in_flight.empty()) {
    context_.health.Fine(part_, "delivering to " + table_);
  }
}

void Drainer::OnEnded(Link& link, const StreamState& state) {
  const Status& cause = *state.ended;
  const bool refused = cause.code() == Code::kInvalidArgument || cause.code() == Code::kOutOfRange;
  if (refused && !link.in_flight.empty()) {
    search_.OnRefused(std::exchange(link.in_flight, {}), Message(cause));
    Close(Ok());
    return;
  }
  // The sink ends sound streams routinely. Only a failure to go on is worth reporting.
  const bool sound = link.acked_requests > 0 ||
                     (state.opened && link.in_flight.empty() &&
                      (link.finished || context_.clock.Now() - link.began >= kSoundAfter));
  if (sound && !link.finished) backoff_.Reset();
  if (sound) {
    Close(Ok(), state.pause_at_least);
  } else {
    Close(cause.ok() ? Fail(Code::kUnavailable, "the stream to {} ended early", table_) : cause,
          state.pause_at_least);
  }
}

Instant Drainer::Close(const Status& cause, Duration pause_at_least) {
  // A link too poor to carry one whole batch gets smaller ones.
  if (link_ && link_->acked_requests == 0 && !link_->in_flight.empty()) {
    batch_bytes_ = std::min(batch_bytes_, std::max(kSmallestBatchBytes, batch_bytes_ / 2));
  }
  const bool rotated = link_ && link_->finished && link_->acked_requests > 0;
  link_.reset();
  outbox_.Rewind();
  if (!cause.ok()) context_.health.Trouble(part_, context_.log.Suspect(cause));
  open_at_ = context_.clock.Now() + std::max(pause_at_least, rotated ? 0s : backoff_.Next());
  return open_at_;
}

}  // namespace forebay::relay
