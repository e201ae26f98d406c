#include "relay/intake/pull_intake.h"

#include "relay/space/space_manager.h"
#include "relay/timekeeper.h"

namespace forebay::relay {
namespace {

constexpr Duration kOfferAgainAfter = 250ms;
constexpr std::size_t kEnoughPulledBytes = 2 << 20;  // for one block

}  // namespace

PullIntake::PullIntake(const Context& context, const storage::Origin& origin)
    : context_(context),
      opened_(context.ledger.lanes.OpenOrContinue(origin)),
      offered_(opened_.durable.sequence),
      durable_(offered_) {}

void PullIntake::Offer(const std::vector<std::string>& events, StateChanges state) {
  if (events.empty() && state.empty()) return;
  if (events.empty()) unstaged_.emplace_back();
  for (auto event = events.begin(); event != events.end();) {
    storage::BlockBuilder block(offered_);
    for (std::size_t bytes = 0; event != events.end() && bytes < kEnoughPulledBytes; ++event) {
      block.Add(block.last() + 1, *event);
      bytes += event->size();
    }
    Enqueue(block);
  }
  unstaged_.back().state = std::move(state);
}

void PullIntake::OfferLoss(storage::SkipCause cause, std::string reason, StateChanges state) {
  storage::BlockBuilder block(offered_);
  block.PassThrough(offered_ + 1);
  Enqueue(block);
  Item& item = unstaged_.back();
  item.loss = storage::SkipOf(opened_, cause, {offered_, offered_}, context_.clock.WallMicros());
  item.loss->reason = std::move(reason);
  item.state = std::move(state);
}

void PullIntake::RequireSync() { unstaged_.push_back({.sync = true}); }

std::uint64_t PullIntake::StoreState(StateChanges state, storage::Sync sync) {
  return context_.log.Stage([&](storage::Change& change) {
    for (storage::Mutation& memo : state) change.Write(std::move(memo), sync);
    // A commit wakes only the sources whose lanes it has written.
    if (sync != storage::Sync::kNo) change.Edit(opened_.id, sync);
  });
}

void PullIntake::Enqueue(storage::BlockBuilder& block) {
  offered_ = block.last();
  unstaged_.push_back({.block = block.Seal(context_.timekeeper.StampMicros())});
}

Status PullIntake::Stage(Item& item) {
  if (item.sync) {
    // The committer reports a failing disk, and decides how often to try it.
    const bool synced =
        !context_.log.uncommitted().failing && context_.log.Commit(storage::Sync::kYes).ok();
    return synced ? Ok() : Fail(Code::kAborted, "the log cannot be written");
  }
  if (!item.block) {
    StoreState(std::move(item.state), storage::Sync::kNo);
    return Ok();
  }
  RETURN_IF_ERROR(context_.space.Append(opened_.origin.source, opened_.id, *item.block,
                                        storage::Sync::kYes, item.loss, item.state));
  if (item.loss) ReportLoss(context_.health, *item.loss);
  return Ok();
}

Instant PullIntake::Step() {
  Status staged;
  while (staged.ok() && !unstaged_.empty()) {
    staged = Stage(unstaged_.front());
    if (staged.ok()) unstaged_.pop_front();
  }
  obstacle_ = staged.code() == Code::kUnavailable ? Ok() : staged;
  if (durable_ < offered_) {
    if (const auto lane = context_.log.Find(opened_.id)) durable_ = lane->durable.sequence;
  }
  return settled() ? kNever : context_.clock.Now() + kOfferAgainAfter;
}

}  // namespace forebay::relay
