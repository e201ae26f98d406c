// Holds what reaches the table against a model that sees all the samples at once, and knows of no
// kill or outage.
#include "tests/simulation/reducing_gateway.h"
#include "tests/simulation/simulation.h"

namespace forebay::simulation {
namespace {

struct Troubles {
  bool bad_records = false;
  bool refused_rows = false;
  bool drops = false;
};

std::string NameOf(relay::RecordId id) { return fmt::format("{}.{}", id.sequence, id.record); }

void CheckChanges(ReducingGateway& gateway, Troubles troubles) {
  struct Known {
    std::int64_t value = 0;
    std::int64_t sent_us = 0;
    std::int64_t latest_us = 0;
    std::optional<std::int64_t> late_since_us;
  };
  const config::OnChange& rules = *gateway.source.rows.reducing->on_change;
  const std::int64_t at_least_every_us = Micros(rules.at_least_every);
  const std::set<relay::RecordId> dead = gateway.DeadRecords();
  std::set<relay::RecordId> sent;
  for (const ReducedRow& row : gateway.rows) sent.insert(row.first);
  // The search for a refused row sends others out of turn, and after a drop all series start anew.
  const bool exact = !troubles.refused_rows && !troubles.drops;
  std::map<std::string, Known> known;
  for (const auto& [id, sample] : gateway.stored) {
    if (!sent.contains(id) && (dead.contains(id) || gateway.IsLost(id.sequence))) continue;
    const auto found = known.find(sample.series);
    const bool is_first = found == known.end();
    Known& last = known[sample.series];
    const bool is_late = !is_first && sample.time_us < last.latest_us;
    const bool has_moved =
        static_cast<double>(std::abs(sample.value - last.value)) > rules.deadband.amount;
    const bool must_go = is_first || has_moved ||
                         (exact && (is_late || last.late_since_us ||
                                    sample.time_us - last.sent_us >= at_least_every_us));
    Require(!must_go || sent.contains(id), "a first, changed, late or overdue sample is sent",
            NameOf(id));
    Require(!exact || must_go || !sent.contains(id), "any other is left out", NameOf(id));
    if (is_late) {
      const std::int64_t now_us = gateway.received_us.at(id);
      last.late_since_us = last.late_since_us.value_or(now_us);
      if (now_us - *last.late_since_us >= at_least_every_us) known.erase(sample.series);
      continue;
    }
    if (sent.contains(id)) last = {sample.value, sample.time_us};
    last.latest_us = sample.time_us;
  }
}

void CheckWindows(ReducingGateway& gateway, Troubles troubles) {
  using Window = std::pair<std::string, std::int64_t>;
  using Totals = std::pair<std::int64_t, std::int64_t>;  // the count and the sum
  const std::int64_t every_us = Micros(gateway.source.rows.reducing->window->every);
  const std::set<relay::RecordId> dead = gateway.DeadRecords();
  std::map<Window, Totals> expected;
  for (const auto& [id, sample] : gateway.stored) {
    const bool unfit = sample.bad || sample.value == Measurement::kRefused;
    Require(unfit == dead.contains(id) || gateway.IsLost(id.sequence),
            "just the records that no row can have are dead letters", NameOf(id));
    if (unfit) continue;
    Totals& totals = expected[{sample.series, sample.time_us / every_us * every_us}];
    totals = {totals.first + 1, totals.second + sample.value};
  }
  if (troubles.drops) return;

  // As the view does it.
  std::vector<ReducedRow> rows = gateway.rows;
  std::ranges::sort(rows, {},
                    [](const ReducedRow& row) { return std::pair(row.first, -row.samples); });
  std::map<Window, Totals> merged;
  std::map<Window, relay::RecordId> covered;
  for (const ReducedRow& row : rows) {
    const Window window{row.series, row.start_us};
    const bool overlaps = row.first <= covered[window];
    // Which samples went alone for want of room depends on how far the relay had read.
    Require(!overlaps || gateway.source.rows.reducing->max_series < 10,
            "a row is only ever repeated whole", NameOf(row.first));
    if (row.last <= covered[window]) continue;
    covered[window] = row.last;
    merged[window] = {merged[window].first + row.samples, merged[window].second + row.sum};
  }
  Require(merged == expected, "the view counts each sample once");
}

void Configure(ReducingGateway& gateway, Troubles troubles) {
  World& world = gateway.world;
  config::Reducing& reducing = *gateway.source.rows.reducing;
  if (world.OneIn(2)) {
    reducing.window = {.every = 1s * (2 + world.Below(20)), .grace = 1s * world.Below(3)};
    if (world.OneIn(5)) reducing.max_series = 2;
  } else {
    const bool exact = !troubles.refused_rows && !troubles.drops;
    reducing.on_change = {.deadband = {exact ? static_cast<double>(world.Below(3)) : 0},
                          .at_least_every = 1s * (10 + world.Below(60))};
  }
  config::Batching& batching = gateway.source.target.batching;
  batching.max_batch_rows = world.OneIn(2) ? 1 + world.Below(5) : 1000;
  batching.max_batch_delay = world.OneIn(2) ? 0s : 1s * world.Below(15);
  gateway.table.acks_part_one_in = world.OneIn(2) ? 4 : 0;
}

}  // namespace

Summary SimulateReducing(std::uint64_t seed, bool narrate) {
  ReducingGateway gateway(seed, narrate);
  World& world = gateway.world;
  const Troubles troubles{world.OneIn(3), world.OneIn(5), world.OneIn(6)};
  Configure(gateway, troubles);
  gateway.Boot();
  world.faulty = true;
  std::vector<std::int64_t> levels(1 + world.Below(5));
  const std::int64_t most_records = 1 + world.Below(8);
  // The search for refused rows and a drop leave it open which samples were late.
  const bool has_late_samples =
      gateway.source.rows.has_window() || (!troubles.refused_rows && !troubles.drops);
  std::int64_t serial = 0;
  for (int step = 0; step < 600; ++step, gateway.Step()) {
    std::vector<Measurement> event(world.OneIn(2) ? 0 : 1 + world.Below(most_records));
    for (Measurement& sample : event) {
      const std::int64_t series = world.Below(std::ssize(levels));
      if (world.OneIn(4)) levels[series] += world.Below(5) - 2;
      const std::int64_t late_us =
          has_late_samples && world.OneIn(15) ? world.Below(30'000) * 1000 : 0;
      sample = {fmt::format("s{}", series), gateway.WallMicros() + ++serial - late_us,
                troubles.refused_rows && world.OneIn(150) ? Measurement::kRefused : levels[series],
                troubles.bad_records && world.OneIn(30)};
    }
    if (!event.empty()) gateway.Post(event);
    if (world.OneIn(60)) gateway.Boot();
    if (world.OneIn(200)) gateway.table.down_until = world.Now() + 1s * world.Below(40);
    if (world.OneIn(300)) gateway.disk_fails_until = world.Now() + 1s * world.Below(5);
    if (troubles.drops && world.OneIn(100))
      gateway.DropThrough(gateway.lane().acked() + world.Below(10));
  }
  world.faulty = false;
  gateway.RunFor(10s);
  // A refused row is given up only once the table has accepted a later one.
  for (int i = 0; i < 3; ++i) gateway.Post({{fmt::format("end{}", i), gateway.WallMicros()}});
  gateway.Drain();

  gateway.source.rows.has_window() ? CheckWindows(gateway, troubles)
                                   : CheckChanges(gateway, troubles);
  std::set<storage::Sequence> with_a_row;
  for (const ReducedRow& row : gateway.rows) with_a_row.insert(row.first.sequence);
  const std::int64_t counted = gateway.lane().cursor("").outcomes.delivered;
  Require(counted <= std::ssize(with_a_row) &&
              (counted == std::ssize(with_a_row) || troubles.drops || troubles.refused_rows ||
               gateway.source.rows.reducing->max_series < 10),
          "the cursor counts the events that have a row");
  return {world.trace, gateway.stored.size(), gateway.DeadRecords().size()};
}

}  // namespace forebay::simulation
