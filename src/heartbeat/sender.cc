#include "heartbeat/sender.h"

#include "base/text.h"
#include "heartbeat/json_rows.h"
#include "relay/timekeeper.h"

namespace forebay::heartbeat {
namespace {

// By then the other parts have usually connected, so the first heartbeat says more than "starting".
constexpr Duration kFirstBeatAfter = 3s;
constexpr std::size_t kOldBeatsInARequest = 16;
// While the table lacks some columns, it is looked at again after so many heartbeats.
constexpr int kBeatsBetweenLooks = 10;
constexpr Duration kOldestReport = 30s;

}  // namespace

Sender::Sender(const relay::Context& context, const config::Gateway& gateway, relay::Sink& sink,
               relay::Catalog& catalog, relay::Uplink& uplink,
               std::function<admin::Report()> report)
    : context_(context),
      gateway_(gateway),
      sink_(sink),
      catalog_(catalog),
      uplink_(uplink),
      report_(std::move(report)),
      maker_(context, gateway),
      unsent_(context.log),
      beat_at_(context.clock.Now() + std::min(kFirstBeatAfter, gateway.heartbeat_interval)),
      // Each attempt costs a TLS handshake, so a table that refuses them is not tried much more
      // often than there are heartbeats.
      backoff_(200ms, std::max(gateway.target.batching.max_retry_pause, gateway.heartbeat_interval),
               context.seed),
      attempts_(uplink) {}

Instant Sender::Step() {
  const Instant now = context_.clock.Now();
  // Opening the stream may have shown what the time is.
  context_.timekeeper.Step();
  if (now >= beat_at_) {
    beat_at_ = now + gateway_.heartbeat_interval;
    MakeBeat(report_());
  }
  // The newest beat's details have times too, so a corrected one goes without them.
  if (unsent_.FollowClock(context_.timekeeper.era())) newest_id_ = 0;
  if (IsHeldByBudget()) return beat_at_;
  if (!unsent_.beats().empty() && beats_in_flight_.empty() && (!stream_ || sent_requests_ > 0)) {
    if (!stream_ && now < open_at_) return std::min(open_at_, beat_at_);
    if (!KnowsColumns()) return beat_at_;
  }
  if (!stream_ && !unsent_.beats().empty()) {
    may_attempt_ = false;
    attempts_.Begin();
    stream_ = sink_.Open("");
    answer_by_ = now + gateway_.target.batching.ack_timeout;
  }
  return stream_ ? std::min(Advance(), beat_at_) : beat_at_;
}

void Sender::BeatSoon() {
  if (beat_at_ != kNever) beat_at_ = std::min(beat_at_, context_.clock.Now() + kFirstBeatAfter);
}

bool Sender::KnowsColumns() {
  const Instant now = context_.clock.Now();
  if (!is_looking_ && now < look_at_columns_at_) return true;
  if (!std::exchange(is_looking_, true)) catalog_.Refresh();
  const relay::Catalog::View view = catalog_.Latest();
  if (view.looking_since) return false;
  is_looking_ = false;
  const bool is_known = view.columns.ok() && *view.columns != nullptr;
  const std::vector<std::string> before = std::exchange(
      lacked_columns_, ColumnsLackedBy(is_known ? **view.columns : std::vector<config::Column>()));
  const Duration rest = (is_known ? kBeatsBetweenLooks : 1) * gateway_.heartbeat_interval;
  look_at_columns_at_ = lacked_columns_.empty() ? kNever : now + rest;
  // A stream keeps the columns that the table had when it was opened.
  if (stream_ && lacked_columns_ != before) Close(Ok());
  if (is_known && !lacked_columns_.empty() && lacked_columns_ != before) {
    context_.health.Note(Level::kWarning, kHeartbeatsPart.name,
                         fmt::format("{} lacks {}; `forebay sql --fleet --apply` adds them",
                                     gateway_.heartbeat_table, Join(lacked_columns_, ", ")));
  }
  return true;
}

// Once the budget is overspent, one attempt a day still shows the fleet that this gateway is alive.
bool Sender::IsHeldByBudget() {
  // An attempt that has begun may finish its first request.
  if (uplink_.budget().AllowsUpkeep().ok() || may_attempt_ || !beats_in_flight_.empty() ||
      (stream_ && sent_requests_ == 0))
    return false;
  stream_.reset();
  sent_requests_ = 0;
  const bool is_due = context_.clock.Now() >= open_at_ && !unsent_.beats().empty();
  const Status allowed = is_due ? attempts_.AllowsUpkeepOrDailyAttempt()
                                : Within("only one a day is sent", uplink_.budget().AllowsUpkeep());
  may_attempt_ = allowed.ok();
  if (may_attempt_) return false;
  failing_ = true;
  context_.health.Trouble(kHeartbeatsPart, allowed);
  return true;
}

void Sender::Stop() {
  admin::Report report = report_();
  if (report.sources.empty()) report.sources.emplace_back();
  for (admin::SourceReport& source : report.sources) {
    source.state = "stopped";
    source.cause = "the relay was stopped";
  }
  beat_at_ = kNever;
  MakeBeat(report);
  unsent_.Store();
}

void Sender::MakeBeat(const admin::Report& report) {
  newest_ = maker_.Make(report);
  // The report may be from just before a correction of the clock.
  storage::Era& era = newest_.summary.era = context_.timekeeper.era();
  if (const std::int64_t behind_us = context_.clock.WallMicros() - report.at_us;
      era.id != 0 && std::abs(behind_us) > Micros(kOldestReport))
    era.shift_us -= behind_us;
  newest_id_ = unsent_.Add(newest_.summary);
  // A healthy relay writes none to its flash.
  if (failing_ || unsent_.beats().size() > 1) unsent_.Store();
}

Instant Sender::Advance() {
  const relay::StreamState state = stream_->Poll();
  if (!beats_in_flight_.empty() && state.acked_requests == sent_requests_) {
    for (const std::uint64_t id : std::exchange(beats_in_flight_, {})) unsent_.Remove(id);
    maker_.OnAcked(std::exchange(details_in_flight_, {}));
    failing_ = false;
    lost_bytes_ = 0;
    backoff_.Reset();
    context_.health.Fine(kHeartbeatsPart, "sending to " + gateway_.heartbeat_table);
  }
  const bool waiting = !state.opened || !beats_in_flight_.empty();
  if (state.ended) {
    // Zerobus ends streams routinely.
    if (state.acked_requests > 0 && (!waiting || state.ended->ok())) return Close(Ok());
    return Close(
        state.ended->ok() ? Fail(Code::kUnavailable, "the stream ended early") : *state.ended,
        state.pause_at_least);
  }
  if (waiting) {
    if (context_.clock.Now() < answer_by_) return answer_by_;
    return Close(Fail(Code::kDeadlineExceeded, "no answer from {}", gateway_.heartbeat_table));
  }
  if (state.closing_within && state.acked_requests > 0) return Close(Ok());
  if (unsent_.beats().empty() || !state.writable) return kNever;
  if (sent_requests_ > 0 && !uplink_.budget().AllowsUpkeep().ok()) return context_.clock.Now();
  SendNext();
  return answer_by_;
}

// The newest goes first and alone, so that the table learns the present before the history.
void Sender::SendNext() {
  std::vector<std::string> texts;
  if (unsent_.beats().contains(newest_id_)) {
    beats_in_flight_ = {newest_id_};
    details_in_flight_ = newest_.details;
    texts = newest_.detailed;
  } else {
    for (const auto& [id, beat] : unsent_.beats()) {
      if (beats_in_flight_.size() == kOldBeatsInARequest) break;
      beats_in_flight_.push_back(id);
      texts.insert(texts.end(), beat.rows.begin(), beat.rows.end());
    }
  }
  if (!lacked_columns_.empty()) {
    for (std::string& text : texts) text = WithoutColumns(text, lacked_columns_);
  }
  Buffer batch = BatchOf(texts);
  lost_bytes_ = std::ssize(batch.view());
  uplink_.OnSent(relay::kHeartbeatPriority, lost_bytes_);
  stream_->Send(std::move(batch), std::ssize(texts));
  ++sent_requests_;
  answer_by_ = context_.clock.Now() + gateway_.target.batching.ack_timeout;
}

Instant Sender::Close(const Status& cause, Duration pause_at_least) {
  stream_.reset();
  const std::int64_t lost_bytes = std::exchange(lost_bytes_, 0);
  const bool in_vain = std::exchange(sent_requests_, 0) == (beats_in_flight_.empty() ? 0 : 1);
  beats_in_flight_.clear();
  details_in_flight_.clear();
  if (cause.ok()) return open_at_ = context_.clock.Now();
  failing_ = true;
  // The table may have been made anew, or the link may have hidden its columns.
  if (cause.code() == Code::kInvalidArgument || !catalog_.Latest().columns.ok())
    look_at_columns_at_ = {};
  unsent_.Store();
  context_.health.Trouble(kHeartbeatsPart, in_vain ? attempts_.OnFailed(cause, lost_bytes) : cause);
  return open_at_ = std::max(attempts_.next_at(),
                             context_.clock.Now() + std::max(pause_at_least, backoff_.Next()));
}

}  // namespace forebay::heartbeat
