#include "tests/simulation/reducing_gateway.h"

#include <sstream>

#include "relay/delivery/drainer.h"
#include "relay/intake/push_intake.h"
#include "relay/reduce/window_row.h"
#include "relay/space/committer.h"
#include "relay/space/core.h"
#include "storage/log/remainder.h"

namespace forebay::simulation {
namespace {

const storage::Origin kPumps = {"pumps", kHttpKind, {"", "pumps"}, "0"};

Measurement ParseMeasurement(const std::string& record) {
  Measurement read;
  std::istringstream(record) >> read.series >> read.time_us >> read.value >> read.bad;
  return read;
}

// A row is a line that has the fields of a ReducedRow.
class ReducingEncoder final : public relay::RowEncoder {
 public:
  explicit ReducingEncoder(ReducingGateway& gateway) : gateway_(gateway) {}

  Result<std::optional<std::string>> Prepare() override { return std::string(); }
  bool Outdated() override { return false; }
  std::unique_ptr<relay::BatchWriter> NewBatch(std::int64_t /*expected_bytes*/) override {
    return std::make_unique<Batch>(*this);
  }
  relay::Tables table() const override { return relay::kOwnTable; }
  std::string Label(const storage::Origin& /*origin*/, const storage::Event& /*event*/) override {
    return "";
  }

  std::span<const relay::Fate> Open(const storage::Origin& /*origin*/,
                                    relay::SplitEvent& opened) override {
    const auto& split = static_cast<const SplitEvent&>(opened);
    sequence_ = split.event().sequence;
    fates_.assign(split.records().size(), relay::Fate::kRow);
    for (relay::RecordId id{sequence_}; id.record < std::ssize(fates_); ++id.record) {
      if (gateway_.received_us.emplace(id, split.event().received_at_us).second)
        gateway_.stored[id] = ParseMeasurement(split.records()[id.record]);
    }
    return fates_;
  }

  Status Read(std::int64_t record, relay::Sample& sample) override {
    const Measurement& read = gateway_.stored.at({sequence_, record});
    if (read.bad) return Invalid("it cannot be a row");
    sample = {.series = read.series,
              .values = {read.value},
              .time_us = read.time_us,
              .arrived_us = gateway_.received_us.at({sequence_, record})};
    return Ok();
  }
  void SetWindow(const relay::WindowRow& window, std::int32_t /*numbering*/) override {
    window_ = window;
  }

 private:
  class Batch final : public relay::BatchWriter {
   public:
    explicit Batch(ReducingEncoder& encoder) : encoder_(encoder) {}

    Status Add(std::int64_t record) override {
      ASSIGN_OR_RETURN(std::string line, encoder_.Line(record));
      lines_.push_back(std::move(line));
      return Ok();
    }
    void RemoveLast() override { lines_.pop_back(); }
    std::int64_t rows() const override { return std::ssize(lines_); }
    std::int64_t bytes() const override { return 100 * rows(); }
    Buffer Finish() override {
      Buffer all;
      all.Append(Join(lines_, "\n"));
      return all;
    }

   private:
    ReducingEncoder& encoder_;
    std::vector<std::string> lines_;
  };

  Result<std::string> Line(std::int64_t record) {
    if (!gateway_.source.rows.has_window()) {
      relay::Sample sample;
      RETURN_IF_ERROR(Read(record, sample));
      window_ = relay::WindowRow::Around(sample, 1);
      window_.Add(sample, {sequence_, record});
    }
    const relay::WindowRow::Totals& totals = window_.totals.at(0);
    return fmt::format("{} {} {} {} {} {} {} {} {} {} {:d}",
                       totals.max == relay::Cell(Measurement::kRefused) ? "poison" : "good",
                       sequence_, record, window_.last.sequence, window_.last.record,
                       window_.series, window_.start_us, window_.samples,
                       static_cast<std::int64_t>(totals.sum), std::get<std::int64_t>(totals.last),
                       window_.was_left_over);
  }

  ReducingGateway& gateway_;
  storage::Sequence sequence_ = 0;
  std::vector<relay::Fate> fates_;
  relay::WindowRow window_;
};

}  // namespace

// All that a power cut destroys.
struct ReducingGateway::Relay {
  explicit Relay(ReducingGateway& gateway)
      : core(relay::Core::Open(
                 std::make_unique<testing::MemoryEngine>(gateway.disk), gateway.world.clock,
                 {.space = {1 << 30, {kPumps.source}},
                  .log = {.id_if_new = "id"},
                  .output =
                      [&gateway](Level /*level*/, auto part, auto state, auto message) {
                        const std::string line = fmt::format("{}: {}: {}\n", part, state, message);
                        gateway.messages += line;
                        if (gateway.narrate_) fmt::print("{} {}", gateway.WallMicros(), line);
                      }})
                 .value()),
        context(core->context(gateway.world.Below(1000))),
        committer(context, {}),
        intake(context, kPumps),
        uplink(context, ""),
        reader(context.log, context.clock, memory, 0,
               [] { return std::make_unique<SplitEvent>(RouteRule()); }),
        encoder(gateway),
        drainer(context, gateway.source, reader, encoder, gateway.table, uplink) {
    uplink.Configure(gateway.source.target, {gateway.source});
  }

