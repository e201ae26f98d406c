#include "relay/ledger/unreadable_end.h"

#include "relay/ledger/causes.h"
#include "relay/ledger/ledger.h"
#include "storage/log/unreadable_end.h"

namespace forebay::relay {

void RecordUnreadableEnd(const Context& context, const std::set<std::string>& replayable_kinds) {
  if (!storage::UnreadableEnd().Has(context.log.reader(), 0)) return;
  std::vector<storage::Skip> losses;
  for (const storage::Lane& lane : context.log.Lanes()) {
    if (!lane.is_intake() || lane.ended() || replayable_kinds.contains(lane.origin.kind)) continue;
    const storage::Sequence next = lane.durable.sequence + 1;
    losses.push_back({lane.origin, storage::SkipCause::kUnknownCount, next, next,
                      context.clock.WallMicros(),
                      "the end of the log is damaged. If the power was cut, events of the last "
                      "second before the cut may be lost"});
  }
  context.log.Stage([&](storage::Change& change) {
    for (const storage::Skip& loss : losses) context.ledger.losses.RecordApart(change, loss);
    change.Write(storage::UnreadableEnd().Delete(0));
  });
  for (const storage::Skip& loss : losses) ReportLoss(context.health, loss);
}

}  // namespace forebay::relay
