// The real store under power cuts, a full volume, failed syncs and flipped bytes.
#include <fstream>

#include "storage/log/inspect.h"
#include "storage/log/log.h"
#include "storage/salvage/salvage.h"
#include "tests/storage/failing_disk.h"
#include "tests/support/basics.h"

namespace forebay::storage {
namespace {

using testing::Must;
namespace fs = std::filesystem;

constexpr std::int64_t kCap = 16 << 20;
constexpr Sequence kBadEvent = 1;
constexpr Sequence kBlockEvents = 3;

// Lane 1's blocks are large enough for blob files, and lane 2's are not.
std::string EventAt(LaneId lane, Sequence sequence) {
  return testing::RandomBytes(lane == 1 ? 500 : 20, lane * 1000 + sequence);
}

// A short life of a log, and what the world outside it has been told.
class Story {
 public:
  Status Open(const fs::path& folder, rocksdb::Env* env = nullptr) {
    log.reset();
    ASSIGN_OR_RETURN(auto engine,
                     OpenRocksEngine({.folder = folder, .max_size = kCap, .env = env}));
    ASSIGN_OR_RETURN(log, Log::Open(std::move(engine),
                                    {.max_size = kCap, .replayable = {"hub"}, .id_if_new = "id"}));
    return Ok();
  }

  Status Add(LaneId id) {
    BlockBuilder block(log->Find(id)->durable.sequence);
    for (int i = 0; i < kBlockEvents; ++i)
      block.Add(block.last() + 1, EventAt(id, block.last() + 1));
    RETURN_IF_ERROR(log->Append(id, block.Seal(0)));
    return Commit();
  }

  Status Commit() {
    RETURN_IF_ERROR(log->Commit());
    for (const Lane& lane : log->Lanes()) released[lane.id] = lane.durable.sequence;
    return Ok();
  }

  Status Deliver(LaneId id, Sequence through) {
    Passed passed;
    if (!delivered.contains(id)) {
      passed.letters.push_back({id, kBadEvent, log->Find(id)->origin, "bad", 0, 0,
                                EventAt(id, kBadEvent) + EventAt(id, 0) + EventAt(id, 2)});
    }
    delivered[id] = through;
    log->Acknowledge(id, {.acked = {through}}, passed);
    return Commit();
  }

  Status Tell() {
    log->OpenLanes({{{.source = "http"}}, {{.source = "hub"}}});
    RETURN_IF_ERROR(Commit());
    for (Sequence round = 0; round < 2; ++round) {
      for (const LaneId id : {1, 2, 1, 2}) RETURN_IF_ERROR(Add(id));
      for (const LaneId id : {1, 2}) RETURN_IF_ERROR(Deliver(id, 2 + round));
      if (round == 0) RETURN_IF_ERROR(log->Reclaim());
    }
    RETURN_IF_ERROR(Add(2));
    return Add(1);
  }

  // Every released event is whole in the log, or delivered, or named by Verify. Returns how many
  // ranges that names.
  int ExpectConserved() {
    std::vector<Skip> named;
    EXPECT_EQ(storage::Verify(*log,
                              [&](const Skip& range) {
                                named.push_back(range);
                                EXPECT_LT(range.last - range.first, kBlockEvents);
                                return Ok();
                              }),
              Ok());
    for (const auto& [id, through] : released) {
      const Lane lane = log->Find(id).value_or(Lane{});
      EXPECT_GE(lane.durable.sequence, through) << "lane " << id;
      EXPECT_LE(lane.progress.acked.sequence, delivered.contains(id) ? delivered[id] : -1);
      ExpectWholeOrNamed(lane, named);
    }
    EXPECT_EQ(log->reader().ForEachLoss([](const Skip&) { return Fail(Code::kUnknown, "loss"); }),
              Ok());
    return static_cast<int>(named.size());
  }

  std::unique_ptr<Log> log;
  std::map<LaneId, Sequence> released;
  std::map<LaneId, Sequence> delivered;

