// Relays on simulated boxes that share one hub through leases.
#pragma once

#include <deque>
#include <list>

#include "relay/delivery/drainer.h"
#include "relay/space/committer.h"
#include "relay/space/core.h"
#include "tests/simulation/auditor.h"
#include "tests/support/memory_engine.h"

namespace forebay::simulation {

constexpr Duration kLease = 12s;
constexpr int kPartitions = 7;
inline const storage::Origin kHub{kHubKind, kHubKind, {"namespace", "hub", "group"}};
inline const relay::HubOptions kOptions{.on_gap = relay::OnGap::kContinue,
                                        .max_batch_size = 3,
                                        .poll_timeout = 300ms,
                                        .prefetch_count = 20,
                                        .partition_refresh = 10s};

// All that a power cut destroys.
struct Process {
  Process(World& world, testing::MemoryDisk& disk, std::deque<Table>& tables, Store& store,
          const std::string& name, Health::Output output)
      : core(relay::Core::Open(std::make_unique<testing::MemoryEngine>(disk), world.clock,
                               {{1 << 30, {kHub.source}}, {name}, std::move(output)})
                 .value()),
        context(core->context(world.Below(1000))),
        ownership(std::make_shared<relay::Ownership>(
            context, relay::SharedHub{.origin = kHub, .streams = std::ssize(tables)}, name, kLease,
            [] {})),
        checkpointer(context, &store, 1s, [] {}, {ownership}),
        intake(context, kHub, kOptions, checkpointer, ownership.get()) {
    config::Source source;
    source.name = kHub.source;
    source.replayable = true;
    source.streams = std::ssize(tables);
    source.target.batching = {.ack_timeout = 10s, .max_retry_pause = 3s};
    source.rows.kind = kHub.kind;
    for (std::int64_t stream = 0; stream < source.streams; ++stream)
      drainers.emplace_back(context, source, reader, encoders.emplace_back(world), tables[stream],
                            uplink, stream);
  }

  std::unique_ptr<relay::Core> core;
  relay::Context context;
  relay::Committer committer{context};
  std::shared_ptr<relay::Ownership> ownership;
  relay::Checkpointer checkpointer;
  relay::HubIntake intake;
  relay::Uplink uplink{context, ""};
  relay::ReadingMemory reading_memory;
  relay::SharedReader reader{context.log, context.clock, reading_memory, /*routes=*/0,
                             [] { return std::make_unique<SplitEvent>(RouteRule()); }};
  std::list<Encoder> encoders;
  std::list<relay::Drainer> drainers;
  std::optional<HubConnection> connection;
  Instant stop_by = kNever;
};

struct Box {
  Box(World& world, Hub& hub, const Store& store, std::int64_t streams)
      : auditor(world, hub, store) {
    for (std::int64_t i = 0; i < streams; ++i) tables.emplace_back(world);
    disk.on_synced = [this](auto batch) { auditor.OnSynced(batch); };
  }

  // Begins a clean stop.
  void Stop(Instant now) {
    process->ownership->Leave();
    process->stop_by = now + 10s;
  }

  std::deque<Table> tables;  // the one table, as each of this box's streams reaches it
  Auditor auditor;
  testing::MemoryDisk disk;
  Instant idle_until;  // off, or frozen
  Instant store_cut_until;
  Instant hub_cut_until;
  std::optional<Process> process;
};

class Fleet {
 public:
  explicit Fleet(std::uint64_t seed = 0, bool narrate = false);

  // It boots at the next Step after its `idle_until`.
  Box& AddBox(std::int64_t streams = 1) { return boxes.emplace_back(world, hub, store, streams); }
  void Produce();  // one event, in any partition
  void Step();
  // How many unexpired leases each relay has.
  std::multiset<int> Split() const;
  void Say(const std::string& text);

  World world;
  Hub hub;
  Store store{world};
  std::list<Box> boxes;
  std::string messages;

 private:
  void Boot(Box& box);
  void StopIfDue(Box& box);

  const bool narrate_;
  int runs_ = 0;
};

}  // namespace forebay::simulation
