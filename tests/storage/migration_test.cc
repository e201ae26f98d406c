// A store of format 1 becomes one of format 2 with its first commit, whatever happens meanwhile.
#include "storage/log/inspect.h"
#include "storage/rocks/rocks_engine.h"
#include "storage/salvage/salvage.h"
#include "tests/storage/failing_disk.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

constexpr std::int64_t kMigrationCap = 16 << 20;

class Migration : public ::testing::Test {
 protected:
  static void CopyTheReleasedStore(const Scratch& folder) {
    std::filesystem::copy(InProject("tests/fixtures/release-0.1.0/log"), folder.path());
  }

  Result<std::unique_ptr<relay::Core>> Open(const Scratch& folder, FailingDisk& disk) const {
    ASSIGN_OR_RETURN(auto engine,
                     storage::OpenRocksEngine(
                         {.folder = folder.path(), .max_size = kMigrationCap, .env = disk.env()}));
    return OpenCore(std::move(engine), clock_, {kMigrationCap});
  }

  // Rewrites every lane's record, as a relay's first minutes do.
  static Status Migrate(relay::Core& core) {
    storage::Log& log = core.context().log;
    for (const storage::Lane& lane : log.Lanes()) {
      log.Stage([&](storage::Change& change) { change.Edit(lane.id, storage::Sync::kYes); });
      RETURN_IF_ERROR(log.Commit());
    }
    return log.Compact(log.reader().Spaces());
  }

  // Every pending event, dead letter and loss record.
  static std::vector<std::string> Contents(relay::Core& core) {
    const relay::Context context = core.context();
    std::vector<std::string> lines;
    for (const storage::Lane& lane : context.log.Lanes()) {
      storage::Block block;
      for (storage::Sequence after = lane.acked(); after < lane.durable.sequence;
           after = block.extent().last) {
        const Status loaded = LoadBlock(context.log, lane, after, block);
        if (!loaded.ok()) return {Message(loaded)};
        for (const storage::Event& event : block.After(after))
          lines.push_back(fmt::format("{}:{} {}", lane.id, event.sequence, event.bytes));
      }
    }
    Must(context.ledger.dead_letters.List({}, {}, [&](const relay::DeadLetter& letter) {
      lines.push_back(letter.event == nullptr
                          ? "damaged"
                          : letter.listing.reason + std::string(letter.event->bytes));
    }));
    EXPECT_EQ(context.ledger.losses.ForEach([&](const storage::Skip& loss) {
      lines.push_back(
          fmt::format("lost {} to {}: {}", loss.first, loss.last, relay::DescribeCause(loss)));
      return Ok();
    }),
              Ok());
    return lines;
  }

  std::vector<std::string> ReleasedContents() const {
    const Scratch folder;
    CopyTheReleasedStore(folder);
    FailingDisk disk(folder.path());
    return Contents(*Must(Open(folder, disk)));
  }

  ManualClock clock_;
};

TEST_F(Migration, SurvivesAPowerCutAtEveryCall) {
  const std::vector<std::string> released = ReleasedContents();
  ASSERT_GE(released.size(), 20);
  bool cut = true;
  for (std::int64_t calls = 0; cut && !HasFailure(); ++calls) {
    SCOPED_TRACE(calls);
    const Scratch folder;
    CopyTheReleasedStore(folder);
    FailingDisk disk(folder.path());
    disk.CutPowerAfter(calls);
    if (const auto core = Open(folder, disk); core.ok()) Migrate(**core).IgnoreError();
    cut = disk.power_is_cut();
    disk.CutPowerAfter(0);
    disk.Reboot(calls);
    auto core = Open(folder, disk);
    const bool salvaged = disk.SalvageIfTornIntoRubbish(core.status(), kMigrationCap);
    if (salvaged) core = Open(folder, disk);
    ASSERT_OK(core.status());
    // A salvage can bring back a dead letter that had been retried.
    EXPECT_THAT(Contents(**core), ::testing::IsSupersetOf(released));
    EXPECT_TRUE(salvaged || Contents(**core) == released);
    EXPECT_EQ(Migrate(**core), Ok());
  }
}

TEST_F(Migration, ASalvageReadsAReleasedStoreWhole) {
  const Scratch folder;
  CopyTheReleasedStore(folder);
  EXPECT_THAT(
      Must(storage::Salvage({folder.path(), kMigrationCap}, storage::Keep::kWhatIsDamaged)).missing,
      IsEmpty());
  FailingDisk disk(folder.path());
  EXPECT_THAT(Contents(*Must(Open(folder, disk))), ::testing::IsSupersetOf(ReleasedContents()));
}

TEST_F(Migration, NeedsNoRoomOnTheVolume) {
  const Scratch folder;
  CopyTheReleasedStore(folder);
  FailingDisk disk(folder.path());
  disk.SetQuota(0);
  const auto core = Must(Open(folder, disk));
  EXPECT_EQ(Contents(*core), ReleasedContents());
  EXPECT_EQ(Migrate(*core).code(), Code::kResourceExhausted);
  disk.SetQuota(1 << 30);
  ASSERT_OK(Migrate(*core));
  EXPECT_EQ(Contents(*core), ReleasedContents());
}

TEST_F(Migration, TheVersionChangesWithTheFirstCommitAndNotBefore) {
  const Scratch folder;
  CopyTheReleasedStore(folder);
  FailingDisk disk(folder.path());
  const auto core = Must(Open(folder, disk));
  const auto stored_version = [&] {
    storage::KeyRange keys = storage::AllKeys(storage::Tag::kStore);
    return Must(core->context().log.reader().Scan(storage::kMetaSpace, keys, 1,
                                                  &storage::DecodeStore))
        .at(0)
        .format_version;
  };
  EXPECT_EQ(stored_version(), 1);
  // Opening a lane would write the store's record anyway.
  const storage::LaneId lane = core->context().log.Lanes().at(0).id;
  core->context().log.Stage([lane](storage::Change& change) { change.Edit(lane); });
  ASSERT_OK(core->context().log.Commit());
  EXPECT_EQ(stored_version(), 2);
}

}  // namespace
}  // namespace forebay::testing
