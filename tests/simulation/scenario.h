// The fixture of tests that put one simulated gateway through a fixed story. The gateway checks the
// relay's promises at every step, so a test states only what is particular to its story.
#pragma once

#include "tests/simulation/commands.h"

#define RUN_UNTIL(...) ASSERT_TRUE(RunUntil([&] { return __VA_ARGS__; })) << messages

namespace forebay::simulation {

using storage::SkipCause;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using enum Input;

class Scenario : public ::testing::Test, public Gateway {
 protected:
  // Boots the relay, and sees one event go from every input to the table. Each lane is then at 0.
  void StartHealthy() {
    Boot();
    for (const Input input : kInputs) Send(input, 1);
    RUN_UNTIL(Delivered() == 4 && Pending() == 0);
    RunFor(3s);
  }

  // `kind` is "good", "bad" or "poison".
  void Send(Input input, int count, const std::string& kind = "good") {
    for (int i = 0; i < count; ++i) Produce(input, world.NewBody(kind));
  }
  // With a pause after each, so that the log has a block for each.
  void Trickle(Input input, int count, const std::string& kind = "good") {
    for (int i = 0; i < count; ++i) {
      Send(input, 1, kind);
      Step();
    }
  }

  // Changes a byte in each block of `source` for which `chosen` holds, given its last sequence
  // number.
  void DamageBlocks(const std::string& source,
                    const std::function<bool(storage::Sequence)>& chosen) {
    for (auto& [key, value] : disk.current[storage::BlockSpace(source)]) {
      if (storage::TagOf(key) == storage::Tag::kBlock && chosen(storage::SequenceOf(key)))
        ++value.front();
    }
    disk.synced = disk.current;
  }

  // Distinct events, and rows.
  std::int64_t Delivered() const { return std::ssize(world.delivered); }
  std::int64_t Rows() const {
    std::int64_t rows = 0;
    for (const auto& [body, copies] : world.delivered) rows += copies;
    return rows;
  }
  storage::Lane LaneOf(Input input) {
    return context().ledger.lanes.Current(OriginOf(input)).back();
  }
  // Each as "FIRST to LAST".
  static std::vector<std::string> Ranges(const std::vector<storage::Skip>& skips) {
    std::vector<std::string> ranges;
    for (const storage::Skip& skip : skips) {
      if (!skip.dead_letter()) ranges.push_back(fmt::format("{} to {}", skip.first, skip.last));
    }
    return ranges;
  }
};

}  // namespace forebay::simulation
