// The tables of a source share the work and the memory of reading its events.
#include "base/text.h"
#include "formats/json/json_documents.h"
#include "relay/delivery/consumers.h"
#include "relay/delivery/drainer.h"
#include "relay/space/committer.h"
#include "rows/route/router.h"
#include "rows/table/encoder.h"
#include "sources/http/event.h"
#include "tests/rows/fake_catalog.h"
#include "tests/support/config_text.h"
#include "tests/support/manual_clock.h"
#include "tests/support/memory_engine.h"
#include "tests/support/process.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

constexpr std::size_t kLargeBody = 20'000;

struct ParseCounts {
  int parses = 0;
  int large_held = 0;
  int most_large_held = 0;
};
ParseCounts parse_counts;

// JSON, with a count of the work.
class CountedJson final : public formats::Reader {
 public:
  ~CountedJson() override { parse_counts.large_held -= large_ ? 1 : 0; }
  Status Read(std::string_view body, const formats::Hints& hints) override {
    ++parse_counts.parses;
    if (body.size() > kLargeBody && !std::exchange(large_, true)) ++parse_counts.large_held;
    parse_counts.most_large_held = std::max(parse_counts.most_large_held, parse_counts.large_held);
    return json_.Read(body, hints);
  }
  std::size_t size() const override { return json_.size(); }
  Result<const formats::Value*> Get(std::size_t document) override { return json_.Get(document); }
  std::size_t values() const override { return json_.values(); }
  std::size_t bytes() const override { return json_.bytes(); }

 private:
  formats::JsonDocuments json_;
  bool large_ = false;
};

const config::Format kCountedJson{
    .name = "counted",
    .has_nested_records = true,
    .make_reader = [](const config::FormatOptions&, const config::FieldNames&)
        -> std::unique_ptr<formats::Reader> { return std::make_unique<CountedJson>(); }};

// It acknowledges at once, and keeps the column n.
class NumberTable final : public relay::Sink {
 public:
  std::unique_ptr<relay::RowStream> Open(std::string /*descriptor*/) override {
    return std::make_unique<Stream>(*this);
  }

  std::vector<int> numbers;
  std::int64_t requests_left = std::numeric_limits<std::int64_t>::max();  // before it stalls

 private:
  class Stream final : public relay::RowStream {
   public:
    explicit Stream(NumberTable& table) : table_(table) {}
    relay::StreamState Poll() override { return {true, table_.requests_left > 0, acked_}; }
    void Send(Buffer batch, std::int64_t /*rows*/) override {
      const std::string text(batch.view());
      for (auto at = text.find("\"n\":"); at != std::string::npos; at = text.find("\"n\":", at + 1))
        table_.numbers.push_back(std::stoi(text.substr(at + 4, 10)));
      --table_.requests_left;
      ++acked_;
    }
    void Finish() override {}

   private:
    NumberTable& table_;
    std::int64_t acked_ = 0;
  };
};

class SharedReading : public ::testing::Test {
 protected:
  // A source whose route i takes the records with t = i.
  struct Flow {
    config::Source source;
    storage::LaneId lane = 0;
    storage::Sequence last = storage::kBeforeFirst;
    int records = 0;
    std::optional<relay::SharedReader> reader;
    std::deque<NumberTable> tables;  // the source's own comes first
    std::vector<std::unique_ptr<relay::RowEncoder>> encoders;
    std::deque<relay::Drainer> drainers;
  };

  void SetUp() override {
    parse_counts = {};
    catalog_.EndLook({{"n", {config::ColumnType::Kind::kInt}}}, /*current=*/true);
  }

  Flow& AddSource(int routes) {
    std::string keys = kHttpKeys + "schema = { n = 'int' }\n";
    for (int i = 0; i < routes; ++i) {
      keys += fmt::format(
          "routes.r{0} = {{ table = 'a.b.r{0}', when = {{ '@.t' = {0} }}, schema = {{ n = 'int' }} "
          "}}\n",
          i);
    }
    Flow& flow = flows_.emplace_back();
    flow.source = Must(SourceWith(keys));
    const auto adapt = [this](config::Source& to) {
      to.name = fmt::format("s{}", flows_.size());
      to.rows.splitting.format = to.rows.routing.splitting.format = &kCountedJson;
      to.target.batching.max_batch_rows = 100;
    };
    adapt(flow.source);
    std::ranges::for_each(flow.source.routes, adapt);
    const std::string& name = flow.source.name;
    context_.log.SetConsumers(name, relay::ConsumersOf({flow.source})[name]);
    flow.lane = OpenLane(context_.log, {name, "http", {}, "0"});
    flow.reader.emplace(context_.log, clock_, memory_, routes,
                        rows::SplitEventsOf(app::EventFormats(), flow.source));
    for (const config::Source* to : DestinationsOf(flow.source)) {
      flow.encoders.push_back(rows::MakeEncoder(context_, app::EventFormats(), *to, catalog_));
      flow.drainers.emplace_back(context_, *to, *flow.reader, *flow.encoders.back(),
                                 flow.tables.emplace_back(), uplink_);
    }
    return flow;
  }

