// Runs the intake, drain and checkpoint logic that ships against simulated services and faults.
#pragma once

#include <cstddef>
#include <cstdint>

namespace forebay::simulation {

struct Summary {
  std::size_t trace = 0;  // differs between any two runs that differ
  std::size_t delivered = 0;
  std::size_t dead_letters = 0;
  int losses = 0;
};

// Throws std::runtime_error at the first broken promise. With `narrate`, prints the relay's log.
Summary Simulate(std::uint64_t seed, bool narrate = false);
// The same for three relays that share a hub.
Summary SimulateFleet(std::uint64_t seed, bool narrate = false);
// The same for an MQTT source, whose messages only the broker keeps until they are synced.
Summary SimulateBroker(std::uint64_t seed, bool narrate = false);
// The same for a relay that is the broker of a site's devices.
Summary SimulateDevices(std::uint64_t seed, bool narrate = false);
// The same for an OPC UA source, whose values only the server's queues keep until they are synced.
Summary SimulatePlc(std::uint64_t seed, bool narrate = false);
// The same for a source that has `on_change` or `window`. It counts samples as delivered.
Summary SimulateReducing(std::uint64_t seed, bool narrate = false);

}  // namespace forebay::simulation
