// The real store under power cuts, a full volume, failed syncs and flipped bytes.
#include <rocksdb/env.h>
#include <fstream>

#include "base/files.h"
#include "relay/ledger/unreadable_end.h"
#include "storage/log/inspect.h"
#include "storage/log/log.h"
#include "storage/rocks/file_watch.h"
#include "storage/rocks/reserve.h"
#include "storage/salvage/salvage.h"
#include "tests/storage/failing_disk.h"
#include "tests/support/test_log.h"

namespace forebay::storage {
namespace {

using relay::Room;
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
    Close();
    ASSIGN_OR_RETURN(auto engine,
                     OpenRocksEngine({.folder = folder, .max_size = kCap, .env = env}));
    ASSIGN_OR_RETURN(core_, testing::OpenCore(std::move(engine), clock_, {kCap, {"http", "hub"}}));
    log = &core_->context().log;
    return Ok();
  }
  void Close() {
    log = nullptr;
    core_.reset();
  }
  relay::SpaceManager& space() const { return core_->context().space; }
  relay::Ledger& ledger() const { return core_->context().ledger; }

  // Reports damaged blocks and dead letters, as `wal verify` does.
  Status Verify(std::vector<Skip>& named) const {
    RETURN_IF_ERROR(storage::Verify(*log, [&](const Skip& range) {
      named.push_back(range);
      return Ok();
    }));
    return ledger()
        .dead_letters
        .List({}, {},
              [&](const relay::DeadLetter& letter) {
                if (letter.event == nullptr) named.push_back(letter.listing);
              })
        .status();
  }

  Status Add(LaneId id) {
    BlockBuilder block(log->Find(id)->durable.sequence);
    for (int i = 0; i < kBlockEvents; ++i)
      block.Add(block.last() + 1, EventAt(id, block.last() + 1));
    testing::Append(*log, id, block.Seal(0));
    return Commit();
  }

  Status Commit() {
    RETURN_IF_ERROR(log->Commit());
    for (const Lane& lane : log->Lanes()) released[lane.id] = lane.durable.sequence;
    return Ok();
  }

  Status Deliver(LaneId id, Sequence through) {
    const Lane lane = log->FindStaged(id).value();
    relay::Passage passage{id, lane.acked(), through};
    if (!delivered.contains(id)) {
      BlockBuilder letter(kBadEvent - 1);
      letter.Add(kBadEvent, EventAt(id, kBadEvent) + EventAt(id, 0) + EventAt(id, 2));
      passage.dead_letters = {{SkipOf(lane, SkipCause::kDeadLetter, {kBadEvent, kBadEvent}, 0)},
                              letter.Seal(0).bytes};
    }
    delivered[id] = through;
    RETURN_IF_ERROR(ledger().cursors.Pass("", passage, /*replayable=*/false, 0).status());
    return Commit();
  }

  Status Compact() const {
    RETURN_IF_ERROR(space().FreeRoom());
    return log->Compact(log->reader().Spaces());
  }

  Status Tell() {
    for (const char* source : {"http", "hub"}) testing::OpenLane(*log, {.source = source});
    RETURN_IF_ERROR(Commit());
    for (Sequence round = 0; round < 2; ++round) {
      for (const LaneId id : {1, 2, 1, 2}) RETURN_IF_ERROR(Add(id));
      for (const LaneId id : {1, 2}) RETURN_IF_ERROR(Deliver(id, 2 + round));
      if (round == 0) RETURN_IF_ERROR(Compact());
    }
    RETURN_IF_ERROR(Add(2));
    return Add(1);
  }

  // Every released event is whole in the log, or delivered, or named by Verify. Returns how many
  // ranges that names.
  int ExpectConserved() {
    std::vector<Skip> named;
    EXPECT_EQ(Verify(named), Ok());
    for (const Skip& range : named) EXPECT_LT(range.last - range.first, kBlockEvents);
    for (const auto& [id, through] : released) {
      const Lane lane = log->Find(id).value_or(Lane{});
      EXPECT_GE(lane.durable.sequence, through) << "lane " << id;
      EXPECT_LE(lane.acked(), delivered.contains(id) ? delivered[id] : -1);
      ExpectWholeOrNamed(lane, named);
    }
    EXPECT_EQ(ledger().losses.ForEach([](const Skip&) { return Fail(Code::kUnknown, "loss"); }),
              Ok());
    return static_cast<int>(named.size());
  }