 private:
  void ExpectWholeOrNamed(const Lane& lane, const std::vector<Skip>& named) const {
    const auto is_named = [&](Sequence sequence) {
      return std::ranges::any_of(named, [&](const Skip& range) {
        return range.origin == lane.origin && range.first <= sequence && sequence <= range.last;
      });
    };
    Block block;
    for (Sequence s = lane.progress.acked.sequence + 1; s <= lane.durable.sequence; ++s) {
      const Status loaded =
          log->reader().Load(lane, Must(log->reader().Locate(lane, s - 1)), block);
      EXPECT_NE(loaded.ok(), is_named(s));
      EXPECT_TRUE(!loaded.ok() || block.After(s - 1).front().bytes == EventAt(lane.id, s));
    }
    if (lane.progress.acked.sequence < kBadEvent) return;
    const DeadLetter letter = Must(log->reader().FindDeadLetter(lane.id, kBadEvent)).value();
    EXPECT_TRUE(letter.damaged ? is_named(kBadEvent)
                               : letter.event.starts_with(EventAt(lane.id, kBadEvent)));
  }
};

// False once `calls` lies past the end of the story, or `recovery_calls` past that of the recovery.
std::pair<bool, bool> CutTwice(std::int64_t calls, std::int64_t recovery_calls) {
  SCOPED_TRACE(fmt::format("cut after {} calls, then after {}", calls, recovery_calls));
  const testing::Scratch folder;
  testing::FailingDisk disk(folder.path());
  Story story;
  std::pair<bool, bool> cut;
  disk.CutPowerAfter(calls);
  if (story.Open(folder.path(), disk.env()).ok()) story.Tell().IgnoreError();
  cut.first = disk.power_is_cut();
  disk.CutPowerAfter(0);
  story.log.reset();
  disk.Reboot(calls);

  disk.CutPowerAfter(recovery_calls);
  story.Open(folder.path(), disk.env()).IgnoreError();
  cut.second = disk.power_is_cut();
  disk.CutPowerAfter(0);
  story.log.reset();
  disk.Reboot(recovery_calls);

  EXPECT_EQ(story.Open(folder.path(), disk.env()), Ok());
  if (!story.log) return {};
  EXPECT_EQ(story.ExpectConserved(), 0);
  if (story.log->Find(1)) {
    EXPECT_EQ(story.Add(1), Ok());
  }
  story.log.reset();
  return cut;
}

TEST(PowerCut, AtEveryCallOfARunLosesNothing) {
  std::int64_t calls = 0;
  while (CutTwice(calls, calls * 7 % 90).first && !HasFailure()) ++calls;
  EXPECT_GT(calls, 150);
}

TEST(PowerCut, AtEveryCallOfARecoveryLosesNothing) {
  for (const std::int64_t calls : {9, 70, 125, 100'000}) {
    std::int64_t recovery_calls = 0;
    while (CutTwice(calls, recovery_calls).second && !HasFailure()) ++recovery_calls;
    EXPECT_GT(recovery_calls, 20);
  }
}

class DiskFault : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(story_.Open(folder_.path(), disk_.env()));
    ASSERT_OK(story_.Tell());
  }

  const testing::Scratch folder_;
  testing::FailingDisk disk_{folder_.path()};
  Story story_;
};

TEST_F(DiskFault, AFailedSyncIsWrittenAfreshRatherThanTriedAgain) {
  disk_.FailNextSync();
  EXPECT_FALSE(story_.Add(1).ok());
  ASSERT_OK(story_.Commit());
  disk_.CutPowerAfter(0);
  story_.log.reset();
  disk_.Reboot(0);
  ASSERT_OK(story_.Open(folder_.path(), disk_.env()));
  EXPECT_EQ(story_.ExpectConserved(), 0);
}

TEST_F(DiskFault, OnAFullVolumeTheReserveLetsTheLogShrink) {
  disk_.SetQuota(disk_.used());
  story_.log->WatchVolume();
  EXPECT_EQ(story_.log->RoomFor("http"), Room::kFull);
  ASSERT_OK(story_.Deliver(1, story_.released[1]));
  ASSERT_OK(story_.log->Reclaim());
  EXPECT_EQ(story_.log->RoomFor("http"), Room::kFull);
  disk_.SetQuota(1 << 30);
  story_.log->WatchVolume();
  ASSERT_OK(story_.Add(1));
}

TEST_F(DiskFault, WithEvenTheReserveTakenTheLogOpensAndCanBeRead) {
  disk_.SetQuota(0);
  ASSERT_OK(story_.Open(folder_.path(), disk_.env()));
  EXPECT_EQ(story_.ExpectConserved(), 0);
  EXPECT_EQ(story_.Deliver(1, 5).code(), Code::kResourceExhausted);
  EXPECT_EQ(story_.ExpectConserved(), 0);
  disk_.SetQuota(1 << 30);
  ASSERT_OK(story_.Commit());
  story_.log->WatchVolume();
  ASSERT_OK(story_.Add(1));
}

// A closed store with tables, blob files and a write-ahead file, for each test to copy and damage.
class Damage : public DiskFault {
 protected:
  void SetUp() override {
    DiskFault::SetUp();
    story_.log.reset();
    fs::remove(folder_ / "reserve");
  }

