// A salvage finds every write that a memo ever had, and must keep only the last.
#include <fstream>
#include <random>

#include "storage/log/memos.h"
#include "storage/salvage/salvage.h"
#include "tests/support/test_log.h"

namespace forebay::storage {
namespace {

using testing::Must;

TEST(Salvage, KeepsTheLastValueOfEachMemoAndNoneThatWasDeleted) {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const testing::Scratch folder;
    const RocksOptions options{.folder = folder.path(), .max_size = 16 << 20};
    const auto open = [&] { return Must(Log::Open(Must(OpenRocksEngine(options)), {"id"})); };
    std::mt19937_64 random(seed);
    const Memos memos(random());
    std::map<std::uint64_t, std::string> expected;

    // The writes end up spread over tables of several levels, and a write-ahead file.
    for (int run = 0; run < 4; ++run) {
      const std::unique_ptr<Log> log = open();
      const LaneId lane = testing::OpenLane(*log, {.source = "s"});
      for (Sequence step = 0; step < 60; ++step) {
        const std::uint64_t name = Memos::NameOf((random() % 20) * 0x9E3779B97F4A7C15);
        const bool deletes = random() % 3 == 0;
        expected[name] = testing::RandomBytes(random() % 400, random());
        log->Stage([&](Change& change) {
          change.Write(deletes ? memos.Delete(name) : memos.Put({name, expected[name]}));
        });
        if (deletes) expected.erase(name);
        testing::Append(*log, lane, testing::BlockOf(step - 1, step, 2000));
        ASSERT_OK(log->Commit());
        if (random() % 40 != 0) continue;
        const bool only_flush = random() % 2 == 0;
        ASSERT_OK(log->Compact(only_flush ? std::vector<std::string>() : log->reader().Spaces()));
      }
    }
    std::ofstream(folder / "CURRENT") << "damaged";
    EXPECT_THAT(Must(Salvage(options, Keep::kWhatIsDamaged, Damage::kCorruption)).missing,
                testing::IsEmpty());

    std::map<std::uint64_t, std::string> found;
    ASSERT_OK(memos.ForEach(open()->reader(),
                            [&](Memo memo) { found[memo.name] = std::move(memo.value); }));
    EXPECT_TRUE(found == expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace forebay::storage
