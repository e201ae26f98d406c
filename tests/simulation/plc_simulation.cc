// One seeded run of an OPC UA source, through power cuts, reloads, cut links, a failing disk and a
// full volume. In half of the runs the server also has bad habits, restarts and hangs.
#include "tests/simulation/plc_gateway.h"
#include "tests/simulation/simulation.h"

namespace forebay::simulation {
namespace {

class PlcSimulation {
 public:
  PlcSimulation(std::uint64_t seed, bool narrate) : gateway_(seed, narrate) {
    Plc::Habits& habits = plc_.habits;
    habits.nodes_with_history = {0, 1};
    habits.lists_items = !world_.OneIn(4);
    if (world_.OneIn(3)) habits.changes_in_a_message = 7;
    if (world_.OneIn(4)) habits.requests_at_once = 1;
    if (!harsh_) return;
    habits.transfers = world_.OneIn(2);
    habits.forgets_what_it_republishes = world_.OneIn(3);
    if (world_.OneIn(3)) habits.messages_kept = world_.Below(2);
    if (world_.OneIn(2)) habits.longest_queue = 20;
    // A server that flags no overflow has to send each queue whole for the relay to see one.
    habits.flags_overflow = habits.changes_in_a_message < 100 || world_.OneIn(2);
  }

  Summary Run() {
    gateway_.Boot();
    Require(gateway_.RunUntil([&] { return gateway_.IsFine() && gateway_.HasPresentValues(); }),
            "it subscribes");
    world_.faulty = true;
    for (int tick = 0; tick < 400; ++tick) {
      // Node 1 seldom changes, so its last value may be in a message that is lost.
      for (std::uint32_t node = 0; node < Plc::kNodes; ++node) {
        if (world_.OneIn(node == 1 ? 25 : 2)) plc_.Change(node);
      }
      InjectFaults();
      gateway_.Step();
    }
    world_.faulty = false;
    gateway_.FillVolume(false);
    gateway_.Reload();
    Settle();
    return {world_.trace, gateway_.live.size(), 0, static_cast<int>(gateway_.losses.size())};
  }

 private:
  static constexpr std::uint32_t kFickleNode = Plc::kNodes - 1;

  Instant AWhile() { return world_.Now() + 1s * world_.Below(10); }

  void InjectFaults() {
    if (world_.Fault(60)) gateway_.Boot();
    if (world_.Fault(100)) {
      if (gateway_.nodes.erase(kFickleNode) == 0) gateway_.nodes.insert(kFickleNode);
      if (world_.OneIn(3)) gateway_.sampling += 1ms;
      gateway_.Reload();
    }
    if (world_.Fault(80)) plc_.CutLink(/*silent=*/world_.OneIn(4));
    if (world_.Fault(200)) plc_.down_until = AWhile();
    if (world_.Fault(200)) gateway_.disk_fails_until = AWhile();
    if (world_.Fault(40)) gateway_.FillVolume(world_.OneIn(5));
    if (!harsh_) return;
    if (world_.Fault(400)) plc_.Restart();
    if (world_.Fault(600)) plc_.DropSubscriptions();
    if (world_.Fault(800)) plc_.HangSubscriptions();
  }

  void Settle() {
    gateway_.RunFor(2min);
    Require(gateway_.IsFine() && gateway_.HasPresentValues(),
            "every tag ends on its present value");
    Require(!plc_.habits.lists_items || plc_.items() == gateway_.nodes.size(),
            "no item is left over");
    Require(harsh_ || gateway_.losses.empty(), "nothing is lost while the server's queues last");
    for (std::int32_t value = 0; value < std::ssize(plc_.made); ++value) {
      const std::uint32_t node = plc_.made[value].node;
      if (node == kFickleNode) continue;
      const int live = gateway_.live[value];
      const int historical = gateway_.historical[value];
      const std::string which =
          fmt::format("{} of node {} at {}", value, node, FormatMicros(plc_.made[value].at_us));
      Require(live > 0 || gateway_.IsInALoss(value), "a value is stored, or in a loss record",
              which);
      Require(live <= 1, "a value is stored once", which);
      if (plc_.habits.nodes_with_history.contains(node))
        Require(historical == (live == 0 ? 1 : 0), "history fills exactly the gaps",
                fmt::format("{}, {} times live and {} from history", which, live, historical));
    }
  }

  PlcGateway gateway_;
  World& world_ = gateway_.world;
  Plc& plc_ = gateway_.plc;
  const bool harsh_ = world_.OneIn(2);
};

}  // namespace

Summary SimulatePlc(std::uint64_t seed, bool narrate) { return PlcSimulation(seed, narrate).Run(); }

}  // namespace forebay::simulation