  std::unique_ptr<relay::Core> core;
  relay::Context context;
  relay::Committer committer;
  relay::PushIntake intake;
  relay::Uplink uplink;
  relay::ReadingMemory memory;
  relay::SharedReader reader;
  ReducingEncoder encoder;
  relay::Drainer drainer;
};

ReducingGateway::ReducingGateway(std::uint64_t seed, bool narrate)
    : world(seed),
      source{.name = kPumps.source,
             .target = {.batching = {.ack_timeout = 10s, .max_retry_pause = 3s}},
             .rows = {.kind = kPumps.kind, .reducing = {{.values = {"level"}, .time = "at"}}}},
      narrate_(narrate) {
  disk.fault = [this] {
    return world.Now() < disk_fails_until ? Fail(Code::kUnavailable, "I/O error") : Ok();
  };
}

ReducingGateway::~ReducingGateway() = default;

relay::Context ReducingGateway::context() { return relay_->context; }

storage::Lane ReducingGateway::lane() {
  const std::vector<storage::Lane> lanes = context().log.Lanes();
  return lanes.empty() ? storage::Lane() : lanes.front();
}

void ReducingGateway::Boot() {
  relay_.reset();
  if (source.rows.has_window())
    source.rows.reducing->window->samples = std::make_shared<config::RowShape>();
  disk.CutPower(world.Below(4));
  if (narrate_) fmt::print("{} boot\n", WallMicros());
  relay_ = std::make_unique<Relay>(*this);
}

void ReducingGateway::Post(const std::vector<Measurement>& event) {
  std::vector<std::string> records;
  records.reserve(event.size());
  for (const auto& [series, time_us, value, bad] : event)
    records.push_back(fmt::format("{} {} {} {:d}", series, time_us, value, bad));
  relay_->intake.Offer(
      1, [&](std::size_t /*index*/) { return Join(records, "+"); },
      [](const Status& /*stored*/) {});
}

void ReducingGateway::DropThrough(storage::Sequence through) {
  context()
      .ledger.cursors.Drop(lane().id, through, storage::SkipCause::kDroppedByOperator, WallMicros())
      .IgnoreError();
  if (narrate_) fmt::print("{} drop through {}\n", WallMicros(), through);
}

bool ReducingGateway::IsLost(storage::Sequence event) {
  return !context().ledger.losses.Within(lane().id, {event, event}).value().empty();
}

std::set<relay::RecordId> ReducingGateway::DeadRecords() {
  std::set<relay::RecordId> dead;
  const auto note = [&](const relay::DeadLetter& letter) {
    const auto remainder = storage::DecodeRemainder(letter.event->remainder);
    const std::vector<bool> missing = remainder ? remainder->missing : std::vector{true};
    for (std::int64_t record = 0; record < std::ssize(missing); ++record) {
      if (missing[record]) dead.insert({letter.event->sequence, record});
    }
  };
  Require(!context().ledger.dead_letters.List({}, {.letters = 1'000'000}, note).value(),
          "the dead letters can be listed");
  return dead;
}

void ReducingGateway::TakeNewRows() {
  while (rows.size() < table.first_copies.size()) {
    const std::string& line = table.first_copies[rows.size()];
    if (narrate_) fmt::print("{} row {}\n", WallMicros(), line);
    ReducedRow& row = rows.emplace_back();
    std::istringstream(line.substr(line.find(' '))) >> row.first.sequence >> row.first.record >>
        row.last.sequence >> row.last.record >> row.series >> row.start_us >> row.samples >>
        row.sum >> row.last_value >> row.left_over;
    if (!source.rows.has_window()) continue;
    const std::int64_t every_us = Micros(source.rows.reducing->window->every);
    std::int64_t samples = 0;
    std::int64_t sum = 0;
    for (auto at = stored.find(row.first); at != stored.upper_bound(row.last); ++at) {
      const Measurement& sample = at->second;
      if (sample.bad || sample.series != row.series ||
          sample.time_us / every_us * every_us != row.start_us)
        continue;
      covered_.insert(at->first);
      ++samples;
      sum += sample.value;
    }
    Require(samples == row.samples && sum == row.sum,
            "a row has every sample of its window from its first to its last", line);
  }
}

void ReducingGateway::CheckWhatWasPassed() {
  const storage::Sequence acked = lane().acked();
  if (!source.rows.has_window()) return;
  for (auto at = stored.lower_bound({checked_ + 1});
       at != stored.end() && at->first.sequence <= acked; ++at) {
    const auto& [id, sample] = *at;
    Require(covered_.contains(id) || sample.bad || sample.value == Measurement::kRefused ||
                IsLost(id.sequence),
            "no sample is passed before the row that has it",
            fmt::format("{}.{}", id.sequence, id.record));
  }
  checked_ = acked;
}

void ReducingGateway::Step() {
  world.clock.now += 300ms * world.Below(100) / 100;
  world.DeliverWhatIsDue();
  TakeNewRows();
  if (!world.OneIn(4)) relay_->intake.Step();
  if (!world.OneIn(4)) relay_->committer.Step();
  relay_->reader.Tidy();
  for (int step = 0; step < 3 && !world.OneIn(4) && relay_->drainer.Step() <= world.Now();) ++step;
  if (world.OneIn(10)) relay_->context.space.Step();
  if (!context().log.uncommitted().any) CheckWhatWasPassed();
}

void ReducingGateway::RunFor(Duration time) {
  for (const Instant end = world.Now() + time; world.Now() < end;) Step();
}

void ReducingGateway::Drain() {
  RunFor(5s);
  for (const Instant limit = world.Now() + 1h; !lane().drained() || context().log.uncommitted().any;
       Step())
    Require(world.Now() < limit, "the log drains", messages);
  CheckWhatWasPassed();
}

}  // namespace forebay::simulation
