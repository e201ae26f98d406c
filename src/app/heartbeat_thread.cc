#include "app/heartbeat_thread.h"

#include "heartbeat/sql.h"
#include "zerobus/catalog.h"
#include "zerobus/sink.h"

namespace forebay::app {

HeartbeatThread::HeartbeatThread(const relay::Context& context, const config::Config& config,
                                 relay::Uplink& uplink, admin::Monitor& monitor)
    : sink_(zerobus::MakeSink(config.gateway.target, config.gateway.heartbeat_table,
                              config::RecordType::kJson, [this] { wake_.Notify(); })),
      catalog_(zerobus::WatchColumns(config.wal.path,
                                     heartbeat::HeartbeatDestination(config.gateway),
                                     context.health, uplink, [this] { wake_.Notify(); })),
      sender_(context, config.gateway, *sink_, *catalog_, uplink,
              [&monitor] { return monitor.Current(); }) {
  if (const Status loaded = sender_.Load(); !loaded.ok())
    context.health.Note(Level::kWarning, heartbeat::kHeartbeatsPart.name,
                        "those of the last run cannot be read: " + Message(loaded));
  worker_.emplace("heartbeats", wake_, [this] { return Step(); });
}

void HeartbeatThread::BeatSoon() {
  wants_beat_ = true;
  wake_.Notify();
}

Instant HeartbeatThread::Step() {
  if (wants_beat_.exchange(false)) sender_.BeatSoon();
  if (stopping_ && !std::exchange(made_last_beat_, true)) sender_.Stop();
  const Instant next = sender_.Step();
  if (made_last_beat_ && sender_.settled()) stopped_.Set();
  return next;
}

void HeartbeatThread::Stop(Instant deadline) {
  stopping_ = true;
  wake_.Notify();
  stopped_.WaitUntil(deadline);
}

}  // namespace forebay::app