  relay::Context context() { return core_->context(); }

  Log* log = nullptr;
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
    for (Sequence s = lane.acked() + 1; s <= lane.durable.sequence; ++s) {
      const Status loaded = testing::LoadBlock(*log, lane, s - 1, block);
      EXPECT_NE(loaded.ok(), is_named(s));
      EXPECT_TRUE(!loaded.ok() || block.After(s - 1).front().bytes == EventAt(lane.id, s));
    }
    if (lane.acked() < kBadEvent) return;
    int letters = 0;
    Must(ledger().dead_letters.List(
        {.ids = {{lane.id, kBadEvent}}}, {}, [&](const relay::DeadLetter& letter) {
          ++letters;
          EXPECT_TRUE(letter.event == nullptr
                          ? is_named(kBadEvent)
                          : letter.event->bytes.starts_with(EventAt(lane.id, kBadEvent)));
        }));
    EXPECT_EQ(letters, 1);
  }

  testing::ManualClock clock_;
  std::unique_ptr<relay::Core> core_;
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
  story.Close();
  disk.Reboot(calls);

  disk.CutPowerAfter(recovery_calls);
  story.Open(folder.path(), disk.env()).IgnoreError();
  cut.second = disk.power_is_cut();
  disk.CutPowerAfter(0);
  story.Close();
  disk.Reboot(recovery_calls);

  Status opened = story.Open(folder.path(), disk.env());
  if (disk.SalvageIfTornIntoRubbish(opened, kCap)) opened = story.Open(folder.path(), disk.env());
  EXPECT_EQ(opened, Ok());
  if (!story.log) return {};
  EXPECT_EQ(story.ExpectConserved(), 0);
  if (story.log->Find(1)) {
    EXPECT_EQ(story.Add(1), Ok());
  }
  story.Close();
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
  story_.Close();
  disk_.Reboot(0);
  ASSERT_OK(story_.Open(folder_.path(), disk_.env()));
  EXPECT_EQ(story_.ExpectConserved(), 0);
}

TEST_F(DiskFault, TheWitnessShrinksAgainAfterManyLanesHaveEnded) {
  const auto witness_bytes = [this] {
    return fs::file_size(folder_ / "witness-0") + fs::file_size(folder_ / "witness-1");
  };
  const auto at_first = witness_bytes();
  std::vector<LaneId> lanes(100);
  for (LaneId& id : lanes) id = testing::OpenLane(*story_.log, {.source = "many"});
  for (int commit = 0; commit < 2; ++commit) ASSERT_OK(story_.Add(2));
  EXPECT_GT(witness_bytes(), 4 * at_first);
  story_.log->Stage([&](Change& change) {
    for (const LaneId id : lanes) change.Edit(id).purpose = Purpose::kRetry;
  });
  for (int second = 0; second < 3; ++second) {
    ASSERT_OK(story_.Add(2));
    ASSERT_OK(story_.log->Commit(Sync::kWithWitness));
  }
  EXPECT_EQ(witness_bytes(), at_first);
}

TEST_F(DiskFault, OnAFullVolumeTheReserveLetsTheLogShrink) {
  disk_.SetQuota(disk_.used());
  story_.space().Step();
  EXPECT_EQ(story_.space().RoomFor("http"), Room::kFull);
  ASSERT_OK(story_.Deliver(1, story_.released[1]));
  ASSERT_OK(story_.Compact());
  EXPECT_EQ(story_.space().RoomFor("http"), Room::kFull);
  disk_.SetQuota(1 << 30);
  story_.space().Step();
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
  story_.space().Step();
  ASSERT_OK(story_.Add(1));
}

