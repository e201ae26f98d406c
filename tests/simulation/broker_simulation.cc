// One seeded run of an MQTT source, through kills, power cuts, reloads, cut links, a failing disk
// and a full log. In some runs its client id changes too.
#include "tests/simulation/gateway.h"
#include "tests/simulation/simulation.h"

namespace forebay::simulation {
namespace {

class BrokerSimulation {
 public:
  BrokerSimulation(std::uint64_t seed, bool narrate) : gateway_(seed, narrate) {
    settings_.client_id = "id";
    settings_.mqtt_311 = world_.OneIn(3);
    world_.latency = world_.OneIn(6) ? 1500ms : 100ms;
    if (world_.OneIn(3)) settings_.min_sync_interval = 1s;
    if (fills_up_) {
      settings_.max_size = 256 << 10;
      world_.padding = 2000;
    }
    // A relay that keeps losing the old session gives it up, and records that.
    if (moves_) auditor_.allowed_causes.insert(storage::SkipCause::kUnknownCount);
  }

  Summary Run() {
    gateway_.Boot();
    Require(gateway_.RunUntil([&] { return broker_.has_subscriber(); }), "it subscribes");
    gateway_.RunFor(10s);
    world_.faulty = true;
    if (fills_up_) gateway_.table.down_until = kNever;
    for (int tick = 0; tick < 300; ++tick) {
      for (auto count = world_.Below(fills_up_ ? 4 : 2); count > 0; --count) Publish();
      if (tick == 250) gateway_.table.down_until = {};
      InjectFaults();
      gateway_.Step(world_.OneIn(30) ? 5s : 300ms);
    }
    world_.faulty = false;
    gateway_.Say("faults stop");
    Settle();
    return {world_.trace, world_.delivered.size(), 0, auditor_.losses()};
  }

 private:
  std::string Publish() { return gateway_.Produce(Input::kMqtt, world_.NewBody("good")); }
  Instant AWhile() { return world_.Now() + 1s * world_.Below(15); }

  void InjectFaults() {
    if (moves_ && world_.Fault(80)) settings_.client_id += "x";
    if (world_.Fault(120)) gateway_.Boot();
    if (world_.Fault(120)) gateway_.Restart();
    if (world_.Fault(120)) gateway_.ReloadSubscriber();
    if (world_.Fault(80)) broker_.CutLinks(/*silent=*/world_.OneIn(4));
    if (world_.Fault(200)) broker_.down_until = AWhile();
    if (world_.Fault(150)) gateway_.disk_fails_until = AWhile();
  }

  void Settle() {
    if (moves_) gateway_.ReloadSubscriber();
    const auto is_at_rest = [&] {
      return broker_.is_connected(settings_.client_id) &&
             gateway_.context().health.state(relay::SourcePart(kMqttKind)) == State::kOk &&
             gateway_.Printed(" as " + settings_.client_id + "\n");
    };
    Require(gateway_.RunUntil(is_at_rest), "it ends up under the id of the config");
    const std::string last = Publish();
    Require(gateway_.RunUntil([&] { return world_.delivered.contains(last); }), "never stuck");
    for (const std::string& body : gateway_.owed) {
      Require(auditor_.losses() > 0 || world_.delivered.contains(body), "no message is lost", body);
      // During a move, both sessions get a message.
      Require(moves_ || auditor_.TimesStored(body) == 1, "a message is stored once", body);
    }
    Require(moves_ || gateway_.RunUntil([&] { return broker_.unacknowledged() == 0; }),
            "every message is acknowledged");
  }

  Gateway gateway_;
  World& world_ = gateway_.world;
  Settings& settings_ = gateway_.settings;
  Broker& broker_ = gateway_.broker;
  Auditor& auditor_ = gateway_.auditor;

  const bool moves_ = world_.OneIn(3);
  const bool fills_up_ = world_.OneIn(3);
};

}  // namespace

Summary SimulateBroker(std::uint64_t seed, bool narrate) {
  return BrokerSimulation(seed, narrate).Run();
}

}  // namespace forebay::simulation
