// Each stage of an event's path alone. An item is one JSON event of 1 KB.
#include <benchmark/benchmark.h>

#include <filesystem>

#include "amqp/codec.h"
#include "amqp/message.h"
#include "app/registry.h"
#include "base/crypto.h"
#include "base/json_text.h"
#include "base/telemetry.h"
#include "formats/json/json_documents.h"
#include "rows/table/row_maker.h"
#include "storage/log/log.h"
#include "storage/rocks/rocks_engine.h"

namespace forebay {
namespace {

constexpr int kEventsInABlock = 100;
const storage::Origin kOrigin{"s", "eventhubs", {"namespace", "hub", "group"}, "0"};

// Enough of them that the processor cannot learn its branches by heart.
const std::vector<std::string>& Messages() {
  static const std::vector<std::string> messages = [] {
    std::vector<std::string> all(20 * kEventsInABlock);
    for (std::int64_t i = 0; i < std::ssize(all); ++i)
      all[i] = amqp::EncodeEvent(SampleTelemetry(i, i, 1024), "key");
    return all;
  }();
  return messages;
}

template <typename Stage>
void ForEachEvent(benchmark::State& state, const Stage& stage) {
  const std::vector<std::string>& messages = Messages();
  for (std::size_t i = 0; state.KeepRunning(); ++i) stage(messages[i % messages.size()]);
}

storage::SealedBlock NextBlock(storage::BlockBuilder& builder) {
  const std::vector<std::string>& messages = Messages();
  for (int i = 0; i < kEventsInABlock; ++i) {
    builder.Add(builder.last() + 1, messages[(builder.last() + 1) % messages.size()]);
  }
  return builder.Seal(0);
}

void FindAnnotation(benchmark::State& state) {
  ForEachEvent(state, [](const std::string& message) {
    benchmark::DoNotOptimize(amqp::FindAnnotation(message, amqp::kPartitionKey));
  });
}
BENCHMARK(FindAnnotation);

void Compress(benchmark::State& state) {
  storage::BlockBuilder builder(storage::kBeforeFirst);
  while (state.KeepRunningBatch(kEventsInABlock)) benchmark::DoNotOptimize(NextBlock(builder));
}
BENCHMARK(Compress);

void Decompress(benchmark::State& state) {
  storage::BlockBuilder builder(storage::kBeforeFirst);
  std::vector<storage::SealedBlock> sealed(20);
  for (storage::SealedBlock& one : sealed) one = NextBlock(builder);
  storage::Block block;
  for (std::size_t i = 0; state.KeepRunningBatch(kEventsInABlock); ++i) {
    FOREBAY_CHECK(block.Open(sealed[i % sealed.size()]).ok());
  }
}
BENCHMARK(Decompress);

// Ten blocks to a sync, with RocksDB's background work; then reading them, without decompressing.
void Store(benchmark::State& state, bool timed_is_reading) {
  const auto folder = std::filesystem::temp_directory_path() / ("forebay-" + RandomUuid());
  std::filesystem::create_directory(folder);
  constexpr std::int64_t kMaxSize = std::int64_t{10} << 30;
  auto log = *storage::Log::Open(*storage::OpenRocksEngine({folder, kMaxSize}), {});
  log->Stage([](storage::Change& change) {
    change.OpenLane(kOrigin, storage::kBeforeFirst, storage::Purpose::kIntake);
  });
  storage::BlockBuilder builder(storage::kBeforeFirst);
  storage::SealedBlock block = NextBlock(builder);
  for (std::int64_t i = 0; timed_is_reading ? i < 2000 : state.KeepRunningBatch(kEventsInABlock);
       ++i) {
    block.extent = {i * kEventsInABlock - 1, (i + 1) * kEventsInABlock - 1, kEventsInABlock};
    log->Stage([&](storage::Change& change) { change.Append(1, block, storage::Sync::kYes); });
    FOREBAY_CHECK(i % 10 != 9 || log->Commit().ok());
  }
  for (std::int64_t i = 0; timed_is_reading && state.KeepRunningBatch(kEventsInABlock); ++i) {
    const storage::Lane lane = *log->Find(1);
    FOREBAY_CHECK(log->reader().Fetch(lane, i % 2000 * kEventsInABlock - 1).ok());
  }
  log.reset();
  std::filesystem::remove_all(folder);
}
BENCHMARK_CAPTURE(Store, write, false)->MeasureProcessCPUTime()->Iterations(1'000'000);
BENCHMARK_CAPTURE(Store, read, true)->Iterations(1'000'000);

void Escape(benchmark::State& state, void (*append)(std::string_view, Buffer&)) {
  Buffer out;
  ForEachEvent(state, [&](std::string_view message) {
    out.Clear();
    append(message.substr(message.find('{')), out);
  });
}
BENCHMARK_CAPTURE(Escape, vectorised, &AppendJsonString);
BENCHMARK_CAPTURE(Escape, portable, &AppendJsonStringPortable);

config::RowShape Typed(config::RecordType record_type) {
  static const config::Format json = formats::JsonFormat();
  return {
      .kind = kOrigin.kind,
      .splitting = {&json},
      .schema = config::ParseColumnType(
                    "struct<event_id: string, device: string, time: timestamp, reading: double, "
                    "sensors: array<struct<name: string, value: double, unit: string>>>")
                    ->type.children,
      .record_type = record_type};
}

void MakeRow(benchmark::State& state, const config::RowShape& shape) {
  rows::RowMaker maker(app::EventFormats(), shape, *rows::LayOut(shape, {}));
  Buffer out;
  ForEachEvent(state, [&](const std::string& message) {
    out.Clear();
    maker.Open(kOrigin, {0, message});
    FOREBAY_CHECK(maker.Make(0, out).ok());
  });
}
BENCHMARK_CAPTURE(MakeRow, raw,
                  config::RowShape{kOrigin.kind, app::EventFormats().at(kOrigin.kind).raw_columns});
BENCHMARK_CAPTURE(MakeRow, typed, Typed(config::RecordType::kJson));
BENCHMARK_CAPTURE(MakeRow, protobuf, Typed(config::RecordType::kProtobuf));

// An item is a row here, of an event that has a hundred records between `open` and `close`.
void MakeRows(benchmark::State& state, const char* open, const char* between, const char* close) {
  constexpr int kRecords = 100;
  config::RowShape shape = Typed(config::RecordType::kJson);
  if (open[0] == '{') shape.splitting.records = *config::ParseJsonPath("$.records[*]");
  rows::RowMaker maker(app::EventFormats(), shape, *rows::LayOut(shape, {}));
  std::vector<std::string> messages;
  for (std::int64_t first = 0; first < std::ssize(Messages()); first += kRecords) {
    std::string body = open;
    for (std::int64_t i = first; i < first + kRecords; ++i)
      body.append(i == first ? "" : between).append(SampleTelemetry(i, i, 1024));
    messages.push_back(amqp::EncodeEvent(body + close, "key"));
  }
  Buffer out;
  for (std::size_t i = 0; state.KeepRunningBatch(kRecords); ++i) {
    FOREBAY_CHECK(maker.Open(kOrigin, {0, messages[i % messages.size()]}).size() == kRecords);
    for (int record = 0; record < kRecords; ++record) {
      out.Clear();
      FOREBAY_CHECK(maker.Make(record, out).ok());
    }
  }
}
BENCHMARK_CAPTURE(MakeRows, array, "[", ",", "]");
BENCHMARK_CAPTURE(MakeRows, wrapper, R"({"records":[)", ",", "]}");
BENCHMARK_CAPTURE(MakeRows, lines, "", "\n", "");

}  // namespace
}  // namespace forebay
