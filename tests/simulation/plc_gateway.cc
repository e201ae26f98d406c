#include "tests/simulation/plc_gateway.h"

#include <cstring>

#include "relay/space/committer.h"
#include "relay/space/core.h"
#include "sources/opcua/event.h"
#include "sources/opcua/subscriber.h"
#include "tests/simulation/synced.h"

namespace forebay::simulation {
namespace {

const std::string kPlcSource = "press";
const std::string kPlcRunId(16, 'r');

}  // namespace

// All that a power cut destroys.
struct PlcGateway::Relay {
  explicit Relay(PlcGateway& gateway)
      : core(relay::Core::Open(
                 std::make_unique<testing::MemoryEngine>(gateway.disk), gateway.world.clock,
                 {.space = {1 << 30, {kPlcSource}},
                  .log = {.id_if_new = "id"},
                  .output =
                      [&gateway](Level /*level*/, auto part, auto state, auto message) {
                        const std::string line = fmt::format("{}: {}: {}\n", part, state, message);
                        gateway.world.Trace(line);
                        gateway.messages += line;
                        if (gateway.narrate_)
                          fmt::print("{} {}", FormatMicros(gateway.world.clock.WallMicros()), line);
                      }})
                 .value()),
        context(core->context(gateway.world.Below(1000))),
        committer(context, {}) {}

  void StartSource(PlcGateway& gateway) {
    auto tags = std::make_shared<std::vector<opcua::Tag>>();
    for (const std::uint32_t node : gateway.nodes) {
      const std::string text = fmt::format("nsu={};i={}", Plc::kNamespace, node);
      tags->push_back({std::to_string(node), text, opcua::NodeName::Parse(text).value(),
                       gateway.sampling, 6000});
    }
    const relay::Port port(context, {kPlcSource, "opcua", {"", kPlcSource}});
    opcua::Memory memory(port.state());
    Require(memory.Load().ok(), "a source's state can be read");
    subscriber.emplace(port, opcua::Options{.tags = tags}, gateway.plc, std::move(memory),
                       kPlcRunId);
  }

  std::unique_ptr<relay::Core> core;
  relay::Context context;
  relay::Committer committer;
  std::optional<opcua::Subscriber> subscriber;
};

PlcGateway::PlcGateway(std::uint64_t seed, bool narrate) : world(seed), narrate_(narrate) {
  disk.on_synced = [this](auto batch) { OnSynced(batch); };
  disk.fault = [this] {
    return world.Now() < disk_fails_until ? Fail(Code::kUnavailable, "I/O error") : Ok();
  };
  plc.on_ack = [this](const opcua::Notification& message) {
    for (const opcua::Notification::Change& change : message.changes) {
      if (change.sample.variant.empty() || plc.undecodable) continue;
      std::int32_t value = 0;
      std::memcpy(&value, &change.sample.variant.at(1), sizeof(value));
      // The last node comes and goes in the config. An item that cannot be listed may be given up.
      Require(live.contains(value) || plc.made[value].node == Plc::kNodes - 1 ||
                  !plc.habits.lists_items,
              "a notification is acknowledged only after its sync", std::to_string(value));
    }
  };
}

PlcGateway::~PlcGateway() = default;

void PlcGateway::OnSynced(std::span<const storage::Mutation> batch) {
  VisitWritten(
      batch, [this](const storage::Skip& loss) { losses.insert(loss.reason); },
      [this](const storage::Event& event) {
        // A block is written again after a failed write, and when it is repacked.
        if (world.synced.insert(std::to_string(event.sequence)).second) OnEvent(event.bytes);
      });
}

void PlcGateway::OnEvent(std::string_view event) {
  opcua::EventDecoder decoder;
  Require(decoder.Open(event.substr(kPlcRunId.size()), 0).ok(), "an event can be read");
  for (std::size_t i = 0; i < decoder.size(); ++i) {
    const tags::Reading reading = decoder.Get(i).value();
    if (reading.quality == tags::Quality::kBad) {
      bad_rows.push_back(fmt::format("{} {}", reading.tag, reading.status));
      continue;
    }
    const auto value = static_cast<std::int32_t>(std::get<std::int64_t>(reading.value));
    const Plc::Made& made = plc.made.at(value);
    Require(reading.tag == std::to_string(made.node) && reading.measured_at_us == made.at_us,
            "a value has its own tag and time", std::to_string(value));
    ++(reading.is_historical ? historical : live)[value];
  }
}

void PlcGateway::Boot() {
  relay_.reset();
  plc.CutLink();
  disk.CutPower(world.Below(4));
  if (narrate_) fmt::print("boot\n");
  relay_ = std::make_unique<Relay>(*this);
}

void PlcGateway::Reload() {
  if (narrate_) fmt::print("reload\n");
  if (!relay_->subscriber) return;
  relay_->subscriber->Stop();
  for (const Instant limit = world.Now() + 10s; !relay_->subscriber->stopped(); Step())
    Require(world.Now() < limit, "a source stops in time");
  relay_->subscriber.reset();
  relay_->context.log.Commit().IgnoreError();
  relay_->context.health.ForgetSource(kPlcSource);
}

void PlcGateway::Step(Duration longest) {
  world.clock.now += longest * world.Below(100) / 100;
  Relay& relay = *relay_;
  // As after a reload of the real relay, it waits until its last state is written.
  if (!relay.subscriber && !relay.context.log.uncommitted().failing) relay.StartSource(*this);
  plc.Step();
  for (int turn = 0; turn < 8 && !world.OneIn(8); ++turn) {
    if (relay.subscriber) relay.subscriber->Step();
    if (!world.OneIn(4)) relay.committer.Step();
  }
  relay.context.space.Step();
}

void PlcGateway::RunFor(Duration time) {
  for (const Instant end = world.Now() + time; world.Now() < end;) Step();
}

bool PlcGateway::RunUntil(const std::function<bool()>& done) {
  for (const Instant end = world.Now() + 10min; world.Now() < end && !done();) Step();
  return done();
}

void PlcGateway::FillVolume(bool full) {
  disk.volume = full ? disk.total() : std::int64_t{1} << 40;
}

bool PlcGateway::IsFine() {
  const std::vector<Condition> conditions = relay_->context.health.Conditions();
  const auto is_source = [](const Condition& it) { return it.part.stage == Part::Stage::kSource; };
  return std::ranges::any_of(conditions, is_source) &&
         std::ranges::all_of(conditions,
                             [](const Condition& it) { return it.state == State::kOk; });
}

bool PlcGateway::HasPresentValues() const {
  return std::ranges::all_of(nodes, [this](std::uint32_t node) {
    return plc.missing_nodes.contains(node) || live.contains(plc.last_value(node));
  });
}

bool PlcGateway::IsInALoss(std::int32_t value) const {
  const std::string at = FormatMicros(plc.made.at(value).at_us);
  return std::ranges::any_of(losses, [&](const std::string& loss) {
    const std::size_t from = loss.find("missing from ") + 13;
    return loss.substr(from, at.size()) <= at && at <= loss.substr(from + at.size() + 4, at.size());
  });
}

}  // namespace forebay::simulation