// The last commit was synced and released, and a power cut took the witness's record of it.
class LastCommit : public DiskFault {
 protected:
  void SetUp() override {
    DiskFault::SetUp();
    ASSERT_OK(story_.Compact());
    ASSERT_OK(story_.Add(2));
    const testing::Scratch older;
    for (const char* name : {"witness-0", "witness-1"}) fs::copy(folder_ / name, older.path());
    for (const auto& file : fs::directory_iterator(folder_.path())) {
      if (file.path().extension() == ".log") write_ahead_ = file.path();
    }
    begins_at_ = fs::file_size(write_ahead_);
    ASSERT_OK(story_.Add(1));
    story_.Close();
    fs::copy(older.path(), folder_.path(),
             fs::copy_options::overwrite_existing | fs::copy_options::recursive);
    whole_ = testing::Slurp(write_ahead_);
  }
  Status OpenWith(const std::string& content) {
    std::ofstream(write_ahead_) << content;
    return OpenRocksEngine({folder_.path(), kCap, /*read_only=*/true}).status();
  }
  // Returns how many possible losses the relay then records.
  std::int64_t SalvageWithRubbishFrom(std::size_t at, std::size_t until) {
    EXPECT_TRUE(IsStoreDamage(OpenWith(whole_.replace(at, until - at, until - at, 'x'))));
    EXPECT_EQ(Salvage({folder_.path(), kCap}, Keep::kWhatIsDamaged).status(), Ok());
    EXPECT_EQ(story_.Open(folder_.path(), rocksdb::Env::Default()), Ok());
    for (int start = 0; start < 2; ++start) {
      relay::RecordUnreadableEnd(story_.context(), {});
      EXPECT_EQ(story_.Commit(), Ok());
    }
    return story_.ledger().losses.Totals()["http"].of_unknown_size;
  }

  fs::path write_ahead_;
  std::size_t begins_at_ = 0;
  std::string whole_;
};

TEST_F(LastCommit, NoWrongBytePassesForATornWrite) {
  for (std::size_t at = begins_at_; at < whole_.size(); at += at < begins_at_ + 8 ? 1 : 23) {
    for (const char bit : {0x01, 0x40}) {
      std::string damaged = whole_;
      damaged[at] = static_cast<char>(damaged[at] ^ bit);
      ASSERT_TRUE(IsStoreDamage(OpenWith(damaged))) << "byte " << at;
    }
  }
}

TEST_F(LastCommit, OneThatIsShortOrEndsInEmptySectorsIsATornWrite) {
  for (std::size_t at = begins_at_; at < whole_.size(); at = at / 512 * 512 + 512) {
    ASSERT_OK(OpenWith(whole_.substr(0, at + 3)));
    ASSERT_OK(OpenWith(whole_.substr(0, at) + std::string(whole_.size() - at, '\0')));
  }
}

TEST_F(LastCommit, DamageThatHidesItsEventsIsAPossibleLoss) {
  EXPECT_EQ(SalvageWithRubbishFrom(begins_at_ + 100, whole_.size()), 1);
}

TEST_F(LastCommit, AlsoIfItBeginsInACommitThatTheWitnessKnows) {
  EXPECT_EQ(SalvageWithRubbishFrom(begins_at_ - 100, whole_.size()), 1);
}

TEST_F(LastCommit, DamageBeforeItIsNamedExactly) {
  EXPECT_EQ(SalvageWithRubbishFrom(begins_at_ - 600, begins_at_ - 590), 0);
}

// A closed store with tables, blob files and a write-ahead file, for each test to copy and damage.
class DamagedFile : public DiskFault {
 protected:
  void SetUp() override {
    DiskFault::SetUp();
    story_.Close();
    for (const std::string& file : {kReserveFile, kCommandReserveFile}) fs::remove(folder_ / file);
  }

