#include "app/renames.h"

#include <algorithm>

#include "app/registry.h"
#include "relay/ledger/ledger.h"
#include "relay/parts.h"

namespace forebay::app {
namespace {

// Empty if no source that has left the config is this one.
std::string EarlierNameOf(storage::Log& log, const config::Source& source,
                          const std::vector<std::string>& configured) {
  const auto continues = KindOf(source).continues;
  if (continues == nullptr || !log.StagedLanes(source.name).empty()) return "";
  for (const storage::Lane& lane : log.StagedLanes()) {
    const storage::Origin& origin = lane.origin;
    if (origin.kind == source.rows.kind && std::ranges::count(configured, origin.source) == 0 &&
        continues(source, {log, origin.source}))
      return origin.source;
  }
  return "";
}

}  // namespace

void AdoptRenamedSources(const relay::Context& context,
                         const std::vector<config::Source>& sources) {
  relay::Lanes& lanes = context.ledger.lanes;
  const std::vector<std::string> configured = NamesOf(sources);
  std::vector<storage::Origin> replayable;
  std::vector<storage::Rename> renames;
  for (const config::Source& source : sources) {
    if (source.replayable) replayable.push_back(sources::OriginOf(source));
    const std::string earlier = EarlierNameOf(context.log, source, configured);
    if (!earlier.empty() && lanes.Reassign(earlier, source.name, {}, /*keep_position=*/false).ok())
      renames.push_back({earlier, source.name});
  }
  std::ranges::move(lanes.AdoptRenamed(configured, replayable), std::back_inserter(renames));
  for (const storage::Rename& rename : renames) {
    context.health.Note(Level::kInfo, relay::SourcePart(rename.to).name,
                        fmt::format("it reads what the source {} read, which is no longer in the "
                                    "config, so it takes over that backlog and position",
                                    rename.from));
  }
  // A source loads the state that it has inherited from what is committed.
  if (!renames.empty()) context.log.Commit().IgnoreError();
}

}  // namespace forebay::app
