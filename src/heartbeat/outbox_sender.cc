#include "heartbeat/outbox_sender.h"

#include "heartbeat/json_rows.h"

namespace forebay::heartbeat {
namespace {

constexpr Duration kBetweenLooks = 1s;
constexpr Duration kBetweenLooksAtTheBudget = 10s;
constexpr Duration kLongestPauseBetweenAttempts = 1min;
constexpr std::int64_t kRequestBytes = 64 << 10;

}  // namespace

OutboxSender::OutboxSender(const relay::Context& context, Options options, Outbox& outbox,
                           relay::Sink& sink, relay::Uplink& uplink)
    : context_(context),
      options_(std::move(options)),
      outbox_(outbox),
      sink_(sink),
      uplink_(uplink),
      backoff_(1s, std::max(options_.batching.max_retry_pause, kLongestPauseBetweenAttempts),
               context.seed),
      attempts_(uplink) {}

Instant OutboxSender::Step() {
  if (stream_) return Advance();
  return context_.clock.Now() < open_at_ ? open_at_ : Open();
}

Status OutboxSender::TakeRows() {
  const std::int64_t room =
      is_upkeep() ? kRequestBytes
                  : uplink_.budget().LeftFor(options_.priority).value_or(kRequestBytes);
  ASSIGN_OR_RETURN(rows_, outbox_.Next(std::min(room, kRequestBytes)));
  return Ok();
}

Instant OutboxSender::Open() {
  const Instant now = context_.clock.Now();
  if (const Status taken = TakeRows(); !taken.ok()) return Close(taken);
  if (rows_.empty()) {
    context_.health.Forget(options_.part);
    return open_at_ = now + kBetweenLooks;
  }
  const Status allowed = is_upkeep() ? attempts_.AllowsUpkeepOrDailyAttempt()
                                     : uplink_.budget().Allows(options_.priority);
  if (!allowed.ok()) {
    context_.health.Trouble(options_.part, allowed);
    return open_at_ = now + kBetweenLooksAtTheBudget;
  }
  attempts_.Begin();
  stream_ = sink_.Open("");
  answer_by_ = now + options_.batching.ack_timeout;
  return Advance();
}

Instant OutboxSender::Advance() {
  const relay::StreamState state = stream_->Poll();
  if (bytes_in_flight_ > 0 && state.acked_requests == sent_requests_) {
    bytes_in_flight_ = 0;
    outbox_.OnAcked();
    backoff_.Reset();
    context_.health.Fine(options_.part);
    const Status allowed =
        is_upkeep() ? uplink_.budget().AllowsUpkeep() : uplink_.budget().Allows(options_.priority);
    if (!allowed.ok() || state.ended || state.closing_within || !TakeRows().ok() || rows_.empty())
      return Close(Ok());
  }
  if (state.ended) {
    return Close(
        state.ended->ok() ? Fail(Code::kUnavailable, "the stream ended early") : *state.ended,
        state.pause_at_least);
  }
  if (state.writable && bytes_in_flight_ == 0) return Send();
  if (context_.clock.Now() < answer_by_) return answer_by_;
  return Close(Fail(Code::kDeadlineExceeded, "Zerobus does not answer"));
}

Instant OutboxSender::Send() {
  const Instant now = context_.clock.Now();
  relay::Throttle& throttle = uplink_.throttle();
  const std::string& name = options_.part.name;
  if (const Instant turn = is_upkeep() ? now : throttle.Turn(name, options_.priority, now);
      turn > now)
    return turn;
  Buffer batch = BatchOf(rows_);
  bytes_in_flight_ = std::ssize(batch.view());
  if (!is_upkeep()) throttle.Charge(name, bytes_in_flight_, now);
  uplink_.OnSent(options_.priority, bytes_in_flight_);
  stream_->Send(std::move(batch), std::ssize(rows_));
  ++sent_requests_;
  return answer_by_ = now + options_.batching.ack_timeout + throttle.TimeFor(bytes_in_flight_);
}

Instant OutboxSender::Close(const Status& cause, Duration pause_at_least) {
  stream_.reset();
  rows_.clear();
  sent_requests_ = 0;
  const std::int64_t lost_bytes = std::exchange(bytes_in_flight_, 0);
  const Instant now = context_.clock.Now();
  if (cause.ok()) return open_at_ = now + options_.rest;
  context_.health.Trouble(options_.part, attempts_.OnFailed(cause, lost_bytes));
  return open_at_ = std::max(attempts_.next_at(), now + std::max(pause_at_least, backoff_.Next()));
}

}  // namespace forebay::heartbeat
