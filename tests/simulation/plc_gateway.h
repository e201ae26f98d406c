// An OPC UA source on a simulated disk, in front of a simulated server. It throws
// std::runtime_error as soon as a value is acknowledged before its sync, or stored under the wrong
// tag or time.
#pragma once

#include "relay/context.h"
#include "sources/opcua/options.h"
#include "tests/simulation/plc.h"
#include "tests/support/memory_engine.h"

namespace forebay::simulation {

class PlcGateway {
 public:
  explicit PlcGateway(std::uint64_t seed = 0, bool narrate = false);
  ~PlcGateway();

  // Cuts the power if the relay is running, and starts it.
  void Boot();
  // Stops the source cleanly, and starts it with the present `nodes` and `sampling`.
  void Reload();
  void Step(Duration longest = 300ms);
  void RunFor(Duration time);
  // False if `done` does not hold within ten minutes.
  [[nodiscard]] bool RunUntil(const std::function<bool()>& done);
  void FillVolume(bool full);

  bool IsFine();
  bool HasPresentValues() const;
  bool IsInALoss(std::int32_t value) const;

  World world;
  Plc plc{world};
  testing::MemoryDisk disk;
  std::set<std::uint32_t> nodes = {0, 1, 2, 3, 4};  // each is the tag of that number
  Duration sampling = 100ms;
  Instant disk_fails_until;

  // What has been synced.
  std::map<std::int32_t, int> live;  // how often each value
  std::map<std::int32_t, int> historical;
  std::vector<std::string> bad_rows;  // as "TAG STATUS"
  std::set<std::string> losses;
  std::string messages;

 private:
  struct Relay;
  void OnSynced(std::span<const storage::Mutation> batch);
  void OnEvent(std::string_view event);

  const bool narrate_;
  std::unique_ptr<Relay> relay_;
};

}  // namespace forebay::simulation
