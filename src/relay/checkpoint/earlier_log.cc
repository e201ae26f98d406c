#include "relay/checkpoint/earlier_log.h"

#include "base/crypto.h"
#include "relay/ledger/causes.h"
#include "relay/ledger/ledger.h"
#include "storage/log/memos.h"

namespace forebay::relay {
namespace {

std::optional<storage::Origin> Named(storage::Origin origin,
                                     const std::vector<storage::Origin>& sources) {
  for (storage::Origin source : sources) {
    source.scope.resize(origin.scope.size());
    origin.source = source.source;
    if (SameScope(source, origin)) return origin;
  }
  return std::nullopt;
}

}  // namespace

void RecordEarlierLog(const Context& context, const std::vector<storage::Origin>& sources,
                      const EarlierLog& earlier) {
  const storage::Memos recorded(Digest("earlier logs"));
  const std::uint64_t name = storage::Memos::NameOf(Digest(
      fmt::format("{} {} {}", earlier.id, earlier.origin.kind, Join(earlier.origin.scope, " "))));
  const std::optional<storage::Origin> origin = Named(earlier.origin, sources);
  if (!origin || recorded.Has(context.log.reader(), name)) return;
  const storage::Skip loss{
      .origin = *origin,
      .cause = storage::SkipCause::kUnknownCount,
      .first = earlier.delivered_through + 1,
      .last = earlier.delivered_through + 1,
      .at_us = context.clock.WallMicros(),
      .reason = fmt::format(
          "this gateway's earlier log {} is gone, as when its folder is deleted or its disk "
          "replaced. Its last checkpoint was at {}. Any backlog and dead letters that it had are "
          "lost",
          Printable(earlier.id), FormatMicros(earlier.at_us))};
  context.log.Stage([&](storage::Change& change) {
    context.ledger.losses.RecordApart(change, loss);
    change.Write(recorded.Put({name, earlier.id}));
  });
  ReportLoss(context.health, loss);
}

}  // namespace forebay::relay
