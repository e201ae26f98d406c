#include "app/replays.h"

namespace forebay::app {
namespace {

config::Source DestinationOfReplay(const config::Source& source, const std::string& table) {
  config::Source to = config::InFull(source, table);
  to.is_for_replays = true;
  to.rows.route = relay::RouteOfReplay(table);
  to.drain_order = config::DrainOrder::kOldestFirst;
  to.streams = 1;
  to.target.batching.max_batch_delay = {};
  return to;
}

}  // namespace

void Replays::Tend() {
  std::set<std::string> wanted;
  for (const storage::Lane& lane : context_().log.Lanes(source_.name)) {
    if (!lane.replay.table.empty() && !lane.drained()) wanted.insert(lane.replay.table);
  }
  for (const std::string& table : std::set(tables_)) {
    if (!wanted.contains(table)) End(table);
  }
  for (const std::string& table : wanted) {
    if (!tables_.insert(table).second) continue;
    auto delivery = std::make_unique<Delivery>(context_, DestinationOfReplay(source_, table),
                                               source_.log_folder, uplinks_, pool_);
    const MutexLock lock(mutex_);
    (deliveries_[table] = std::move(delivery))->Start([] { return true; });
  }
}

void Replays::Wake() {
  const MutexLock lock(mutex_);
  for (const auto& [table, delivery] : deliveries_) delivery->Wake();
}

void Replays::End(const std::string& table) {
  std::unique_ptr<Delivery> leaving;
  {
    const MutexLock lock(mutex_);
    leaving = std::move(deliveries_.extract(table).mapped());
  }
  leaving.reset();
  context_().health.ForgetSource(source_.name, relay::RouteOfReplay(table));
  tables_.erase(table);
}

void Replays::End() {
  for (const std::string& table : std::set(tables_)) End(table);
}

}  // namespace forebay::app
