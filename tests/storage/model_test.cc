// Random operations on the real store, beside a map that does the same.
#include <random>

#include "relay/space/repacker.h"
#include "relay/space/truncation.h"
#include "storage/log/log.h"
#include "storage/rocks/rocks_engine.h"
#include "tests/storage/failing_disk.h"
#include "tests/support/test_log.h"

namespace forebay::storage {
namespace {

using testing::Acknowledge;
using testing::Append;
using testing::LoadBlock;
using testing::Must;
using testing::OpenLane;
using Events = std::map<Sequence, std::string>;

Events ReadPending(const Log& log, const Lane& lane) {
  Events events;
  Block block;
  for (Sequence after = lane.acked(); after < lane.durable.sequence;) {
    EXPECT_EQ(LoadBlock(log, lane, after, block), Ok());
    for (const Event& event : block.After(after)) events.emplace(event.sequence, event.bytes);
    after = block.extent().last;
  }
  return events;
}

TEST(LogModel, HoldsWhatASimpleMapDoes) {
  bool repacked = false;
  for (std::uint64_t seed = 0; seed < 10 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const testing::Scratch folder;
    testing::FailingDisk disk(folder.path());
    const auto open = [&] {
      return Must(
          Log::Open(Must(OpenRocksEngine({folder.path(), 16 << 20, false, disk.env()})), {}));
    };
    auto log = open();
    // The starts make keys differ in their high bytes too.
    OpenLane(*log, {.source = "a"});
    OpenLane(*log, {.source = "a"}, 250);
    OpenLane(*log, {.source = "b"}, (1LL << 32) - 9);
    ASSERT_OK(log->Commit());
    std::map<LaneId, Events> model;
    for (int step = 0; step < 200; ++step) {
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
        Append(*log, lane.id, block.Seal(step));
      } else if (choice < 17) {
        const Sequence acked =
            std::min<Sequence>(lane.durable.sequence, lane.acked() + random() % 5);
        Acknowledge(*log, lane.id, acked);
        events.erase(events.begin(), events.upper_bound(acked));
      } else if (choice < 19) {
        ASSERT_OK(relay::Repacker(*log, false).Step(4000));
        relay::Truncate(*log, {});
        ASSERT_OK(log->Compact(log->reader().Spaces()));
      } else {
        log.reset();
        log = open();
      }
      ASSERT_OK(log->Commit());
      for (const Lane& now : log->Lanes()) {
        ASSERT_EQ(ReadPending(*log, now), model[now.id]);
        repacked |= now.contents.repack_saved_bytes != 0;
      }
    }
  }
  EXPECT_TRUE(repacked);
}

}  // namespace
}  // namespace forebay::storage
