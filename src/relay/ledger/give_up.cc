#include "relay/ledger/give_up.h"

#include <algorithm>

namespace forebay::relay {

using storage::Sequence;

Result<std::vector<storage::Skip>> Undelivered(const storage::Log& log, const storage::Lane& lane,
                                               Sequence through, const std::string& cause,
                                               std::int64_t now_us) {
  Sequence first = lane.progress.acked.sequence + 1;
  ASSIGN_OR_RETURN(std::vector<storage::Skip> accounted_for,
                   log.reader().Skips(lane.carrier(), first - 1, through,
                                      std::numeric_limits<std::size_t>::max()));
  for (const Sequence delivered : lane.progress.delivered_ahead) {
    accounted_for.push_back({.first = delivered, .last = delivered});
  }
  std::vector<storage::Skip> ranges;
  for (const storage::Range& range : storage::Outside(accounted_for, {first, through})) {
    ranges.push_back({lane.origin, false, range.first, range.last, cause, now_us});
  }
  return ranges;
}

Result<std::vector<storage::Skip>> GiveUp(storage::Log& log, storage::Lane& lane, Sequence through,
                                          const std::string& cause, std::int64_t now_us) {
  through = std::min(through, lane.durable.sequence);
  if (through <= lane.progress.acked.sequence) return std::vector<storage::Skip>();
  Result<std::vector<storage::Skip>> losses = Undelivered(log, lane, through, cause, now_us);
  RETURN_IF_ERROR(log.Suspect(losses.status()));
  lane.progress.MoveTo(through);
  log.Acknowledge(lane.id, lane.progress, {.losses = *losses, .worth_keeping = false});
  return losses;
}

}  // namespace forebay::relay
