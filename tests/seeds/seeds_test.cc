#include "tests/simulation/simulation.h"

#include <cstdlib>

#include "base/text.h"
#include "tests/support/basics.h"

namespace forebay::simulation {
namespace {

// A sanitizer makes a seed up to twenty times as slow.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr std::uint64_t kPercentOfSeeds = 10;
#else
constexpr std::uint64_t kPercentOfSeeds = 100;
#endif

std::uint64_t Setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing changes it
  return text == nullptr ? otherwise : ParseNumber<std::uint64_t>(text).value();
}

// SEEDS=100000 runs more; FIRST_SEED=N SEEDS=1 replays one, with the relay's log.
void RunSeeds(Summary (*simulate)(std::uint64_t, bool), std::uint64_t usual_seeds) {
  const std::uint64_t first = Setting("FIRST_SEED", 0);
  const std::uint64_t seeds = Setting("SEEDS", usual_seeds * kPercentOfSeeds / 100);
  Summary total;
  int failures = 0;
  for (std::uint64_t seed = first; seed < first + seeds && failures < 10; ++seed) {
    try {
      const Summary run = simulate(seed, /*narrate=*/seeds == 1);
      total.delivered += run.delivered;
      total.dead_letters += run.dead_letters;
      total.losses += run.losses;
    } catch (const std::exception& error) {
      ++failures;
      ADD_FAILURE() << "seed " << seed << ": " << error.what();
    }
  }
  fmt::print("{} seeds: {} events delivered, {} dead letters, {} loss records\n", seeds,
             total.delivered, total.dead_letters, total.losses);
  EXPECT_GT(total.delivered, 50 * seeds);
}

TEST(Simulation, KeepsEveryPromiseUnderSeededFaults) { RunSeeds(&Simulate, 1000); }

// Evicting the queue's events leaves the HTTP source a few bytes short, after its own turn.
TEST(Simulation, UnderDropOldestOneSourcesEvictionRefusesNoOther) {
  EXPECT_NO_THROW(Simulate(17842));
}

// The log is full, so each part of a refused request first waits for the room for a dead letter.
TEST(Simulation, TheSearchForARefusedRowOutlastsAWaitForRoom) { EXPECT_NO_THROW(Simulate(150883)); }

TEST(Simulation, AFleetLosesNothingAndEndsEvenlySplit) { RunSeeds(&SimulateFleet, 200); }

TEST(Simulation, ABrokersMessagesAreAcknowledgedOnlyOnceSyncedAndNoneIsLost) {
  RunSeeds(&SimulateBroker, 300);
}

TEST(Simulation, ADevicesMessageIsAcknowledgedOnlyOnceSyncedAndAtQos2IsStoredOnce) {
  RunSeeds(&SimulateDevices, 150);
}

TEST(Simulation, AnOpcUaValueIsStoredOnceOrIsInALossRecord) { RunSeeds(&SimulatePlc, 500); }

TEST(Simulation, NoKillOrOutageChangesWhatIsReduced) { RunSeeds(&SimulateReducing, 500); }

TEST(Simulation, ASeedReplaysExactly) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(Simulate(seed).trace, Simulate(seed).trace);
    EXPECT_NE(Simulate(seed).trace, Simulate(seed + 1).trace);
    EXPECT_EQ(SimulateBroker(seed).trace, SimulateBroker(seed).trace);
    EXPECT_EQ(SimulateDevices(seed).trace, SimulateDevices(seed).trace);
    EXPECT_EQ(SimulatePlc(seed).trace, SimulatePlc(seed).trace);
    EXPECT_EQ(SimulateReducing(seed).trace, SimulateReducing(seed).trace);
  }
}

}  // namespace
}  // namespace forebay::simulation
