#include "relay/ledger/departed.h"

#include <algorithm>

#include "relay/ledger/ledger.h"

namespace forebay::relay {
namespace {

// Oldest first.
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

}  // namespace

Status ForgetDepartedSources(const Context& context, const std::vector<std::string>& configured,
                             const std::set<std::string>& replayable_kinds,
                             const MemosOfSource& memos_of) {
  std::vector<storage::Origin> origins =
      Forgettable(context.log.StagedLanes(), configured, replayable_kinds);
  origins.resize(origins.size() - std::min(origins.size(), kDepartedSourcesRemembered));
  for (const storage::Origin& origin : origins) {
    // One by one, since a salvage does not see the delete of a range.
    for (const storage::Memos& memos : memos_of(origin)) {
      RETURN_IF_ERROR(memos.ForEach(context.log.reader(), [&](const storage::Memo& memo) {
        context.log.Stage([&](storage::Change& change) {
          change.Write(memos.Delete(memo.name), storage::Sync::kNo, std::ssize(memo.value));
        });
      }));
    }
    for (const Pauses::Stage stage : {Pauses::kIntake, Pauses::kDelivery})
      context.ledger.pauses.Resume(origin.source, stage);
    context.ledger.lanes.Retire(origin.source);
  }
  return Ok();
}

}  // namespace forebay::relay
