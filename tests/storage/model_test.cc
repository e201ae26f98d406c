// Random operations on the real store, beside a map that does the same.
#include <random>

#include "storage/log/log.h"
#include "storage/rocks/rocks_engine.h"
#include "tests/storage/failing_disk.h"
#include "tests/support/basics.h"

namespace forebay::storage {
namespace {

using testing::Must;
using Events = std::map<Sequence, std::string>;

Events ReadPending(const Log& log, const Lane& lane) {
  Events events;
  Block block;
  for (Sequence after = lane.progress.acked.sequence; after < lane.durable.sequence;) {
    const Extent extent = Must(log.reader().Locate(lane, after));
    EXPECT_EQ(log.reader().Load(lane, extent, block), Ok());
    for (const Event& event : block.After(after)) events.emplace(event.sequence, event.bytes);
    after = extent.last;
  }
  return events;
}

TEST(LogModel, HoldsWhatASimpleMapDoes) {
  for (std::uint64_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const testing::Scratch folder;
    testing::FailingDisk disk(folder.path());
    const auto open = [&] {
      return Must(Log::Open(Must(OpenRocksEngine({folder.path(), 16 << 20, false, disk.env()})),
                            {.max_size = 16 << 20}));
    };
    auto log = open();
    // The starts make keys differ in their high bytes too.
    log->OpenLanes({{{.source = "a"}}, {{.source = "a"}, 250}, {{.source = "b"}, (1LL << 32) - 9}});
    ASSERT_OK(log->Commit());
    std::map<LaneId, Events> model;
    for (int step = 0; step < 100; ++step) {
      const Lane lane = log->Find(1 + random() % 3).value();
      const std::uint64_t choice = random() % 20;
      Events& events = model[lane.id];
      if (choice < 11) {
        BlockBuilder block(lane.durable.sequence);
        for (auto count = random() % 5; count > 0; --count) {
          const Sequence sequence = block.last() + 1 + static_cast<Sequence>(random() % 8 / 6);
          block.Add(sequence, events[sequence] = testing::RandomBytes(random() % 900, random()));
        }
        if (block.empty()) block.PassThrough(block.last() + 3);
        ASSERT_OK(log->Append(lane.id, block.Seal(step)));
      } else if (choice < 17) {
        const Sequence acked =
            std::min<Sequence>(lane.durable.sequence, lane.progress.acked.sequence + random() % 9);
        log->Acknowledge(lane.id, {.acked = {acked}});
        events.erase(events.begin(), events.upper_bound(acked));
      } else if (choice < 19) {
        ASSERT_OK(log->Reclaim());
      } else {
        log.reset();
        log = open();
      }
      ASSERT_OK(log->Commit());
      for (const Lane& now : log->Lanes()) ASSERT_EQ(ReadPending(*log, now), model[now.id]);
    }
  }
}

}  // namespace
}  // namespace forebay::storage
