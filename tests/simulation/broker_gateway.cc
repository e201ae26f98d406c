#include "tests/simulation/broker_gateway.h"

#include "relay/space/committer.h"
#include "relay/space/core.h"
#include "sources/mqtt/broker/broker.h"
#include "sources/mqtt/messages/fields.h"
#include "tests/simulation/synced.h"

namespace forebay::simulation {
namespace {

const std::string kBrokerSource = "plant";

std::string FieldsOfScript(std::string_view& script) {
  std::string bytes;
  while (!script.empty()) {
    const char first = script.front();
    script.remove_prefix(1);
    if (first == '}') break;
    if (first == '{') {
      bytes += mqtt::Properties(mqtt::Version::k5, FieldsOfScript(script));
    } else if (first == '"' || first == '\'') {
      const std::string_view text = script.substr(0, script.find(first));
      bytes += first == '"' ? mqtt::Text(text) : std::string(text);
      script.remove_prefix(text.size() + 1);
    } else if (first != ' ') {
      bytes += static_cast<char>(std::stoi(std::string{first, script.front()}, nullptr, 16));
      script.remove_prefix(1);
    }
  }
  return bytes;
}

}  // namespace

std::string Packet(const std::string& script) {
  std::string_view rest = script;
  const std::string bytes = FieldsOfScript(rest);
  return bytes.front() + mqtt::VariableInteger(bytes.size() - 1) + bytes.substr(1);
}

std::optional<std::string> BrokerGateway::Line::TakePacket() {
  mqtt::Fields fields{received};
  fields.Integer(1);
  fields.Bytes(fields.VariableInteger());
  if (fields.broken) return std::nullopt;
  std::string packet = received.substr(0, received.size() - fields.rest.size());
  received.erase(0, packet.size());
  return packet;
}

// All that a power cut destroys.
struct BrokerGateway::Relay {
  explicit Relay(BrokerGateway& gateway)
      : core(relay::Core::Open(
                 std::make_unique<testing::MemoryEngine>(gateway.disk), gateway.world.clock,
                 {.space = {gateway.log_size, {kBrokerSource}},
                  .log = {.id_if_new = "id"},
                  .output =
                      [&gateway](Level /*level*/, auto part, auto state, auto message) {
                        if (gateway.narrate_) fmt::print("{}: {}: {}\n", part, state, message);
                      }})
                 .value()),
        context(core->context(0)),
        committer(context, {}),
        broker(
            relay::Port(context, {kBrokerSource, kMqttKind, {"", kBrokerSource}}),
            [](const mqtt::MqttMessage& message) {
              return mqtt::Text(message.topic) + mqtt::Text(message.client_id) +
                     mqtt::Text(message.user) + message.body;
            },
            gateway.most_connections) {}
  ~Relay() {
    for (const auto& [id, line] : lines) line->is_closed = true;
  }

  std::unique_ptr<relay::Core> core;
  relay::Context context;
  relay::Committer committer;
  mqtt::broker::Broker broker;
  std::map<mqtt::broker::ConnectionId, std::shared_ptr<Line>> lines;
  // As with real sockets, it looks only at the connections that the broker has named.
  std::set<mqtt::broker::ConnectionId> to_tend;
  std::set<mqtt::broker::ConnectionId> being_read;
};

BrokerGateway::BrokerGateway(std::uint64_t seed, bool narrate) : world(seed), narrate_(narrate) {
  disk.on_synced = [this](auto batch) { OnSynced(batch); };
  disk.fault = [this] {
    return world.Now() < disk_fails_until ? Fail(Code::kUnavailable, "I/O error") : Ok();
  };
}

BrokerGateway::~BrokerGateway() = default;

void BrokerGateway::OnSynced(std::span<const storage::Mutation> batch) {
  VisitWritten(
      batch, [this](const storage::Skip& loss) { losses.insert(loss.reason); },
      [this](const storage::Event& event) {
        // A block is written again after a failed write, and when it is repacked.
        if (!world.synced.insert(std::to_string(event.sequence)).second) return;
        mqtt::Fields fields{event.bytes};
        Stored& message = stored.emplace_back();
        for (std::string* text : {&message.topic, &message.client_id, &message.user})
          *text = fields.Text();
        message.body = fields.rest;
        world.Trace(message.body);
      });
}

void BrokerGateway::Boot() {
  if (narrate_) fmt::print("boot\n");
  relay_.reset();
  disk.CutPower(world.Below(4));
  relay_ = std::make_unique<Relay>(*this);
  Require(relay_->broker.Configure(options).ok(), "a broker's state can be read");
}

void BrokerGateway::Reload() {
  if (narrate_) fmt::print("reload\n");
  relay_->broker.StopReading();
  Serve();
  relay_->context.log.Commit().IgnoreError();
  relay_->context.health.ForgetSource(kBrokerSource);
  Require(relay_->broker.Configure(options).ok(), "a broker's state can be read");
}

std::shared_ptr<BrokerGateway::Line> BrokerGateway::Dial() {
  return relay_->lines[relay_->broker.Open("10.0.0.7")] = std::make_shared<Line>();
}

void BrokerGateway::Serve() {
  Relay& relay = *relay_;
  mqtt::broker::Broker& broker = relay.broker;
  const auto end = [&](mqtt::broker::ConnectionId id) {
    broker.OnEnded(id);
    relay.lines.extract(id).mapped()->is_closed = true;
    relay.being_read.erase(id);
    relay.to_tend.erase(id);
  };
  for (const auto id : std::set(relay.being_read)) {
    Line& line = *relay.lines.at(id);
    if (line.unread.empty()) {
      if (line.is_cut) end(id);
      continue;
    }
    const std::size_t count = world.Fault(4) ? 1 + world.Below(40) : 64 << 10;
    if (!line.certified_name.empty()) broker.Certify(id, line.certified_name);
    broker.OnBytes(id, line.unread.substr(0, count));
    line.unread.erase(0, count);
    relay.being_read.erase(id);
  }
  broker.Step();
  relay.to_tend.merge(broker.TakeChanged());
  for (const auto id : std::exchange(relay.to_tend, {})) {
    Line& line = *relay.lines.at(id);
    if (!line.reads) relay.to_tend.insert(id);
    while (line.reads) {
      const std::string output = broker.TakeOutput(id);
      if (output.empty()) break;
      if (!line.is_cut) line.received += output;
    }
    if (broker.WantsBytes(id)) relay.being_read.insert(id);
    if (broker.IsOver(id)) end(id);
  }
}

void BrokerGateway::Commit() {
  relay_->committer.Step();
  relay_->context.space.Step();
}

void BrokerGateway::Settle() {
  for (int turn = 0; turn < 12; ++turn) {
    world.clock.now += 3ms;
    Serve();
    Commit();
  }
}

void BrokerGateway::RunFor(Duration time) {
  for (const Instant end = world.Now() + time; world.Now() < end;) {
    world.clock.now += 100ms;
    Serve();
    Commit();
  }
}

void BrokerGateway::FillVolume(bool full) {
  disk.volume = full ? disk.total() : std::int64_t{1} << 40;
}

bool BrokerGateway::IsFine() const {
  return relay_->context.health.state(relay::SourcePart(kBrokerSource)) == State::kOk;
}

relay::SourceCounters BrokerGateway::counters() const {
  return relay_->context.shared.counters(kBrokerSource);
}

std::vector<std::string> BrokerGateway::Bodies() const {
  std::vector<std::string> bodies(stored.size());
  std::ranges::transform(stored, bodies.begin(), &Stored::body);
  return bodies;
}

}  // namespace forebay::simulation
