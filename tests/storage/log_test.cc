#include "storage/log/log.h"

#include "relay/space/truncation.h"
#include "storage/rocks/rocks_engine.h"
#include "tests/support/memory_engine.h"
#include "tests/support/test_log.h"

namespace forebay::storage {
namespace {

using testing::Acknowledge;
using testing::Append;
using testing::BlockOf;
using testing::LoadBlock;
using testing::Must;
using testing::OpenLane;

Status TruncateAndCompact(Log& log) {
  relay::Truncate(log, {});
  return log.Compact(log.reader().Spaces());
}

class LogTest : public ::testing::Test {
 protected:
  void Open(Consumers consumers = {}) {
    log_ = Must(
        Log::Open(std::make_unique<testing::MemoryEngine>(disk_), {"id", std::move(consumers)}));
  }
  void SetUp() override {
    Open();
    lane_ = OpenLane(*log_, {.source = "a", .partition = "0"});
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
    Append(*log_, lane_, BlockOf(after, after + 10));
  EXPECT_EQ(lane().durable.sequence, -1);
  ASSERT_OK(log_->Commit());
  EXPECT_EQ(disk_.syncs, syncs + 1);
  disk_.CutPower();
  Open();
  EXPECT_EQ(lane().durable.sequence, 99);
  EXPECT_EQ(Must(log_->reader().Pending(lane())).events, 100);
}

TEST_F(LogTest, AFailedCommitShowsNothingAndIsWrittenAfresh) {
  Append(*log_, lane_, BlockOf(-1, 9));
  disk_.fault = [] { return Fail(Code::kUnavailable, "I/O error"); };
  EXPECT_FALSE(log_->Commit().ok());
  EXPECT_EQ(lane().durable.sequence, -1);
  disk_.fault = [] { return Ok(); };
  ASSERT_OK(log_->Commit());
  disk_.CutPower();
  Open();
  Block block;
  ASSERT_OK(LoadBlock(*log_, lane(), -1, block));
  EXPECT_EQ(block.After(4).front().bytes, testing::RandomBytes(8, 5));
}

TEST_F(LogTest, TruncationKeepsABlockThatIsOnlyPartlyAcknowledged) {
  Append(*log_, lane_, BlockOf(-1, 9));
  Append(*log_, lane_, BlockOf(9, 19));
  ASSERT_OK(log_->Commit());
  Acknowledge(*log_, lane_, 18);
  ASSERT_OK(TruncateAndCompact(*log_));
  EXPECT_FALSE(log_->reader().Locate(lane(), 8).ok());
  EXPECT_EQ(Must(log_->reader().Locate(lane(), 18)).extent.after, 9);
  EXPECT_EQ(Must(log_->reader().Pending(lane())).events, 1);
}

TEST_F(LogTest, TruncationFollowsTheLowestCursor) {
  Append(*log_, lane_, BlockOf(-1, 9));
  Append(*log_, lane_, BlockOf(9, 19));
  ASSERT_OK(log_->Commit());
  Open({{"a", {Consumer{"alarms"}}}});
  Acknowledge(*log_, lane_, 19);
  Acknowledge(*log_, lane_, 9, "alarms");
  ASSERT_OK(TruncateAndCompact(*log_));
  Open({{"a", {Consumer{"alarms"}}}});
  EXPECT_EQ(lane().cursor("").acked.sequence, 19);
  EXPECT_EQ(lane().truncated.sequence, 9);
  EXPECT_EQ(Must(log_->reader().Pending(lane())).events, 10);
}

TEST(Cursor, RangesAcknowledgedAheadMergeAndAreForgottenOncePassed) {
  Cursor cursor;
  for (const Sequence sequence : {7, 3, 5, 4}) cursor.AddAhead({sequence, sequence});
  EXPECT_EQ(cursor.ahead, (std::vector<Range>{{3, 5}, {7, 7}}));
  cursor.MoveTo(5);
  EXPECT_EQ(cursor.ahead, (std::vector<Range>{{7, 7}}));
}

TEST(LaneState, AnEndedLaneNeverMovesAgain) {
  using enum LaneState;
  for (const LaneState to : {kOpen, kHandedOver, kSuperseded, kRetired}) {
    EXPECT_TRUE(MayMove(kOpen, to) && MayMove(kHandedOver, to));
    EXPECT_FALSE(MayMove(kSuperseded, to) || MayMove(kRetired, to));
  }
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
  const auto log = Must(Log::Open(Must(OpenRocksEngine({folder.path(), kCap})), {}));
  const std::array lanes = {OpenLane(*log, {.source = "a"}), OpenLane(*log, {.source = "a"})};
  for (Sequence after = -1; after < 199; ++after) {
    Append(*log, lanes[0], BlockOf(after, after + 1, 2'000));
    Append(*log, lanes[1], BlockOf(after, after + 1, 100'000));
    ASSERT_OK(log->Commit());
  }
  EXPECT_GT(testing::FolderBytes(folder.path()), 20'000'000);
  Acknowledge(*log, lanes[1], 199);
  ASSERT_OK(TruncateAndCompact(*log));
  EXPECT_LT(testing::FolderBytes(folder.path()), 3'000'000);
  const Lane still = log->Find(lanes[0]).value();
  Block block;
  for (Sequence after = -1; after < 199; ++after) {
    ASSERT_OK(LoadBlock(*log, still, after, block));
  }
}

}  // namespace
}  // namespace forebay::storage
