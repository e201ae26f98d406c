// One relay whose source has `on_change` or `window`, between a sender and a simulated table. Every
// Step checks that the cursor has passed no sample which a window's row should have and has not.
#pragma once

#include "config/config.h"
#include "relay/context.h"
#include "relay/reduce/sample.h"
#include "tests/simulation/sinks.h"
#include "tests/support/memory_engine.h"

namespace forebay::simulation {

// One record of an event.
struct Measurement {
  // The table refuses a row that has this value, or a window whose maximum it is.
  static constexpr std::int64_t kRefused = 1000;

  std::string series;
  std::int64_t time_us = 0;
  std::int64_t value = 0;
  bool bad = false;  // it cannot be a row
};

// A row of the table. For on_change, it is a window of its one sample.
struct ReducedRow {
  relay::RecordId first;
  relay::RecordId last;
  std::string series;
  std::int64_t start_us = 0;
  std::int64_t samples = 0;
  std::int64_t sum = 0;
  std::int64_t last_value = 0;
  bool left_over = false;
  bool operator==(const ReducedRow&) const = default;
};

class ReducingGateway {
 public:
  // The relay does not run until Boot.
  explicit ReducingGateway(std::uint64_t seed = 0, bool narrate = false);
  ~ReducingGateway();

  // Cuts the power if the relay is running, and starts it with the present `source`.
  void Boot();
  void Step();
  void RunFor(Duration time);
  // Throws unless the log drains within an hour of simulated time.
  void Drain();
  void Post(const std::vector<Measurement>& event);
  // As `wal drop` does.
  void DropThrough(storage::Sequence through);

  relay::Context context();
  storage::Lane lane();
  std::int64_t WallMicros() const { return world.clock.WallMicros(); }
  bool IsLost(storage::Sequence event);
  std::set<relay::RecordId> DeadRecords();

  World world;
  config::Source source;
  testing::MemoryDisk disk;
  Table table{world};
  Instant disk_fails_until;
  std::string messages;

  std::map<relay::RecordId, Measurement> stored;  // as delivery has read them
  std::map<relay::RecordId, std::int64_t> received_us;
  std::vector<ReducedRow> rows;  // each once, however often it has been sent

 private:
  struct Relay;
  void TakeNewRows();
  void CheckWhatWasPassed();

  const bool narrate_;
  std::set<relay::RecordId> covered_;
  storage::Sequence checked_ = storage::kBeforeFirst;
  std::unique_ptr<Relay> relay_;
};

}  // namespace forebay::simulation
