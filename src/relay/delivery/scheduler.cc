#include "relay/delivery/scheduler.h"

#include <algorithm>

namespace forebay::relay {
namespace {

constexpr Duration kRetryHeldLane = 2s;
// Changes other than new events, such as a repack, are taken in this often.
constexpr Duration kTakeLanesEvery = 100ms;
// Each skipped backlog adds a range to the cursor, which every commit writes. A link that is too
// slow may use a few of them, and the rest are kept for outages.
constexpr std::size_t kMaxFreshRanges = 256;
constexpr std::size_t kMaxRangesAheadOnOneStream = 32;

bool InFlight(const Head& head) { return head.sent > head.settled; }

}  // namespace

std::vector<storage::Range> LaneProgress::RangesAhead() const {
  std::vector<storage::Range> ranges = cursor.ahead;
  ranges.insert(ranges.end(), sent_ahead.begin(), sent_ahead.end());
  return storage::Union(std::move(ranges));
}

void Scheduler::Refresh() {
  const Instant now = context_.clock.Now();
  const std::uint64_t appends = context_.log.appends_revision();
  if (std::exchange(appends_seen_, appends) == appends && now < take_lanes_at_) return;
  take_lanes_at_ = now + kTakeLanesEvery;
  TakeLanes();
}

void Scheduler::TakeLanes() {
  std::map<LaneId, LaneProgress> current;
  std::int64_t bad_in_a_row = 0;
  for (storage::Lane& lane : context_.log.Lanes(assignment_.source)) {
    if (StreamOf(lane.origin.partition, assignment_.streams) != assignment_.stream ||
        lane.replay.table != assignment_.table_of_replays)
      continue;
    const LaneId id = lane.id;
    auto known = lanes_.extract(id);
    LaneProgress& progress =
        known ? current.insert(std::move(known)).position->second : current[id];
    const bool is_new = progress.lane.id == 0;
    received_bytes_ += lane.contents.fresh_event_bytes - progress.lane.contents.fresh_event_bytes;
    progress.lane = std::move(lane);
    if (is_new)
      Restart(progress, context_.log.FindStaged(id).value_or(progress.lane).cursor(consumer()));
    if (assignment_.fresh_for) NoteEnd(progress);
    bad_in_a_row += progress.cursor.bad_in_a_row;
    if (progress.lane.reading.renumbered) progress.delivered_elsewhere.clear();
    if (progress.lane.drained()) continue;
    if (auto ranges = context_.shared.DeliveredElsewhere(progress.lane); !ranges.empty())
      progress.delivered_elsewhere = std::move(ranges);
  }
  // What is left has finished, perhaps by a drop while it was being held.
  for (auto& [id, gone] : std::exchange(lanes_, std::move(current))) {
    gone.at_cursor.settled = {storage::kLastPossible};
    OnMoved(gone, gone.at_cursor);
    context_.ledger.cursors.Release(id, consumer());
  }
  if (!bad_in_a_row_) bad_in_a_row_ = bad_in_a_row;
}

// Ages are measured in elapsed time, since the times in the log follow a clock that can jump.
void Scheduler::NoteEnd(LaneProgress& progress) const {
  auto& ends = progress.recent_ends;
  const Instant now = context_.clock.Now();
  const Duration fresh_for = assignment_.fresh_for.value_or(0s);
  const Sequence end = progress.lane.durable.sequence;
  if (ends.empty()) ends.emplace_back(Instant::min(), end);
  if (end > ends.back().second && now - fresh_for / 8 >= ends.back().first)
    ends.emplace_back(now, end);
  while (ends.size() > 1 && ends[1].first <= now - fresh_for) ends.pop_front();
}

Sequence Scheduler::StaleThrough(const LaneProgress& progress) const {
  return progress.lane.is_intake() ? progress.recent_ends.front().second : storage::kBeforeFirst;
}

void Scheduler::SkipToFresh(std::int64_t tolerated) {
  if (!assignment_.fresh_for) return;
  const auto stale_events = [this](LaneProgress& progress) {
    const Place sent = progress.leading_head().sent;
    return std::max<Sequence>(0,
                              StaleThrough(progress) - sent.through - (sent.records > 0 ? 1 : 0));
  };
  std::int64_t stale = 0;
  for (auto& [id, progress] : lanes_) stale += stale_events(progress);
  const std::size_t most_ranges =
      std::exchange(on_new_stream_, false) ? kMaxFreshRanges : kMaxRangesAheadOnOneStream;
  for (auto& [id, progress] : lanes_) {
    const bool behind = stale > tolerated && stale_events(progress) > 0;
    // The cursor's head would send again the first records of an event that was left unfinished.
    const bool inside_an_event =
        progress.fresh && progress.fresh->sent.records > 0 && !progress.fresh->held_at;
    if (behind && !inside_an_event && progress.RangesAhead().size() < most_ranges) {
      const Place start{StaleThrough(progress)};
      progress.fresh = Head{.ahead = true, .settled = start, .sent = start};
    }
    progress.leads_with_fresh_events = progress.lane.is_intake() && (!behind || progress.fresh);
  }
}

void Scheduler::Restart(LaneProgress& progress, const storage::Cursor& cursor) {
  progress.cursor = cursor;
  progress.at_cursor.settled = {
      cursor.acked.sequence, cursor.begun.keys == assignment_.splitting ? cursor.begun.records : 0};
  progress.at_cursor.settled_has_row = progress.at_cursor.settled.records > 0;
  ForgetSent(progress, progress.at_cursor);
}

void Scheduler::ForgetSent(LaneProgress& progress, Head& head) {
  head.sent = head.settled;
  head.sent_has_row = head.settled_has_row;
  std::erase_if(head.bad, [&](const auto& entry) {
    return Place{entry.first - 1, entry.second.first} >= head.sent;
  });
  for (auto& [sequence, bad] : head.bad) {
    if (sequence > head.sent.through)
      std::fill(bad.missing.begin() + head.settled.records, bad.missing.end(), false);
  }
  head.bad_in_a_row = head.ahead ? 0 : progress.cursor.bad_in_a_row;
  head.next.reset();
  OnMoved(progress, head);
}

bool Scheduler::FollowDrops() {
  const std::int64_t drops = context_.ledger.cursors.drops();
  if (std::exchange(drops_seen_, drops) == drops) return false;
  appends_seen_.reset();
  bool in_flight = false;
  for (auto& [id, progress] : lanes_) {
    const std::optional<storage::Lane> lane = context_.log.FindStaged(id);
    storage::Cursor cursor = lane ? lane->cursor(consumer()) : progress.cursor;
    if (!lane) cursor.MoveTo(progress.lane.durable.sequence);
    if (cursor.acked == progress.cursor.acked) continue;
    in_flight |= InFlight(progress.at_cursor);
    if (progress.fresh && progress.fresh->settled.through < cursor.acked.sequence) {
      in_flight |= InFlight(*progress.fresh);
      progress.fresh.reset();
    }
    Restart(progress, cursor);
    bad_in_a_row_ = 0;
  }
  return in_flight;
}

void Scheduler::Rewind() {
  std::int64_t settled = 0;
  for (auto& [id, progress] : lanes_) {
    if (InFlight(progress.at_cursor) || progress.at_cursor.next)
      context_.ledger.cursors.Release(id, consumer());
    ForgetSent(progress, progress.at_cursor);
    if (progress.fresh) ForgetSent(progress, *progress.fresh);
    progress.sent_ahead.clear();
    settled += progress.at_cursor.bad_in_a_row;
  }
  if (bad_in_a_row_) bad_in_a_row_ = std::min(*bad_in_a_row_, settled);
  on_new_stream_ = true;
}

LaneProgress* Scheduler::Find(LaneId lane) {
  const auto found = lanes_.find(lane);
  return found == lanes_.end() ? nullptr : &found->second;
}

bool Scheduler::IsHeld(const Head& head) const {
  return head.held_at && context_.clock.Now() < head.retry_at;
}

bool Scheduler::Ready(LaneProgress& progress, Head& head) {
  if (head.sent >= progress.EndFor(head) || IsHeld(head)) return false;
  if (head.next) return true;
  const auto located = context_.log.reader().Locate(progress.lane, head.sent.through);
  if (located.ok()) head.next = *located;
  // NotFound means that it has just been dropped, which FollowDrops is about to see.
  if (!located.ok() && located.status().code() != Code::kNotFound)
    Hold(progress, head, head.sent.through + 1, located.status());
  return located.ok();
}

Scheduler::Choice Scheduler::Next() {
  Choice best;
  std::tuple<bool, bool, std::int64_t> best_rank;
  const auto consider = [&](LaneProgress& progress, Head& head) {
    if (!Ready(progress, head)) return;
    const bool fresh = progress.leads_with_fresh_events && &head == &progress.leading_head();
    const storage::Extent& extent = head.next->extent;
    const std::tuple rank(!fresh, head.sent.records == 0,
                          extent.received_at_us + progress.lane.times.ShiftOf(extent.last));
    if (best.head != nullptr && rank >= best_rank) return;
    best = {&progress, &head};
    best_rank = rank;
  };
  for (auto& [id, progress] : lanes_) {
    // Inside an event the fresh head finishes it first, unless it cannot.
    if (progress.fresh && progress.at_cursor.sent.through >= progress.fresh->sent.through &&
        (progress.fresh->sent.records == 0 || progress.fresh->held_at))
      progress.fresh.reset();
    consider(progress, progress.at_cursor);
    if (progress.fresh) consider(progress, *progress.fresh);
  }
  return best;
}

std::int64_t Scheduler::Unsent() const {
  std::int64_t events = 0;
  for (const auto& [id, progress] : lanes_) {
    for (const Head* head : {&progress.at_cursor, progress.fresh ? &*progress.fresh : nullptr}) {
      if (head == nullptr || IsHeld(*head) || head->sent >= progress.EndFor(*head)) continue;
      events += std::clamp<Sequence>(progress.EndFor(*head).through - head->sent.through, 1,
                                     std::numeric_limits<std::int32_t>::max());
    }
  }
  return events;
}

bool Scheduler::HasUnsentCopies() const {
  return std::ranges::any_of(lanes_, [this](const auto& entry) {
    const LaneProgress& progress = entry.second;
    const Head& head = progress.at_cursor;
    return !progress.lane.is_intake() && !IsHeld(head) && head.sent < progress.EndFor(head);
  });
}

void Scheduler::Hold(const LaneProgress& progress, Head& head, Sequence at, const Status& cause) {
  head.held_at = at;
  head.retry_at = context_.clock.Now() + kRetryHeldLane;
  if (head.ahead) return;
  context_.health.Trouble(DeliveryPart(progress.lane, consumer()),
                          Within(fmt::format("held at sequence {}", at), cause));
}

void Scheduler::OnMoved(LaneProgress& progress, Head& head) {
  const Sequence through = head.settled.through;
  head.bad.erase(head.bad.begin(), head.bad.upper_bound(through));
  const bool released = head.held_at && *head.held_at <= through;
  if (released) head.held_at.reset();
  if (head.ahead) return;

  const RowId last_passed{progress.lane.id, through, std::numeric_limits<std::int64_t>::max()};
  progress.refused.erase(progress.refused.begin(), progress.refused.upper_bound(last_passed));
  progress.rows_ahead.erase(progress.rows_ahead.begin(),
                            progress.rows_ahead.upper_bound(last_passed));
  std::erase_if(progress.sent_ahead,
                [=](const storage::Range& range) { return range.last <= through; });
  if (!released) return;
  context_.shared.SetHalt(progress.lane.id, consumer(), std::nullopt);
  context_.health.Fine(DeliveryPart(progress.lane, consumer()));
}

Instant Scheduler::NextRetry() const {
  Instant next = kNever;
  for (const auto& [id, progress] : lanes_) {
    if (IsHeld(progress.at_cursor)) next = std::min(next, progress.at_cursor.retry_at);
    if (progress.fresh && IsHeld(*progress.fresh)) next = std::min(next, progress.fresh->retry_at);
  }
  return next;
}

void Scheduler::CountBad(Head& head) {
  ++head.bad_in_a_row;
  bad_in_a_row_ = bad_in_a_row() + 1;
}

std::vector<std::pair<RowId, Sequence>> Scheduler::Backlogs() const {
  std::vector<std::pair<RowId, Sequence>> backlogs;
  for (const auto& [id, progress] : lanes_) {
    const Place settled = progress.at_cursor.settled;
    if (settled.through < progress.lane.durable.sequence)
      backlogs.emplace_back(RowId{id, settled.through + 1, settled.records},
                            progress.lane.durable.sequence);
  }
  return backlogs;
}

}  // namespace forebay::relay
