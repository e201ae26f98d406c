#include "storage/log/inspect.h"

#include <algorithm>

#include "storage/log/records.h"

namespace forebay::storage {
namespace {

// The block that follows `after`, which moves up if that one has gone. Nothing at the lane's end.
Result<std::optional<Extent>> LocateKept(const Log& log, const Lane& lane, Sequence& after) {
  while ((after = std::max(after, log.DeletedThrough(lane.id))) < lane.durable.sequence) {
    const Result<Extent> extent = log.reader().Locate(lane, after);
    if (extent.ok()) return *extent;
    if (log.DeletedThrough(lane.id) <= after) return log.Suspect(extent.status());
  }
  return std::nullopt;
}

}  // namespace

Result<std::vector<LaneBacklog>> Backlogs(const Log& log) {
  std::vector<LaneBacklog> all;
  for (std::optional<Lane> lane : log.Lanes()) {
    for (; lane; lane = log.Find(lane->id)) {
      const Result<Backlog> backlog = log.reader().Pending(*lane);
      if (backlog.ok()) {
        all.push_back({*lane, *backlog});
        break;
      }
      if (log.DeletedThrough(lane->id) <= lane->progress.acked.sequence) return backlog.status();
    }
  }
  return all;
}

Result<Sequence> SeekTime(const Log& log, const Lane& lane, std::int64_t since_us) {
  Sequence low = lane.truncated.sequence;
  for (Sequence high = lane.durable.sequence; low < high;) {
    Sequence middle = low + (high - low) / 2;
    ASSIGN_OR_RETURN(const std::optional<Extent> extent, LocateKept(log, lane, middle));
    if (!extent) return lane.durable.sequence;
    if (extent->received_at_us < since_us) {
      low = extent->last;
    } else if (extent->after < high) {
      high = extent->after;
    } else {
      return high;
    }
  }
  return low;
}

Status Walk(const Log& log, const Lane& lane, Sequence after, Sequence through,
            const std::function<bool(SealedBlock)>& visit) {
  while (after < through) {
    ASSIGN_OR_RETURN(const std::optional<Extent> extent, LocateKept(log, lane, after));
    if (!extent || after >= through) break;
    Result<std::string> stored = log.reader().Fetch(lane, *extent);
    if (stored.status().code() != Code::kDataLoss) RETURN_IF_ERROR(log.Suspect(stored.status()));
    after = extent->last;
    if (!stored.ok() && log.DeletedThrough(lane.id) >= after) continue;
    if (!visit({*extent, std::move(stored).value_or("")})) break;
  }
  return Ok();
}

Status Verify(const Log& log, const std::function<Status(const Skip&)>& on_damage,
              const std::function<Status(int)>& on_progress) {
  const std::vector<Lane> lanes = log.Lanes();
  double total = 1;
  for (const Lane& lane : lanes)
    total += static_cast<double>(lane.durable.sequence - lane.progress.acked.sequence);
  double done = 0;
  int percent = 0;
  Block block;
  for (const Lane& lane : lanes) {
    const Sequence acked = lane.progress.acked.sequence;
    Status reported;
    RETURN_IF_ERROR(Walk(log, lane, acked, kLastPossible, [&](const SealedBlock& stored) {
      const Extent& extent = stored.extent;
      reported = block.Open(stored);
      if (reported.code() == Code::kDataLoss) {
        reported = on_damage({lane.origin, false, std::max(acked, extent.after) + 1, extent.last,
                              Message(reported)});
      }
      done += static_cast<double>(extent.last - extent.after);
      const int before =
          std::exchange(percent, static_cast<int>(100 * std::min(1.0, done / total)));
      if (percent > before) reported.Update(on_progress(percent));
      return reported.ok();
    }));
    RETURN_IF_ERROR(reported);
  }
  RETURN_IF_ERROR(log.Suspect(log.reader().ForEachDeadLetter("", [&](const DeadLetter& letter) {
    return letter.damaged ? on_damage(SkipOf(letter)) : Ok();
  })));
  return log.Suspect(log.reader().VerifyFiles());
}

}  // namespace forebay::storage
