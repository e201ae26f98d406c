#include "relay/ledger/reset.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::relay {

bool SameScope(const storage::Origin& a, const storage::Origin& b) {
  return a.kind == b.kind && std::ranges::equal(a.scope, b.scope, EqualIgnoringCase);
}

std::vector<storage::Lane> CurrentLanes(const storage::Log& log, const storage::Origin& origin) {
  std::vector<storage::Lane> lanes = log.StagedLanes(origin.source);
  std::erase_if(lanes, [&](const storage::Lane& lane) {
    return lane.resend || lane.origin.partition != origin.partition ||
           !SameScope(lane.origin, origin);
  });
  if (lanes.empty()) return lanes;
  const storage::Generation latest = lanes.back().origin.generation;
  std::erase_if(lanes, [&](const storage::Lane& lane) { return lane.origin.generation != latest; });
  return lanes;
}

Result<std::vector<storage::Skip>> ResetPartition(storage::Log& log, const storage::NewLane& to,
                                                  std::int64_t now_us) {
  const std::vector<storage::Lane> lanes = CurrentLanes(log, to.origin);
  if (lanes.empty()) {
    return Fail(Code::kNotFound,
                "the log has no position for partition {} yet; let the relay find it first",
                Printable(to.origin.partition));
  }
  storage::Lane old = lanes.back();
  std::vector<storage::Skip> losses;
  const auto supersede = [&](std::int64_t created_at_ms, storage::Sequence after,
                             const std::string& cause) -> Status {
    storage::Origin next = old.origin;
    next.generation = {created_at_ms, old.origin.generation.resets + 1};
    ASSIGN_OR_RETURN(
        const auto loss,
        log.Supersede(old.id, {next, after}, {.last = after, .cause = cause, .at_us = now_us}));
    if (loss) losses.push_back(*loss);
    old = CurrentLanes(log, next).back();
    return Ok();
  };
  // A re-created hub has two things to account for: the old one's end, and the new one's beginning.
  const std::int64_t created_at_ms = to.origin.generation.created_at_ms;
  if (created_at_ms != 0 && created_at_ms != old.origin.generation.created_at_ms) {
    RETURN_IF_ERROR(supersede(created_at_ms, storage::kBeforeFirst, kRecreatedCause));
    if (to.start == storage::kBeforeFirst) return losses;
  }
  RETURN_IF_ERROR(
      supersede(old.origin.generation.created_at_ms, to.start, "passed over by `partition reset`"));
  return losses;
}

}  // namespace forebay::relay
