#include "relay/intake/push_intake.h"

#include "config/row_shape.h"
#include "relay/intake/own_lane.h"
#include "relay/intake/stored_event.h"

namespace forebay::relay {
namespace {

constexpr Duration kWaitForSync = 20s;

Status Stopping() { return Fail(Code::kUnavailable, "the relay is stopping"); }

}  // namespace

PushIntake::PushIntake(const Context& context, const std::string& source, std::string run_id)
    : context_(context),
      run_id_(std::move(run_id)),
      opened_(OwnLane(context.log, {source, config::kHttpKind, {"", source}, "0"})),
      staged_(opened_.durable.sequence) {}

Status PushIntake::Accepting() const {
  if (context_.log.RoomFor(opened_.origin.source) == storage::Room::kFull) {
    return Fail(Code::kResourceExhausted, "the log is full");
  }
  if (context_.health.state(kLogPart) != State::kOk) {
    return Fail(Code::kUnavailable, "the log cannot be written");
  }
  const std::scoped_lock lock(mutex_);
  return stopped_ ? Stopping() : Ok();
}

void PushIntake::Offer(std::string_view content_type, const std::vector<std::string_view>& bodies,
                       Done done) {
  Status status = Accepting();
  if (status.ok()) status = Stage(content_type, bodies, done);
  if (!status.ok()) done(status);
}

Status PushIntake::Stage(std::string_view content_type, const std::vector<std::string_view>& bodies,
                         Done& done) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return Stopping();
  storage::BlockBuilder block(staged_);
  for (const std::string_view body : bodies) {
    block.Add(block.last() + 1, Encode(HttpEvent{run_id_, content_type, body}));
  }
  RETURN_IF_ERROR(context_.log.Append(opened_.id, block.Seal(context_.clock.WallMicros())));
  staged_ = block.last();
  waiters_.push_back({staged_, context_.clock.Now() + kWaitForSync, std::move(done)});
  return Ok();
}

void PushIntake::Answer(Instant now) {
  const std::scoped_lock lock(mutex_);
  const storage::Sequence durable =
      context_.log.Find(opened_.id).value_or(opened_).durable.sequence;
  for (; !waiters_.empty(); waiters_.pop_front()) {
    const Waiter& waiter = waiters_.front();
    if (waiter.last > durable && now < waiter.deadline) return;
    waiter.done(waiter.last <= durable
                    ? Ok()
                    : Fail(Code::kDeadlineExceeded, "the disk has not confirmed the write"));
  }
}

Instant PushIntake::Step() {
  Answer(context_.clock.Now());
  return context_.clock.Now() + 1s;
}

void PushIntake::StopIntake() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
}

void PushIntake::Close() {
  StopIntake();
  Answer(kNever);
}

}  // namespace forebay::relay