  // Does as the relay does. Returns how many ranges are gone.
  int Survive(const std::function<void(const fs::path&)>& harm) {
    const testing::Scratch copy;
    fs::copy(folder_.path(), copy.path());
    harm(copy.path());
    testing::FailingDisk quick(copy.path());
    Status status = story_.Open(copy.path(), quick.env());
    if (status.ok()) status = storage::Verify(*story_.log, [](const Skip&) { return Ok(); });
    if (status.ok()) status = story_.log->Reclaim();
    if (IsStoreDamage(status)) {
      story_.log.reset();
      ++salvages_;
      status = Salvage({copy.path(), kCap, false, quick.env()}, Keep::kWhatIsDamaged).status();
      if (status.ok()) status = story_.Open(copy.path(), quick.env());
    }
    EXPECT_EQ(status, Ok());
    const int named = status.ok() ? story_.ExpectConserved() : -1;
    story_.log.reset();
    return named;
  }

  void FlipInEvery(std::string_view kind, std::size_t stride, int most_ranges) {
    for (const auto& file : fs::directory_iterator(folder_.path())) {
      const std::string name = file.path().filename();
      const std::string whole = testing::Slurp(file.path());
      if (name.find(kind) == std::string::npos) continue;
      for (std::size_t at = 0; at < whole.size() && !HasFailure(); at += stride) {
        SCOPED_TRACE(fmt::format("byte {} of {}", at, name));
        std::string damaged = whole;
        damaged[at] ^= static_cast<char>(1 << at % 8);
        EXPECT_LE(Survive([&](const fs::path& copy) { std::ofstream(copy / name) << damaged; }),
                  most_ranges);
      }
    }
  }

  int salvages_ = 0;
};

TEST_F(Damage, AByteOfTheWriteAheadFileCostsAtMostOneBlock) {
  FlipInEvery(".log", 37, 1);
  EXPECT_GT(salvages_, 100);
}

TEST_F(Damage, AByteOfATableOrBlobFileCostsAtMostOneBlock) {
  FlipInEvery(".sst", 43, 1);
  FlipInEvery(".blob", 23, 1);
  EXPECT_GT(salvages_, 20);
}

TEST_F(Damage, AByteOfAnyOtherFileCostsNothing) {
  FlipInEvery("MANIFEST", 7, 0);
  FlipInEvery("CURRENT", 1, 0);
  EXPECT_GT(salvages_, 100);
  for (const char* kind : {"witness", "OPTIONS", "IDENTITY"}) FlipInEvery(kind, 2001, 0);
}

TEST_F(Damage, AMissingFileNeverMakesAnEmptyLog) {
  for (const auto& file : fs::directory_iterator(folder_.path())) {
    const fs::path name = file.path().filename();
    SCOPED_TRACE(name);
    if (HoldsRecords(name)) continue;
    EXPECT_EQ(Survive([&](const fs::path& copy) { fs::remove(copy / name); }), 0);
  }
  EXPECT_EQ(salvages_, 2);
}

TEST_F(Damage, BlocksOfNoKnownLaneAreCountedAndKept) {
  for (const auto& file : fs::directory_iterator(folder_.path())) {
    if (file.path().extension() != ".blob") fs::remove(file.path());
  }
  const std::int64_t blob_bytes = testing::FolderBytes(folder_.path());
  const Salvaged salvaged = Must(Salvage({folder_.path(), kCap}, Keep::kWhatIsDamaged));
  EXPECT_EQ(salvaged.unplaced_blocks, 1);
  EXPECT_EQ(salvaged.original.filename(), "original-1");
  EXPECT_GT(testing::FolderBytes(salvaged.original), blob_bytes / 2);
}

TEST_F(Damage, AnInterruptedSalvageIsFinishedByTheNext) {
  bool interrupted = true;
  for (std::int64_t calls = 0; interrupted && !HasFailure(); calls += 3) {
    SCOPED_TRACE(calls);
    EXPECT_EQ(Survive([&](const fs::path& copy) {
                testing::FailingDisk disk(copy);
                disk.CutPowerAfter(calls);
                interrupted = !Salvage({copy, kCap, false, disk.env()}, Keep::kWhatIsDamaged).ok();
                if (interrupted && calls % 2 == 1) std::ofstream(copy / "CURRENT") << "damaged too";
              }),
              0);
  }
  EXPECT_GT(salvages_, 10);
}

}  // namespace
}  // namespace forebay::storage
