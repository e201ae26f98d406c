#include "relay/delivery/scheduler.h"

#include <algorithm>

namespace forebay::relay {
namespace {

constexpr Duration kRetryHeldLane = 2s;

}  // namespace

void Scheduler::Refresh() {
  std::map<LaneId, LaneProgress> current;
  std::int64_t bad_in_a_row = 0;
  for (storage::Lane& lane : context_.log.Lanes(assignment_.source)) {
    if (StreamOf(lane.origin.partition, assignment_.streams) != assignment_.stream) continue;
    const LaneId id = lane.id;
    auto known = lanes_.extract(id);
    LaneProgress& progress =
        known ? current.insert(std::move(known)).position->second : current[id];
    const bool is_new = progress.lane.id == 0;
    progress.lane = std::move(lane);
    if (is_new)
      Restart(progress, context_.log.FindStaged(id).value_or(progress.lane).cursor(consumer()));
    bad_in_a_row += progress.cursor.bad_in_a_row;
    if (progress.lane.reading.renumbered) progress.delivered_elsewhere.clear();
    if (progress.lane.drained()) continue;
    if (auto ranges = context_.shared.DeliveredElsewhere(progress.lane); !ranges.empty())
      progress.delivered_elsewhere = std::move(ranges);
  }
  // What is left has finished, perhaps by a drop while it was being held.
  for (auto& [id, gone] : std::exchange(lanes_, std::move(current))) {
    gone.cursor.acked = {storage::kLastPossible};
    OnMoved(gone);
    context_.ledger.cursors.Release(id, consumer());
  }
  if (!bad_in_a_row_) bad_in_a_row_ = bad_in_a_row;
}

void Scheduler::Restart(LaneProgress& progress, const storage::Cursor& cursor) {
  progress.cursor = cursor;
  progress.records_settled = cursor.begun.keys == assignment_.splitting ? cursor.begun.records : 0;
  ForgetSent(progress);
}

void Scheduler::ForgetSent(LaneProgress& progress) {
  progress.sent = progress.settled();
  std::erase_if(progress.bad, [&](const auto& entry) {
    return Place{entry.first - 1, entry.second.first} >= progress.sent;
  });
  for (auto& [sequence, bad] : progress.bad) {
    if (sequence > progress.sent.through)
      std::fill(bad.missing.begin() + progress.records_settled, bad.missing.end(), false);
  }
  progress.bad_in_a_row = progress.cursor.bad_in_a_row;
  progress.next.reset();
  OnMoved(progress);
}

bool Scheduler::FollowDrops() {
  const std::int64_t drops = context_.ledger.cursors.drops();
  if (std::exchange(drops_seen_, drops) == drops) return false;
  bool in_flight = false;
  for (auto& [id, progress] : lanes_) {
    const std::optional<storage::Lane> lane = context_.log.FindStaged(id);
    storage::Cursor cursor = lane ? lane->cursor(consumer()) : progress.cursor;
    if (!lane) cursor.MoveTo(std::max(progress.sent.through, progress.lane.durable.sequence));
    if (cursor.acked == progress.cursor.acked) continue;
    in_flight |= progress.sent > progress.settled();
    Restart(progress, cursor);
    bad_in_a_row_ = 0;
  }
  return in_flight;
}

void Scheduler::Rewind() {
  std::int64_t settled = 0;
  for (auto& [id, progress] : lanes_) {
    if (progress.sent > progress.settled() || progress.next)
      context_.ledger.cursors.Release(id, consumer());
    ForgetSent(progress);
    settled += progress.bad_in_a_row;
  }
  if (bad_in_a_row_) bad_in_a_row_ = std::min(*bad_in_a_row_, settled);
}

LaneProgress* Scheduler::Find(LaneId lane) {
  const auto found = lanes_.find(lane);
  return found == lanes_.end() ? nullptr : &found->second;
}

bool Scheduler::Ready(LaneProgress& progress) {
  if (progress.sent.through >= progress.lane.durable.sequence) return false;
  if (progress.held_at && context_.clock.Now() < progress.retry_at) return false;
  if (progress.next) return true;
  const auto located = context_.log.reader().Locate(progress.lane, progress.sent.through);
  if (located.ok()) progress.next = *located;
  // NotFound means that it has just been dropped, which FollowDrops is about to see.
  if (!located.ok() && located.status().code() != Code::kNotFound)
    Hold(progress, progress.sent.through + 1, located.status());
  return located.ok();
}

LaneProgress* Scheduler::Oldest() {
  LaneProgress* oldest = nullptr;
  for (auto& [id, progress] : lanes_) {
    if (!Ready(progress)) continue;
    if (progress.sent.records > 0) return &progress;
    if (oldest == nullptr ||
        progress.next->extent.received_at_us < oldest->next->extent.received_at_us) {
      oldest = &progress;
    }
  }
  return oldest;
}

void Scheduler::Hold(LaneProgress& progress, Sequence at, const Status& cause) {
  progress.held_at = at;
  progress.retry_at = context_.clock.Now() + kRetryHeldLane;
  context_.health.Trouble(DeliveryPart(progress.lane, consumer()),
                          Within(fmt::format("held at sequence {}", at), cause));
}

void Scheduler::OnMoved(LaneProgress& progress) {
  const Sequence acked = progress.cursor.acked.sequence;
  const RowId last_passed{progress.lane.id, acked, std::numeric_limits<std::int64_t>::max()};
  progress.refused.erase(progress.refused.begin(), progress.refused.upper_bound(last_passed));
  progress.rows_ahead.erase(progress.rows_ahead.begin(),
                            progress.rows_ahead.upper_bound(last_passed));
  progress.bad.erase(progress.bad.begin(), progress.bad.upper_bound(acked));
  if (!progress.held_at || *progress.held_at > acked) return;
  progress.held_at.reset();
  context_.shared.SetHalt(progress.lane.id, consumer(), std::nullopt);
  context_.health.Fine(DeliveryPart(progress.lane, consumer()));
}

Instant Scheduler::NextRetry() const {
  Instant next = kNever;
  const Instant now = context_.clock.Now();
  for (const auto& [id, progress] : lanes_) {
    if (progress.held_at && progress.retry_at > now) next = std::min(next, progress.retry_at);
  }
  return next;
}

void Scheduler::CountBad(LaneProgress& progress) {
  ++progress.bad_in_a_row;
  bad_in_a_row_ = bad_in_a_row() + 1;
}

std::vector<std::pair<RowId, Sequence>> Scheduler::Backlogs() const {
  std::vector<std::pair<RowId, Sequence>> backlogs;
  for (const auto& [id, progress] : lanes_) {
    const Sequence acked = progress.cursor.acked.sequence;
    if (acked < progress.lane.durable.sequence)
      backlogs.emplace_back(RowId{id, acked + 1, progress.records_settled},
                            progress.lane.durable.sequence);
  }
  return backlogs;
}

}  // namespace forebay::relay