  // Does as the relay does. Returns how many ranges are gone.
  int Survive(const std::function<void(const fs::path&)>& harm) {
    const testing::Scratch copy;
    fs::copy(folder_.path(), copy.path());
    harm(copy.path());
    testing::FailingDisk quick(copy.path());
    Status status = story_.Open(copy.path(), quick.env());
    std::vector<Skip> damaged;
    if (status.ok()) status = story_.Verify(damaged);
    if (status.ok()) status = story_.Compact();
    if (IsStoreDamage(status)) {
      story_.Close();
      ++salvages_;
      status = Salvage({copy.path(), kCap, false, quick.env()}, Keep::kWhatIsDamaged).status();
      if (status.ok()) status = story_.Open(copy.path(), quick.env());
    }
    EXPECT_EQ(status, Ok());
    const int named = status.ok() ? story_.ExpectConserved() : -1;
    story_.Close();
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

TEST_F(DamagedFile, AByteOfTheWriteAheadFileCostsAtMostOneBlock) {
  FlipInEvery(".log", 37, 1);
  EXPECT_GT(salvages_, 100);
}

TEST_F(DamagedFile, AByteOfATableOrBlobFileCostsAtMostOneBlock) {
  FlipInEvery(".sst", 43, 1);
  FlipInEvery(".blob", 23, 1);
  EXPECT_GT(salvages_, 20);
}

TEST_F(DamagedFile, AByteOfAnyOtherFileCostsNothing) {
  FlipInEvery("MANIFEST", 7, 0);
  FlipInEvery("CURRENT", 1, 0);
  EXPECT_GT(salvages_, 100);
  for (const char* kind : {"witness", "OPTIONS", "IDENTITY"}) FlipInEvery(kind, 2001, 0);
}

TEST_F(DamagedFile, ARecordThatClaimsToBeOfARecycledFileHangsNothing) {
  for (const auto& file : fs::directory_iterator(folder_.path())) {
    const std::string name = file.path().filename();
    if (!name.starts_with("MANIFEST") && !name.ends_with(".log")) continue;
    std::string bytes = testing::Slurp(file.path());
    const std::size_t second =
        7 + static_cast<std::uint8_t>(bytes.at(4)) + 256 * static_cast<std::uint8_t>(bytes.at(5));
    bytes.at(second + 6) = 5;
    EXPECT_EQ(Survive([&](const fs::path& copy) { ASSERT_OK(ReplaceFile(copy / name, bytes)); }),
              0);
  }
  EXPECT_GE(salvages_, 2);
}

TEST_F(DamagedFile, AManifestThatIsCutShortCostsNothing) {
  for (const auto& file : fs::directory_iterator(folder_.path())) {
    const std::string name = file.path().filename();
    for (std::uintmax_t size = 0; name.starts_with("MANIFEST") && size < file.file_size();
         size += 13) {
      SCOPED_TRACE(size);
      ASSERT_EQ(Survive([&](const fs::path& copy) { fs::resize_file(copy / name, size); }), 0);
    }
  }
  EXPECT_GT(salvages_, 50);
}

TEST_F(DamagedFile, AMissingFileNeverMakesAnEmptyLog) {
  for (const auto& file : fs::directory_iterator(folder_.path())) {
    const fs::path name = file.path().filename();
    SCOPED_TRACE(name);
    if (HoldsRecords(name)) continue;
    EXPECT_EQ(Survive([&](const fs::path& copy) { fs::remove(copy / name); }), 0);
  }
  EXPECT_EQ(salvages_, 2);
}

TEST_F(DamagedFile, BlocksOfNoKnownLaneAreCountedAndKept) {
  for (const auto& file : fs::directory_iterator(folder_.path())) {
    if (file.path().extension() != ".blob") fs::remove(file.path());
  }

  const Salvaged salvaged = Must(Salvage({folder_.path(), kCap}, Keep::kWhatIsDamaged));
  EXPECT_EQ(salvaged.unplaced_blocks, 1);
  EXPECT_EQ(salvaged.original.filename(), "original-1");
  EXPECT_GT(testing::FolderBytes(salvaged.original), kBlockEvents * 500);
}

TEST_F(DamagedFile, AnInterruptedSalvageIsFinishedByTheNext) {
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
