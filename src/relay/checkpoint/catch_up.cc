#include "relay/checkpoint/catch_up.h"

namespace forebay::relay {

CatchUp::Progress CatchUp::CheckSource(const std::string& source) {
  const SourceCounters counters = context_.shared.counters(source);
  if (counters.has_read_initial_backlog && !goals_.contains(source)) {
    auto& goals = goals_[source];
    for (const storage::Lane& lane : context_.log.StagedLanes(source))
      goals[lane.id] = lane.durable.sequence;
  }
  const auto goals = goals_.find(source);
  Progress progress{.done = goals != goals_.end()};
  for (const storage::Lane& lane : context_.log.StagedLanes(source)) {
    storage::Sequence goal = std::max(lane.durable.sequence, lane.refetch.through);
    const auto hub_end = counters.hub_ends.find(lane.origin.partition);
    if (goals != goals_.end() && goals->second.contains(lane.id) && lane.is_intake()) {
      goal = goals->second.at(lane.id);
    } else if (hub_end != counters.hub_ends.end() && lane.is_intake() && !lane.ended()) {
      goal = std::max(goal, hub_end->second);
    }
    progress.events_left += std::max<storage::Sequence>(0, goal - lane.acked());
    progress.done &= (lane.is_intake() ? lane.checkpointed.sequence : lane.acked()) >= goal;
  }
  return progress;
}

CatchUp::Progress CatchUp::Check(const std::vector<std::string>& sources) {
  Progress all{.done = true};
  for (const std::string& source : sources) {
    const Progress one = CheckSource(source);
    all = {all.done && one.done, all.events_left + one.events_left};
  }
  return all;
}

}  // namespace forebay::relay