  // The records are numbered on from the last, and go to each route in turn.
  void AddBlock(Flow& flow, int events, int records_in_each) {
    storage::BlockBuilder block(flow.last);
    for (int event = 0; event < events; ++event) {
      Strings records;
      for (int i = 0; i < records_in_each; ++i, ++flow.records) {
        records.push_back(fmt::format(R"({{"n":{},"t":{}}})", flow.records,
                                      flow.records % flow.source.routes.size()));
      }
      block.Add(++flow.last,
                http::Encode(http::HttpEvent{"run", "", "[" + Join(records, ",") + "]"}));
    }
    Append(context_.log, flow.lane, block.Seal(clock_.WallMicros()));
  }

  // As the relay does it: a step for each stream, and then the reader's.
  void Round(Duration takes = 1ms) {
    committer_.Step();
    for (Flow& flow : flows_) {
      for (relay::Drainer& drainer : flow.drainers) drainer.Step();
      flow.reader->Tidy();
    }
    clock_.now += takes;
  }

  static bool HasAll(const Flow& flow, std::size_t route) {
    std::vector<int> expected;
    for (std::size_t n = route; std::cmp_less(n, flow.records); n += flow.source.routes.size())
      expected.push_back(static_cast<int>(n));
    return flow.tables[route + 1].numbers == expected;
  }

  // True once each table that is not stalled has its rows, in order and once each.
  bool Drain(Duration round_takes = 1ms) {
    const auto drained = [](const Flow& flow) {
      for (std::size_t route = 0; route < flow.source.routes.size(); ++route) {
        if (flow.tables[route + 1].requests_left > 0 && !HasAll(flow, route)) return false;
      }
      return flow.tables[0].numbers.empty();
    };
    for (int round = 0; round < 1000; ++round) {
      Round(round_takes);
      if (std::ranges::all_of(flows_, drained)) return true;
    }
    return false;
  }

  ManualClock clock_;
  MemoryDisk disk_;
  std::unique_ptr<relay::Core> core_ =
      Must(OpenCore(std::make_unique<MemoryEngine>(disk_), clock_, {1 << 30}));
  relay::Context context_ = core_->context();
  relay::Committer committer_{context_};
  relay::Uplink uplink_{context_, ""};
  FakeCatalog catalog_{clock_};
  relay::ReadingMemory memory_{
      {.for_blocks = 1 << 20, .for_large_events = 32 * kLargeBody, .small_event = 32 * kLargeBody}};
  std::list<Flow> flows_;
};

TEST_F(SharedReading, SixteenRoutesOpenEachBlockOnceAndParseAnEventAtMostTwice) {
  Flow& flow = AddSource(16);
  for (int block = 0; block < 100; ++block) AddBlock(flow, 100, 1);
  ASSERT_TRUE(Drain());
  EXPECT_EQ(flow.reader->blocks_opened(), 100);
  EXPECT_LE(parse_counts.parses, 2 * 100 * 100);
}

TEST_F(SharedReading, AnEventWithRecordsForManyRoutesIsParsedOnce) {
  Flow& flow = AddSource(16);
  for (int block = 0; block < 20; ++block) AddBlock(flow, 20, 32);
  ASSERT_TRUE(Drain());
  EXPECT_EQ(parse_counts.parses, 20 * 20);
}

TEST_F(SharedReading, ALargeEventIsParsedOnceForAllItsBatchesAndThenFreed) {
  Flow& flow = AddSource(16);
  AddBlock(flow, 1, 16'000);
  ASSERT_TRUE(Drain());
  Round();
  EXPECT_EQ(parse_counts.parses, 1);
  EXPECT_EQ(flow.reader->blocks_opened(), 1);
  EXPECT_EQ(parse_counts.large_held, 0);
}

TEST_F(SharedReading, LargeEventsOfSeveralSourcesTakeTurns) {
  for (int source = 0; source < 3; ++source) {
    Flow& flow = AddSource(4);
    for (int event = 0; event < 3; ++event) AddBlock(flow, 1, 4000);
  }
  ASSERT_TRUE(Drain());
  EXPECT_EQ(parse_counts.most_large_held, 1);
  EXPECT_LE(parse_counts.parses, 2 * 3 * 3);
}

TEST_F(SharedReading, NoSourceKeepsItsTurnUntilItsLargeEventIsDone) {
  Flow& first = AddSource(1);
  AddBlock(first, 1, 20'000);
  Flow& second = AddSource(1);
  AddBlock(second, 1, 2000);
  for (int round = 0; round < 100; ++round) Round(10ms);
  EXPECT_TRUE(HasAll(second, 0));
  EXPECT_FALSE(HasAll(first, 0));
  ASSERT_TRUE(Drain());
  EXPECT_LE(parse_counts.parses, 4);
}

TEST_F(SharedReading, ATableThatStallsInsideALargeEventHoldsNothingAndStopsNoOther) {
  Flow& flow = AddSource(4);
  flow.tables[2].requests_left = 1;
  for (int event = 0; event < 3; ++event) AddBlock(flow, 1, 4000);
  for (int block = 0; block < 50; ++block) AddBlock(flow, 20, 8);
  const Instant began = clock_.now;
  ASSERT_TRUE(Drain());
  EXPECT_LT(clock_.now - began, 500ms);
  EXPECT_LE(flow.reader->bytes(), memory_.sizes().for_blocks);
  Round(1s);
  Round();
  EXPECT_EQ(flow.reader->bytes(), 0);
  EXPECT_EQ(parse_counts.large_held, 0);

  flow.tables[2].requests_left = 1000;
  EXPECT_TRUE(Drain());
  EXPECT_EQ(parse_counts.most_large_held, 1);
}

}  // namespace
}  // namespace forebay::testing
