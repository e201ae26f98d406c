#include "storage/log/log.h"

#include "storage/rocks/rocks_engine.h"
#include "tests/support/basics.h"
#include "tests/support/memory_engine.h"

namespace forebay::storage {
namespace {

using testing::Must;

SealedBlock BlockOf(Sequence after, Sequence last, std::size_t event_bytes = 8) {
  BlockBuilder block(after);
  for (Sequence s = after + 1; s <= last; ++s) block.Add(s, testing::RandomBytes(event_bytes, s));
  return block.Seal(after);
}

class LogTest : public ::testing::Test {
 protected:
  void Open() {
    log_ = Must(Log::Open(std::make_unique<testing::MemoryEngine>(disk_),
                          {.max_size = 16 << 20, .sources = {"a", "b"}, .id_if_new = "id"}));
  }
  void SetUp() override {
    Open();
    lane_ = log_->OpenLanes({{{.source = "a", .partition = "0"}}}).front();
    ASSERT_OK(log_->Commit());
  }
  Lane lane() const { return log_->Find(lane_).value(); }

  testing::MemoryDisk disk_;
  std::unique_ptr<Log> log_;
  LaneId lane_ = 0;
};

TEST_F(LogTest, WaitingBlocksShareOneSyncAndAreDurableOnlyAfterIt) {
  const int syncs = disk_.syncs;
  for (Sequence after = -1; after < 99; after += 10)
    ASSERT_OK(log_->Append(lane_, BlockOf(after, after + 10)));
  EXPECT_EQ(lane().durable.sequence, -1);
  ASSERT_OK(log_->Commit());
  EXPECT_EQ(disk_.syncs, syncs + 1);
  disk_.CutPower();
  Open();
  EXPECT_EQ(lane().durable.sequence, 99);
  EXPECT_EQ(Must(log_->reader().Pending(lane())).events, 100);
}

TEST_F(LogTest, AFailedCommitShowsNothingAndIsWrittenAfresh) {
  ASSERT_OK(log_->Append(lane_, BlockOf(-1, 9)));
  disk_.fault = [] { return Fail(Code::kUnavailable, "I/O error"); };
  EXPECT_FALSE(log_->Commit().ok());
  EXPECT_EQ(lane().durable.sequence, -1);
  disk_.fault = [] { return Ok(); };
  ASSERT_OK(log_->Commit());
  disk_.CutPower();
  Open();
  Block block;
  ASSERT_OK(log_->reader().Load(lane(), Must(log_->reader().Locate(lane(), -1)), block));
  EXPECT_EQ(block.After(4).front().bytes, testing::RandomBytes(8, 5));
}

TEST_F(LogTest, TruncationKeepsABlockThatIsOnlyPartlyAcknowledged) {
  ASSERT_OK(log_->Append(lane_, BlockOf(-1, 9)));
  ASSERT_OK(log_->Append(lane_, BlockOf(9, 19)));
  ASSERT_OK(log_->Commit());
  log_->Acknowledge(lane_, {.acked = {18}});
  ASSERT_OK(log_->Reclaim());
  EXPECT_FALSE(log_->reader().Locate(lane(), 8).ok());
  EXPECT_EQ(Must(log_->reader().Locate(lane(), 18)).after, 9);
  EXPECT_EQ(Must(log_->reader().Pending(lane())).events, 1);
}

TEST_F(LogTest, OneSourceCannotTakeTheOthersReserve) {
  for (Sequence after = -1; log_->RoomFor("a") != Room::kFull; ++after) {
    ASSERT_OK(log_->Append(lane_, BlockOf(after, after + 1, 100'000)));
    ASSERT_OK(log_->Commit());
    log_->Measure();
  }
  EXPECT_EQ(log_->RoomFor("b"), Room::kOpen);
  EXPECT_GT(log_->budget().Room("b"), 2'900'000);
  const Sequence last = lane().durable.sequence;
  EXPECT_EQ(log_->Append(lane_, BlockOf(last, last + 1, 2 << 20)).code(), Code::kResourceExhausted);
}

TEST(Block, MayHoldNoEvent) {
  BlockBuilder builder(4);
  builder.PassThrough(9);
  Block block;
  ASSERT_OK(block.Open(builder.Seal(1).bytes));
  EXPECT_EQ(block.extent(), (Extent{4, 9, 0, 1}));
}

TEST(Block, AnyFlippedByteIsNoticed) {
  const std::string stored = BlockOf(-1, 5).bytes;
  Block block;
  ASSERT_OK(block.Open(stored));
  for (std::size_t i = 0; i < stored.size(); ++i) {
    std::string damaged = stored;
    damaged[i] ^= 0x10;
    EXPECT_EQ(block.Open(damaged).code(), Code::kDataLoss) << i;
    EXPECT_TRUE(block.After(-1).empty());
  }
}

TEST(RocksEngine, ALaneThatStandsStillDoesNotPinItsNeighboursSpace) {
  constexpr std::int64_t kCap = 64 << 20;
  const testing::Scratch folder;
  const auto log =
      Must(Log::Open(Must(OpenRocksEngine({folder.path(), kCap})), {.max_size = kCap}));
  const auto lanes = log->OpenLanes({{{.source = "a"}}, {{.source = "a"}}});
  for (Sequence after = -1; after < 199; ++after) {
    ASSERT_OK(log->Append(lanes[0], BlockOf(after, after + 1, 2'000)));
    ASSERT_OK(log->Append(lanes[1], BlockOf(after, after + 1, 100'000)));
    ASSERT_OK(log->Commit());
  }
  EXPECT_GT(testing::FolderBytes(folder.path()), 20'000'000);
  log->Acknowledge(lanes[1], {.acked = {199}});
  ASSERT_OK(log->Reclaim());
  EXPECT_LT(testing::FolderBytes(folder.path()) - kCap / 16, 3'000'000) << "beside the reserve";
  const Lane still = log->Find(lanes[0]).value();
  Block block;
  for (Sequence after = -1; after < 199; ++after) {
    ASSERT_OK(log->reader().Load(still, Must(log->reader().Locate(still, after)), block));
  }
}

}  // namespace
}  // namespace forebay::storage
