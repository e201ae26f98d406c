#include "app/gateway_threads.h"

#include "app/registry.h"
#include "zerobus/sink.h"

namespace forebay::app {
namespace {

// Zerobus frowns on a new stream for every dead letter.
constexpr Duration kShortestRestForDeadLetters = 10s;

Part PartOfTable(const std::string& name) {
  return {Part::Stage::kZerobus, "", name, Part::Kind::kHeartbeats};
}

const Part kResultsPart = PartOfTable("results table");
const Part kDeadLettersPart = PartOfTable("dead letter table");

}  // namespace

struct GatewayThreads::Table {
  Table(const relay::Context& context, const config::Target& target, const std::string& name,
        heartbeat::OutboxSender::Options options, std::unique_ptr<heartbeat::Outbox> rows,
        relay::Uplink& uplink)
      : outbox(std::move(rows)),
        sink(zerobus::MakeSink(target, name, config::RecordType::kJson, [this] { wake.Notify(); })),
        sender(context, std::move(options), *outbox, *sink, uplink),
        worker("gateway table", wake, [this] { return sender.Step(); }) {}

  Signal wake;
  const std::unique_ptr<heartbeat::Outbox> outbox;
  const std::unique_ptr<relay::Sink> sink;
  heartbeat::OutboxSender sender;
  Worker worker;
};

GatewayThreads::GatewayThreads(const std::function<relay::Context()>& context,
                               const config::Config& config, relay::Uplink& uplink,
                               admin::Monitor& monitor, remote::ControlStore& store)
    : health_(context().health) {
  using Options = heartbeat::OutboxSender::Options;
  const config::Gateway& gateway = config.gateway;
  const config::Batching& batching = gateway.target.batching;
  if (!gateway.heartbeat_table.empty()) heartbeats_.emplace(context(), config, uplink, monitor);
  if (!gateway.dead_letter_table.empty()) {
    tables_.emplace_back(
        context(), gateway.target, gateway.dead_letter_table,
        Options{kDeadLettersPart, 0,
                std::max(batching.max_batch_delay, kShortestRestForDeadLetters), batching},
        heartbeat::MakeDeadLetterOutbox(context(), gateway, EventFormats()), uplink);
  }
  if (!gateway.is_controlled()) return;
  tables_.emplace_back(context(), gateway.target, gateway.results_table(),
                       Options{kResultsPart, relay::kHeartbeatPriority, 1s, batching},
                       heartbeat::MakeResultsOutbox(gateway.name, store), uplink);
  control_.emplace(context(), gateway, config.file, store, uplink, [this] { BeatSoon(); });
}

GatewayThreads::~GatewayThreads() {
  control_.reset();
  tables_.clear();
  heartbeats_.reset();
  for (const Part& part : {heartbeat::kHeartbeatsPart, kResultsPart, kDeadLettersPart})
    health_.Forget(part);
}

void GatewayThreads::BeatSoon() {
  if (heartbeats_) heartbeats_->BeatSoon();
}

void GatewayThreads::StopHeartbeats(Instant deadline) {
  if (heartbeats_) heartbeats_->Stop(deadline);
}

}  // namespace forebay::app
