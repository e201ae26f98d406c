#include "tests/simulation/fleet.h"

namespace forebay::simulation {

Fleet::Fleet(std::uint64_t seed, bool narrate) : world(seed), narrate_(narrate) {
  hub.partitions = kPartitions;
  store.on_advance = [this] { boxes.front().auditor.CheckCheckpoints(); };
}

void Fleet::Say(const std::string& text) {
  world.Trace(text);
  messages += text + '\n';
  if (narrate_) fmt::print("{:8} {}\n", Millis(world.Now().time_since_epoch() - 1h), text);
}

void Fleet::Produce() {
  Hub::Partition& partition = hub.partition(std::to_string(world.Below(kPartitions)));
  partition.events[++partition.last] = world.NewBody();
}

std::multiset<int> Fleet::Split() const {
  std::map<std::string, int> holdings;
  for (const auto& [partition, held] : store.leases) {
    if (!held.first.owner.empty() && held.second > world.Now()) ++holdings[held.first.owner];
  }
  std::multiset<int> counts;
  for (const auto& [relay, count] : holdings) counts.insert(count);
  return counts;
}

void Fleet::Boot(Box& box) {
  box.disk.CutPower(world.Below(4));
  const std::string name = "run" + std::to_string(++runs_);
  box.process.emplace(world, box.disk, box.tables, store, name,
                      [this, name](Level, auto part, auto state, auto message) {
                        Say(fmt::format("{} {}: {}: {}", name, part, state, message));
                      });
}

// The steps of a clean stop, as the program takes them.
void Fleet::StopIfDue(Box& box) {
  Process& process = *box.process;
  if (process.stop_by == kNever) return;
  if (process.ownership->handing_over() && world.Now() < process.stop_by) return;
  for (relay::Drainer& drainer : process.drainers) drainer.Stop();
  if (!std::ranges::all_of(process.drainers, &relay::Drainer::stopped)) return;
  process.intake.Close();
  process.context.log.Commit(storage::Sync::kWithWitness).IgnoreError();
  process.checkpointer.Finish().IgnoreError();
  process.context.log.Commit(storage::Sync::kWithWitness).IgnoreError();
  Say("a clean stop");
  box.process.reset();
  box.idle_until = world.Now() + 1s * world.Below(30);
}

void Fleet::Step() {
  world.clock.now += 4ms * world.Below(100);
  world.DeliverWhatIsDue();
  const auto turn = [this](auto& part) {
    if (!world.OneIn(4)) part.Step();
  };
  for (Box& box : boxes) {
    if (world.Now() < box.idle_until) continue;
    if (!box.process) Boot(box);
    Process& process = *box.process;
    store.cut_off = world.Now() < box.store_cut_until;
    const bool hub_cut = world.Now() < box.hub_cut_until;
    if (hub_cut && process.connection) {
      process.intake.OnDisconnected(Fail(Code::kUnavailable, "lost the connection"));
      process.connection.reset();
    }
    if (!hub_cut && !process.connection)
      process.intake.OnConnected(process.connection.emplace(world, hub, process.intake));
    if (process.connection) process.connection->Step();
    turn(process.intake);
    turn(process.committer);
    turn(process.checkpointer);
    if (process.ownership->has_read_store() || process.checkpointer.unreachable())
      std::ranges::for_each(process.drainers, turn);
    turn(process.context.space);
    StopIfDue(box);
  }
}

}  // namespace forebay::simulation
