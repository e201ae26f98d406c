#include "relay/intake/queue_holds.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// There is no batch delete. 2,000 messages a second over 20 ms round trips takes 40 at once.
constexpr int kMaxCalls = 64;
constexpr std::int64_t kRememberAtLeast = 10'000;

}  // namespace

QueueHolds::QueueHolds(const Context& context, const std::string& source, QueueOptions options,
                       QueueLink& link)
    : context_(context),
      part_(SourcePart(source, "messages held by ")),
      options_(std::move(options)),
      link_(link) {}

void QueueHolds::Remember(const std::string& id, MessageMark mark) {
  remembered_[id] = mark;
  remembered_order_.push_back(id);
  if (std::ssize(remembered_order_) > std::max(kRememberAtLeast, 2 * options_.max_in_flight)) {
    remembered_.erase(remembered_order_.front());
    remembered_order_.pop_front();
  }
}

std::optional<MessageMark> QueueHolds::Find(const std::string& id) const {
  if (const auto found = held_.find(id); found != held_.end() && !found->second.lost) {
    return found->second.mark;
  }
  const auto found = remembered_.find(id);
  return found == remembered_.end() ? std::nullopt : std::optional(found->second);
}

void QueueHolds::Hold(const QueueMessage& message, MessageMark mark, Instant asked_at) {
  remembered_.erase(message.id);
  const auto [place, fresh] = held_.try_emplace(message.id);
  Held& held = place->second;
  if (!fresh) id_by_sequence_.erase(held.mark.sequence);
  held.mark = mark;
  held.receipt = message.receipt;
  held.lost = false;
  held.failures = 0;
  id_by_sequence_[mark.sequence] = message.id;
  Schedule(message.id, asked_at + options_.visibility_timeout / 2);
}

QueueHolds::Call QueueHolds::NextCall(const Held& held) const {
  if (held.lost) return Call::kGiveBack;
  if (held.mark.sequence <= delete_through_ || storage::Contains(delete_ahead_, held.mark.sequence))
    return Call::kDelete;
  return held.mark.sequence >= give_back_from_ ? Call::kGiveBack : Call::kRenew;
}

void QueueHolds::Schedule(const std::string& id, Instant due) {
  Held& held = held_.at(id);
  due_.erase({held.due, id});
  const bool waits = NextCall(held) == Call::kRenew || held.failures > 0;
  held.due = waits ? due : context_.clock.Now();
  if (!held.calling) due_.emplace(held.due, id);
}

void QueueHolds::ScheduleNow(storage::Sequence first, storage::Sequence last) {
  for (auto at = id_by_sequence_.lower_bound(first);
       at != id_by_sequence_.end() && at->first <= last; ++at) {
    Schedule(at->second, context_.clock.Now());
  }
}

void QueueHolds::DeleteThrough(storage::Sequence through) {
  if (through > delete_through_) ScheduleNow(std::exchange(delete_through_, through) + 1, through);
}

void QueueHolds::DeleteAhead(std::vector<storage::Range> ranges) {
  if (ranges == delete_ahead_) return;
  delete_ahead_ = std::move(ranges);
  for (const storage::Range& range : delete_ahead_) ScheduleNow(range.first, range.last);
}

void QueueHolds::GiveBackFrom(storage::Sequence first) {
  const storage::Sequence before = std::exchange(give_back_from_, first);
  if (first < before) ScheduleNow(first, before);
}

void QueueHolds::MarkLost(storage::Sequence first, storage::Sequence last) {
  const auto within = [&](const MessageMark& mark) {
    return mark.sequence >= first && mark.sequence <= last;
  };
  std::erase_if(remembered_, [&](const auto& entry) { return within(entry.second); });
  for (auto& [id, held] : held_) held.lost |= within(held.mark);
  ScheduleNow(first, last);
}

Instant QueueHolds::Step() {
  const Instant now = context_.clock.Now();
  while (calls_ < kMaxCalls && !due_.empty()) {
    if (due_.begin()->first > now) return due_.begin()->first;
    Begin(due_.extract(due_.begin()).value().second);
  }
  return kNever;
}

void QueueHolds::Begin(const std::string& id) {
  Held& held = held_.at(id);
  held.calling = true;
  ++calls_;
  const Call call = NextCall(held);
  const auto done = [this, id, call, receipt = held.receipt,
                     began = context_.clock.Now()](const Result<std::string>& outcome) {
    OnEnded(id, call, receipt, outcome, began);
  };
  if (call == Call::kDelete) {
    link_.Delete(id, held.receipt, [done](const Status& status) {
      done(status.ok() ? Result<std::string>(std::string()) : status);
    });
  } else {
    link_.Hide(id, held.receipt, call == Call::kRenew ? options_.visibility_timeout : 0s, done);
  }
}

void QueueHolds::OnEnded(const std::string& id, Call call, const std::string& receipt_used,
                         const Result<std::string>& outcome, Instant began) {
  --calls_;
  Held& held = held_.at(id);
  held.calling = false;
  if (!outcome.ok() && outcome.status().code() != Code::kNotFound) {
    failing_call_ = call;
    context_.health.Trouble(part_, outcome.status());
    const Duration pause = std::min<Duration>(
        {100ms * (1 << std::min(held.failures++, 9)), 30s, options_.visibility_timeout / 8});
    return Schedule(id, context_.clock.Now() + pause);
  }
  held.failures = 0;
  // Renewals may work while deletes do not.
  if (call == Call::kDelete || call == failing_call_) context_.health.Fine(part_);
  // It was received again meanwhile, and that receipt is the newest.
  if (held.receipt != receipt_used) return Schedule(id, held.due);
  if (outcome.ok() && call == Call::kRenew) {
    held.receipt = *outcome;
    return Schedule(id, began + options_.visibility_timeout / 2);
  }
  // With a stale receipt the message may still be in the queue. It is remembered, so that it is not
  // stored twice.
  const bool deleted = outcome.ok() && call == Call::kDelete;
  if (!deleted && !held.lost) Remember(id, held.mark);
  Forget(id);
}

void QueueHolds::Forget(const std::string& id) {
  id_by_sequence_.erase(held_.at(id).mark.sequence);
  held_.erase(id);
}

}  // namespace forebay::relay
