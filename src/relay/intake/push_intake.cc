#include "relay/intake/push_intake.h"

#include "relay/space/space_manager.h"
#include "relay/timekeeper.h"

namespace forebay::relay {
namespace {

constexpr Duration kLongestWait = 20s;
constexpr std::int64_t kMaxWaitingBytes = 8 << 20;

}  // namespace

PushIntake::PushIntake(const Context& context, const storage::Origin& origin)
    : context_(context),
      opened_(context.ledger.lanes.OpenOrContinue(origin)),
      staged_(opened_.durable.sequence) {}

Status PushIntake::Accepting() const {
  const Room room = context_.space.RoomFor(opened_.origin.source);
  if (room == Room::kFull) return Fail(Code::kResourceExhausted, "the log is full");
  if (room == Room::kPaused) return Fail(Code::kResourceExhausted, "intake is paused");
  if (context_.health.state(kLogPart) != State::kOk) {
    return Fail(Code::kUnavailable, "the log cannot be written");
  }
  const MutexLock lock(mutex_);
  if (waiting_bytes_ > kMaxWaitingBytes)
    return Fail(Code::kUnavailable, "the disk is not keeping up");
  return stopped_ ? Fail(Code::kUnavailable, "the relay is stopping") : Ok();
}

void PushIntake::Offer(std::size_t count, const MakeEvent& make, Done done, StateChanges state) {
  if (const Status accepting = Accepting(); !accepting.ok()) return done(accepting);
  const MutexLock lock(mutex_);
  storage::BlockBuilder block(LastOffered());
  for (std::size_t i = 0; i < count; ++i) block.Add(block.last() + 1, make(i));
  Enqueue(block, {.done = std::move(done), .state = std::move(state)});
}

storage::Sequence PushIntake::LastOffered() const {
  return waiting_for_room_.empty() ? staged_ : waiting_for_room_.back().block.extent.last;
}

void PushIntake::Enqueue(storage::BlockBuilder& block, Sender sender) {
  const Instant now = context_.clock.Now();
  sender.block = block.Seal(context_.timekeeper.StampMicros());
  sender.deadline = now + kLongestWait;
  waiting_for_room_.push_back(std::move(sender));
  waiting_bytes_ += std::ssize(waiting_for_room_.back().block.bytes);
  StageWaiting(now);
}

void PushIntake::StageWaiting(Instant now) {
  Status status = stopped_ ? Fail(Code::kAborted, "the relay is stopping") : Ok();
  while (status.ok() && !waiting_for_room_.empty()) {
    Sender& sender = waiting_for_room_.front();
    const std::int64_t bytes = std::ssize(sender.block.bytes);
    status = context_.space.Append(opened_.origin.source, opened_.id, sender.block,
                                   storage::Sync::kYes, std::nullopt, sender.state);
    if (status.code() == Code::kUnavailable && now < sender.deadline) return;
    if (!status.ok()) break;
    waiting_bytes_ -= bytes;
    staged_ = sender.block.extent.last;
    waiting_for_sync_.push_back(std::move(sender));
    waiting_for_room_.pop_front();
  }
  // Later offers are numbered after the one that was refused, so they are refused with it.
  for (const Sender& sender : std::exchange(waiting_for_room_, {})) sender.done(status);
  waiting_bytes_ = 0;
}

void PushIntake::Answer(Instant now) {
  StageWaiting(now);
  if (waiting_for_sync_.empty()) return;
  const storage::Sequence durable =
      context_.log.Find(opened_.id).value_or(opened_).durable.sequence;
  for (; !waiting_for_sync_.empty(); waiting_for_sync_.pop_front()) {
    const Sender& sender = waiting_for_sync_.front();
    const bool synced = sender.block.extent.last <= durable;
    if (!synced && now < sender.deadline) return;
    sender.done(synced ? Ok()
                       : Fail(Code::kDeadlineExceeded, "the disk has not confirmed the write"));
  }
}

Instant PushIntake::Step() {
  const MutexLock lock(mutex_);
  Answer(context_.clock.Now());
  // No offer that is still to come can be overdue sooner than this.
  const bool idle = waiting_for_room_.empty() && waiting_for_sync_.empty();
  return context_.clock.Now() + (idle ? kLongestWait : 1s);
}

bool PushIntake::AnswerAtOnce() {
  // An offer holds the lock while it compresses, and a commit must not wait for that.
  if (!mutex_.try_lock()) return false;
  const bool none_needs_room = waiting_for_room_.empty();
  if (none_needs_room) Answer(context_.clock.Now());
  mutex_.unlock();
  return none_needs_room;
}

void PushIntake::StopIntake() {
  const MutexLock lock(mutex_);
  stopped_ = true;
}

void PushIntake::Close() {
  const MutexLock lock(mutex_);
  stopped_ = true;
  Answer(kNever);
}

}  // namespace forebay::relay
