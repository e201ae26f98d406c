#include "relay/delivery/pacer.h"

#include <algorithm>

namespace forebay::relay {
namespace {

constexpr std::int64_t kSlowestLinkBytesPerSecond = 8 << 10;
constexpr std::int64_t kSmallestBatchBytes = 8 << 10;
// A source whose table has stopped answering must not keep lower priorities waiting.
constexpr Duration kBusyAfterProgress = 3s;
// Nor must a lower priority slip in between two requests of a source that has a backlog.
constexpr Duration kBusyBetweenRequests = 1s;
constexpr Duration kReportOutrankedAfter = 5s;
// A request costs far more CPU than a row, so rows that follow each other closely share one.
constexpr Duration kBetweenSmallRequests = 5ms;

config::Batching Fitted(const config::Source& source, const SpaceManager& space) {
  config::Batching batching = source.target.batching;
  const std::int64_t share = space.MaxInFlightBytes() / source.streams_by_partition();
  batching.max_in_flight_bytes = std::min(batching.max_in_flight_bytes, share);
  batching.max_batch_bytes = std::min(batching.max_batch_bytes, share);
  return batching;
}

Part BudgetPart(const config::Source& source) {
  Part part = ZerobusPart(source.name, source.route(), "data budget of ");
  part.kind = Part::Kind::kDataBudget;
  return part;
}

}  // namespace

Pacer::Pacer(const Context& context, const config::Source& source, Uplink& uplink,
             std::int64_t stream)
    : context_(context),
      source_(source.name),
      destination_(source.full_name()),
      budget_part_(BudgetPart(source)),
      priority_part_(ZerobusPart(
          source.name, source.route(),
          stream == 0 ? "priority of " : fmt::format("priority on stream {} of ", stream + 1))),
      priority_(source.priority),
      compresses_(source.rows.record_type == config::RecordType::kArrow),
      reduces_(source.rows.reducing.has_value()),
      batching_(Fitted(source, context.space)),
      uplink_(uplink),
      batch_bytes_(batching_.max_batch_bytes),
      expansion_(compresses_ ? 4 : 1),
      // Otherwise a gateway whose power fails more often than a batch is due would never deliver.
      send_by_(reduces_ ? Instant() : kNever) {}

bool Pacer::BudgetAllows() {
  const Status allowed = uplink_.budget().Allows(priority_);
  if (!allowed.ok()) context_.health.Trouble(budget_part_, allowed);
  if (std::exchange(held_by_budget_, !allowed.ok()) && allowed.ok())
    context_.health.Fine(budget_part_);
  return allowed.ok();
}

bool Pacer::HasRoomInFlight(std::int64_t in_flight_bytes) const {
  return in_flight_bytes < batching_.max_in_flight_bytes &&
         (!uplink_.needs_short_queue() || in_flight_bytes < window_.bytes());
}

void Pacer::OnLinkFull() {
  if (send_by_ > context_.clock.Now()) return;
  uplink_.throttle().NoteBusy(destination_, priority_, last_progress_ + kBusyAfterProgress);
  busy_ = true;
}

bool Pacer::BatchIsDue(std::int64_t unsent_events) const {
  if (unsent_events == 0) return false;
  const std::int64_t waiting_bytes = received_bytes_ - received_when_all_was_sent_;
  const bool is_full =
      unsent_events >= batching_.max_batch_rows || waiting_bytes >= batching_.max_batch_bytes;
  return (is_full && !reduces_) || context_.space.ShortOfRoom(source_, waiting_bytes);
}

Instant Pacer::Turn(std::int64_t unsent_events, std::int64_t received_bytes, bool at_once) {
  const Instant now = context_.clock.Now();
  received_bytes_ = received_bytes;
  if (unsent_events == 0) received_when_all_was_sent_ = received_bytes;
  const Instant due =
      std::max(now + batching_.max_batch_delay, all_was_sent_at_ + kBetweenSmallRequests);
  send_by_ = unsent_events == 0 ? kNever : std::min(send_by_, due);
  if (!at_once && now < send_by_ && !BatchIsDue(unsent_events)) {
    ReportPriority(/*outranked=*/false);
    return send_by_;
  }
  if (!BudgetAllows()) return now + 1s;
  const Instant turn = uplink_.throttle().Turn(destination_, priority_, now);
  if (turn > now && busy_)
    uplink_.throttle().NoteBusy(destination_, priority_, turn + kBusyBetweenRequests);
  ReportPriority(turn > now && (outranked_since_ || uplink_.throttle().Outranked(priority_, now)));
  return turn;
}

void Pacer::ReportPriority(bool outranked) {
  const Instant now = context_.clock.Now();
  const bool overdue = outranked_since_ && now >= *outranked_since_ + kReportOutrankedAfter;
  if (overdue && outranked) {
    context_.health.Trouble(
        priority_part_,
        Fail(Code::kResourceExhausted,
             "the link is busy with rows of a higher priority, so these stay in the log"));
  }
  if (overdue && !outranked) context_.health.Fine(priority_part_);
  outranked_since_ = outranked ? std::optional(outranked_since_.value_or(now)) : std::nullopt;
}

Limits Pacer::limits() const {
  std::int64_t bytes = batch_bytes_;
  const auto at_most_on_wire = [&](std::int64_t wire_bytes) {
    bytes = std::min(
        bytes, static_cast<std::int64_t>(
                   static_cast<double>(std::max<std::int64_t>(wire_bytes, 1024)) * expansion_));
  };
  // Small batches keep the flow even and the acks prompt, but they compress badly.
  if (const std::int64_t rate = uplink_.throttle().rate(); rate > 0)
    at_most_on_wire(rate / (compresses_ ? 2 : 8));
  if (const std::optional<std::int64_t> left = uplink_.budget().LeftFor(priority_))
    at_most_on_wire(*left);
  if (uplink_.needs_short_queue()) bytes = std::min(bytes, window_.bytes() / 4);
  return {batching_.max_batch_rows, bytes};
}

void Pacer::OnSent(const Request& request, std::int64_t unsent_events) {
  const Instant now = context_.clock.Now();
  uplink_.throttle().Charge(destination_, request.wire_bytes, now);
  if (unsent_events == 0) {
    send_by_ = kNever;
    all_was_sent_at_ = now;
    received_when_all_was_sent_ = received_bytes_;
  }
  busy_ = unsent_events > 0 && !request.empty();
  uplink_.throttle().NoteBusy(destination_, priority_,
                              busy_ ? now + kBusyBetweenRequests : Instant());
  if (request.rows == 0) return;
  last_progress_ = now;
  uplink_.OnSent(priority_, request.wire_bytes);
  if (unsent_events == 0) return;
  events_in_a_batch_ = request.events();
  expansion_ =
      std::clamp(static_cast<double>(request.bytes) / static_cast<double>(request.wire_bytes),
                 compresses_ ? 2.0 : 1.0, 10.0);
}

void Pacer::OnAcked(const Request& request, std::int64_t in_flight_bytes) {
  last_progress_ = context_.clock.Now();
  window_.OnAcked(request.bytes, last_progress_ - request.sent_at, in_flight_bytes);
  batch_bytes_ = std::min(batching_.max_batch_bytes, batch_bytes_ + batch_bytes_ / 8);
}

void Pacer::ShrinkBatches() {
  batch_bytes_ = std::min(batch_bytes_, std::max(kSmallestBatchBytes, batch_bytes_ / 2));
}

void Pacer::OnStreamFailed() {
  // Rows that have waited for their batch once do not wait again.
  send_by_ = context_.clock.Now();
  window_ = {};
  events_in_a_batch_ = 0;
  ReportPriority(/*outranked=*/false);
}

// One large row may need longer than the time-out just to cross the link, and cannot be split.
Duration Pacer::TimeToCross(const Request& request) const {
  const std::int64_t excess = request.rows == 1 ? request.wire_bytes - batch_bytes_ : 0;
  return std::max<Duration>(uplink_.throttle().TimeFor(request.wire_bytes),
                            1s * (excess / kSlowestLinkBytesPerSecond));
}

}  // namespace forebay::relay
