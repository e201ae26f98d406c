#include "relay/intake/queue_intake.h"

#include <algorithm>

#include "relay/space/space_manager.h"
#include "relay/timekeeper.h"

namespace forebay::relay {
namespace {

constexpr int kMaxReceives = 8;

// Delivery does not wake this thread when it halts the lane, so it looks this often.
constexpr Duration kLookEvery = 250ms;

}  // namespace

QueueIntake::QueueIntake(const Context& context, const storage::Origin& origin,
                         const QueueOptions& options, QueueLink& link)
    : context_(context),
      source_(origin.source),
      options_(options),
      link_(link),
      opened_(context.ledger.lanes.OpenOrContinue(origin)),
      holds_(context, source_, options, link),
      block_(opened_.durable.sequence),
      staged_(opened_.durable.sequence),
      losses_seen_through_(std::max(opened_.truncated.sequence, staged_ - options.max_in_flight)),
      backoff_(200ms, std::min<Duration>(30s, options.operation_timeout), context.seed) {
  // A message that cannot be read now is at worst delivered twice.
  RememberRecentMessages(opened_).IgnoreError();
}

// The last run may have left its newest messages in the queue too.
Status QueueIntake::RememberRecentMessages(const storage::Lane& lane) {
  storage::Block block;
  for (storage::Sequence after = losses_seen_through_; after < lane.durable.sequence;) {
    ASSIGN_OR_RETURN(storage::IndexEntry entry, context_.log.reader().Locate(lane, after));
    context_.log.reader().Load(lane, after, entry, block).IgnoreError();
    for (const storage::Event& event : block.After(after)) {
      ASSIGN_OR_RETURN(const QueueMessage message, link_.Identify(event.bytes));
      holds_.Remember(message.id, {event.sequence, message.digest});
    }
    after = entry.extent.last;
  }
  return Ok();
}

void QueueIntake::Close() {
  receiving_ = false;
  closing_ = true;
}

Instant QueueIntake::Step() {
  Stage();
  if (found_empty_ && unstaged_.empty())
    context_.shared.Count(
        source_, [](SourceCounters& counters) { counters.has_read_initial_backlog = true; });
  const std::optional<storage::Sequence> halt = context_.shared.Halt(opened_.id);
  const std::optional<storage::Lane> lane = context_.log.Find(opened_.id);
  if (lane) {
    if (const Status status = FollowLane(*lane); !status.ok()) {
      context_.health.Trouble(kLogReadsPart, Within("source " + source_, status));
      read_failed_ = true;
    } else if (std::exchange(read_failed_, false)) {
      context_.health.Fine(kLogReadsPart);
    }
  }
  // Under "wal", what is staged is about to be deleted, and giving it back would only repeat it.
  const bool on_ack = options_.delete_after == DeleteAfter::kAck;
  storage::Sequence give_back_from = storage::kLastPossible;
  if (halt || closing_) give_back_from = on_ack ? halt.value_or(0) : staged_ + 1;
  if (closing_ && on_ack) give_back_from = 0;
  holds_.GiveBackFrom(give_back_from);

  const Instant now = context_.clock.Now();
  if (receiving_ && !halt && now >= receive_at_) Receive();
  return std::min({holds_.Step(), now + kLookEvery, receive_at_ > now ? receive_at_ : kNever});
}

Status QueueIntake::FollowLane(const storage::Lane& lane) {
  // The acked position also passes lost events, whose messages must stay in the queue.
  const storage::Sequence acked = lane.acked();
  if (losses_seen_through_ < acked) {
    const storage::Range passed{losses_seen_through_ + 1, acked};
    ASSIGN_OR_RETURN(const auto losses, context_.ledger.losses.Within(lane.id, passed));
    for (const storage::Range& lost : losses) holds_.MarkLost(lost.first, lost.last);
    losses_seen_through_ = acked;
  }
  const bool on_ack = options_.delete_after == DeleteAfter::kAck;
  holds_.DeleteThrough(on_ack ? acked : lane.durable.sequence);
  // A refused row waits for a later row to be accepted. If the rows that were delivered past it
  // kept their places among the messages in flight, no later one might ever be received.
  const storage::Range pending{acked + 1, lane.durable.sequence};
  std::vector<storage::Range> ahead = lane.AckedByAll(pending);
  if (!ahead.empty()) {
    ASSIGN_OR_RETURN(std::vector<storage::Range> kept,
                     context_.ledger.losses.Within(lane.id, pending));
    std::ranges::copy(storage::Outside(std::move(ahead), pending), std::back_inserter(kept));
    ahead = storage::Outside(std::move(kept), pending);
  }
  holds_.DeleteAhead(std::move(ahead));
  return Ok();
}

void QueueIntake::Receive() {
  if (!unstaged_.empty() || context_.space.RoomFor(source_) != Room::kOpen) return;
  while (receives_ < most_receives_) {
    const std::int64_t count =
        std::min(batch_size_, options_.max_in_flight - holds_.size() - asked_);
    if (count <= 0 || (count < batch_size_ && receives_ > 0)) return;
    // On a thin link every receive takes long, so only the time beyond the usual counts as waiting.
    if (receives_++ == 0) waiting_since_ = context_.clock.Now() + last_receive_took_;
    asked_ += count;
    link_.Receive(count, options_.visibility_timeout,
                  [this, count, asked_at = context_.clock.Now()](const auto& messages) {
                    OnReceived(count, asked_at, messages);
                  });
  }
}

void QueueIntake::OnReceived(std::int64_t asked, Instant asked_at,
                             const Result<std::vector<QueueMessage>>& messages) {
  --receives_;
  asked_ -= asked;
  const Instant now = context_.clock.Now();
  last_receive_took_ = messages.ok() ? now - asked_at : 0s;
  waiting_since_ = receives_ == 0 ? kNever : now + last_receive_took_;
  // On a thin link, a receive of many large messages would time out again and again.
  const bool quick = now - asked_at < options_.operation_timeout / 4;
  if (now - asked_at > options_.operation_timeout / 2)
    batch_size_ = std::max<std::int64_t>(1, std::min(batch_size_, asked / 2));
  if (quick && messages.ok() && std::ssize(*messages) == asked)
    batch_size_ = std::min(options_.batch_size, 2 * batch_size_);
  if (!messages.ok()) {
    context_.health.Trouble(SourcePart(source_), messages.status());
    most_receives_ = 1;
    receive_at_ = now + backoff_.Next();
    return;
  }
  context_.health.Fine(SourcePart(source_), "connected to queue " + options_.name);
  backoff_.Reset();
  // Every receive is billed, so only a queue that fills them gets several at once.
  most_receives_ =
      std::ssize(*messages) < asked || !quick ? 1 : std::min(kMaxReceives, most_receives_ + 1);
  receive_at_ = messages->empty() ? now + options_.poll_interval : now;

  found_empty_ |= messages->empty();
  for (const QueueMessage& message : *messages) {
    std::optional<MessageMark> mark = holds_.Find(message.id);
    if (!mark || mark->digest != message.digest) {
      mark = {block_.last() + 1, message.digest};
      block_.Add(mark->sequence, message.event);
    }
    holds_.Hold(message, *mark, asked_at);
  }
  if (!block_.empty()) unstaged_.push_back(block_.Seal(context_.timekeeper.StampMicros()));
}

void QueueIntake::Stage() {
  while (!unstaged_.empty() && context_.space.Append(source_, opened_.id, unstaged_.front()).ok()) {
    staged_ = unstaged_.front().extent.last;
    unstaged_.pop_front();
  }
}

}  // namespace forebay::relay
