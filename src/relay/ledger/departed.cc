#include "relay/ledger/departed.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "relay/ledger/ledger.h"
#include "relay/ledger/source_state.h"

namespace forebay::relay {
namespace {

std::vector<storage::Origin> Forgettable(const std::vector<storage::Lane>& lanes,
                                         const std::vector<std::string>& configured,
                                         const std::set<std::string>& replayable_kinds) {
  std::set<std::string> kept(configured.begin(), configured.end());
  for (const storage::Lane& lane : lanes) {
    const storage::Sequence end = lane.durable.sequence;
    if (replayable_kinds.contains(lane.origin.kind) || lane.truncated.sequence < end ||
        lane.checkpointed.sequence < end)
      kept.insert(lane.origin.source);
  }
  std::vector<storage::Origin> origins;
  for (const storage::Lane& lane : lanes) {
    if (kept.insert(lane.origin.source).second) origins.push_back(lane.origin);
  }
  return origins;
}

// Puts first the source that left the config first. The log remembers the order.
Status OrderByDeparture(storage::Log& log, std::vector<storage::Origin>& origins) {
  const storage::Memos memos(Digest("departed sources"));
  std::string stored;
  RETURN_IF_ERROR(
      memos.ForEach(log.reader(), [&](storage::Memo memo) { stored = std::move(memo.value); }));
  const std::vector<std::string_view> known = Split(stored, '\n');
  std::ranges::stable_sort(origins, {}, [&](const storage::Origin& origin) {
    return std::ranges::find(known, origin.source) - known.begin();
  });
  std::string names;
  for (const storage::Origin& origin : origins) names += origin.source + "\n";
  if (names != stored)
    log.Stage([&](storage::Change& change) { change.Write(memos.Put({0, names})); });
  return Ok();
}

}  // namespace

Status ForgetDepartedSources(const Context& context, const std::vector<std::string>& configured,
                             const std::set<std::string>& replayable_kinds) {
  std::vector<storage::Origin> origins =
      Forgettable(context.log.StagedLanes(), configured, replayable_kinds);
  RETURN_IF_ERROR(OrderByDeparture(context.log, origins));
  origins.resize(origins.size() - std::min(origins.size(), kDepartedSourcesRemembered));
  for (const storage::Origin& origin : origins) {
    RETURN_IF_ERROR(SourceState(context.log, origin.source).Remove());
    for (const Pauses::Stage stage : {Pauses::kIntake, Pauses::kDelivery})
      context.ledger.pauses.Resume(origin.source, stage);
    context.ledger.lanes.Retire(origin.source);
  }
  return Ok();
}

}  // namespace forebay::relay
