#include "storage/log/inspect.h"

#include <algorithm>

namespace forebay::storage {
namespace {

// Returns what `read` gives for the block that follows `after`. If that block has been truncated,
// `after` moves up to the first that has not. Returns nothing at the lane's end.
template <typename T>
Result<std::optional<T>> ReadKept(const Log& log, const Lane& lane, Sequence& after,
                                  Result<T> (LogReader::*read)(const Lane&, Sequence) const) {
  while (const std::optional<Lane> now = log.FindStaged(lane.id)) {
    after = std::max(after, now->truncated.sequence);
    if (after >= lane.durable.sequence) break;
    Result<T> found = (log.reader().*read)(lane, after);
    if (found.ok()) return *std::move(found);
    if (found.status().code() != Code::kNotFound) return found.status();
  }
  return std::nullopt;
}

// The position before the first event of a repacked block that is not older than `since_us`.
Sequence SeekInBlock(const Log& log, const Lane& lane, Sequence after, IndexEntry entry,
                     std::int64_t since_us) {
  Block block;
  if (!log.reader().Load(lane, after, entry, block).ok()) return entry.extent.after;
  Sequence position = entry.extent.after;
  for (const Event& event : block.After(position)) {
    if (event.received_at_us >= since_us) break;
    position = event.sequence;
  }
  return position;
}

// As SeekTime, among the events in (low, high]. Their times must never go back.
Result<Sequence> SeekInSpan(const Log& log, const Lane& lane, Sequence low, Sequence high,
                            std::int64_t since_us) {
  const std::int64_t stored_since_us = since_us - lane.times.ShiftOf(high);
  while (low < high) {
    Sequence middle = low + (high - low) / 2;
    ASSIGN_OR_RETURN(const auto entry, ReadKept(log, lane, middle, &LogReader::Locate));
    if (!entry) return high;
    const Extent& extent = entry->extent;
    if (extent.received_at_us >= stored_since_us) {
      if (extent.after >= high) return high;
      high = extent.after;
    } else if (entry->last_received_at_us != 0 && entry->last_received_at_us >= stored_since_us) {
      return SeekInBlock(log, lane, middle, *entry, since_us);
    } else {
      low = extent.last;
    }
  }
  return low;
}

// How many events the lane has in `ranges`, which are past its acked position.
std::int64_t EventsIn(const Log& log, const Lane& lane, const std::vector<Range>& ranges) {
  std::int64_t events = 0;
  for (const Range& range : ranges) {
    const Result<Backlog> from = log.reader().Past(lane, range.first - 1);
    const Result<Backlog> past = log.reader().Past(lane, range.last);
    if (from.ok() && past.ok()) events += from->events - past->events;
  }
  return events;
}

}  // namespace

Result<std::vector<LaneBacklog>> Backlogs(const Log& log) {
  std::vector<LaneBacklog> all;
  for (std::optional<Lane> lane : log.Lanes()) {
    Result<Backlog> backlog = log.reader().Pending(*lane);
    // The lane has been truncated since it was listed, perhaps by a commit that is still under way.
    while (backlog.status().code() == Code::kNotFound && lane) {
      const std::optional<Lane> staged = log.FindStaged(lane->id);
      lane = staged ? log.Find(lane->id) : std::nullopt;
      if (!lane) break;
      lane->cursors = staged->cursors;
      backlog = log.reader().Pending(*lane);
    }
    if (!lane) continue;
    RETURN_IF_ERROR(backlog.status());
    std::vector<std::int64_t> by_cursor;
    for (const Cursor& cursor : lane->cursors) {
      const bool lowest = cursor.acked.sequence == lane->acked();
      const Backlog past =
          lowest ? *backlog : log.reader().Past(*lane, cursor.acked.sequence).value_or(Backlog());
      by_cursor.push_back(past.events - EventsIn(log, *lane, cursor.ahead));
    }
    backlog->events -=
        EventsIn(log, *lane, lane->AckedByAll({lane->acked() + 1, lane->durable.sequence}));
    all.push_back({*std::move(lane), *backlog, std::move(by_cursor)});
  }
  return all;
}

Result<Sequence> SeekTime(const Log& log, const Lane& lane, std::int64_t since_us) {
  Sequence low = lane.truncated.sequence;
  for (const TimeShifts::Span& next : lane.times.spans) {
    if (next.after <= low || next.after >= lane.durable.sequence) continue;
    ASSIGN_OR_RETURN(low, SeekInSpan(log, lane, low, next.after, since_us));
    if (low < next.after) return low;
  }
  return SeekInSpan(log, lane, low, lane.durable.sequence, since_us);
}

Status Walk(const Log& log, const Lane& lane, Sequence after, Sequence through,
            const std::function<bool(SealedBlock)>& visit) {
  Block block;
  for (bool go_on = true; go_on && after < through;) {
    ASSIGN_OR_RETURN(auto stored, ReadKept(log, lane, after, &LogReader::Fetch));
    if (!stored || after >= through) break;
    const Extent extent = stored->extent;
    after = extent.last;
    if (lane.times.ShiftsAnyOf({extent.after + 1, extent.last}) && block.Open(*stored).ok()) {
      block.ShiftTimes(lane.times);
      stored = block.Slice(extent.after, extent.last);
    }
    go_on = visit(*std::move(stored));
  }
  return Ok();
}

Status Verify(const Log& log, const std::function<Status(const Skip&)>& on_damage,
              const std::function<Status(int)>& on_progress) {
  const std::vector<Lane> lanes = log.Lanes();
  double total = 1;
  for (const Lane& lane : lanes) total += static_cast<double>(lane.durable.sequence - lane.acked());
  double done = 0;
  int percent = 0;
  Block block;
  for (const Lane& lane : lanes) {
    for (Sequence after = lane.acked();;) {
      ASSIGN_OR_RETURN(const auto stored, ReadKept(log, lane, after, &LogReader::Fetch));
      if (!stored) break;
      const Range range{after + 1, stored->extent.last};
      after = range.last;
      const Status opened = block.Open(*stored);
      if (opened.code() == Code::kDataLoss) {
        Skip damaged = SkipOf(lane, SkipCause::kAsText, range, 0);
        damaged.reason = Message(opened);
        RETURN_IF_ERROR(on_damage(damaged));
      } else {
        RETURN_IF_ERROR(opened);
      }
      done += static_cast<double>(range.last - range.first + 1);
      const int before =
          std::exchange(percent, static_cast<int>(100 * std::min(1.0, done / total)));
      if (percent > before) RETURN_IF_ERROR(on_progress(percent));
    }
  }
  return log.reader().VerifyFiles();
}

}  // namespace forebay::storage
