// One seeded run of three relays that share a hub, while they come, go, die and freeze.
#include "tests/simulation/fleet.h"
#include "tests/simulation/simulation.h"

namespace forebay::simulation {
namespace {

class FleetRun : public Fleet {
 public:
  FleetRun(std::uint64_t seed, bool narrate) : Fleet(seed, narrate) {
    const std::int64_t streams = 1 + world.Below(3);
    for (int i = 0; i < 3; ++i) {
      Box& box = AddBox(streams);
      box.idle_until = world.Now() + 1s * world.Below(30);
      if (expiring_) box.auditor.allowed_causes.insert(storage::SkipCause::kExpired);
    }
  }

  Summary Run() {
    world.faulty = !planned_;
    for (int tick = 0; tick < 900; ++tick) {
      if (world.OneIn(2)) Produce();
      for (Box& box : boxes) Disturb(box);
      if (world.Fault(400)) store.down_until = world.Now() + 1s * world.Below(40);
      if (expiring_ && !store.hub.empty() && world.Fault(40)) Expire();
      Step();
    }
    world.faulty = false;
    Say("faults stop");
    for (int round = 0; !Unsettled().empty(); ++round) {
      Require(round < 60, "never stuck", Unsettled());
      for (int tick = 0; tick < 30; ++tick) Step();
    }
    int losses = 0;
    for (const Box& box : boxes) losses += box.auditor.losses();
    for (const auto& [body, copies] : world.delivered) {
      Require(copies == 1 || !planned_, "no duplicate in a planned hand-over", body);
    }
    return {world.trace, world.delivered.size(), 0, losses};
  }

 private:
  void Expire() {
    Hub::Partition& partition = hub.partition(std::to_string(world.Below(kPartitions)));
    partition.begin = std::max(partition.begin, partition.last - world.Below(3));
  }

  void Disturb(Box& box) {
    const Instant a_while = world.Now() + 1s * world.Below(50);
    if (!box.process || box.process->stop_by != kNever) return;
    if (world.OneIn(300)) {
      box.Stop(world.Now());
    } else if (world.Fault(300)) {
      Say("a power cut");
      box.process.reset();
      box.idle_until = a_while;
    } else if (world.Fault(400)) {
      box.idle_until = a_while;
    }
    for (Table& table : box.tables) {
      if (world.Fault(200)) table.down_until = a_while;
    }
    if (world.Fault(400)) box.store_cut_until = a_while;
    if (world.Fault(600)) box.hub_cut_until = a_while;
  }

  // What is not yet as it must be in the end.
  std::string Unsettled() {
    for (const std::string& body : world.synced) {
      if (!world.delivered.contains(body)) return "a log had " + body;
    }
    for (const std::string& id : hub.ids()) {
      // The auditor has checked that a checkpoint passes nothing unaccounted for.
      if (!store.hub.contains(id) || store.hub[id].sequence != hub.partition(id).last)
        return "the checkpoint of partition " + id;
    }
    return Split() == std::multiset{2, 2, 3} ? "" : "the split";
  }

  const bool planned_ = world.OneIn(4);
  const bool expiring_ = !planned_ && world.OneIn(2);
};

}  // namespace

Summary SimulateFleet(std::uint64_t seed, bool narrate) { return FleetRun(seed, narrate).Run(); }

}  // namespace forebay::simulation
