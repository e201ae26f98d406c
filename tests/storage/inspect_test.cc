#include "storage/log/inspect.h"

#include "relay/space/truncation.h"
#include "storage/export/export_file.h"
#include "tests/support/memory_engine.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

using storage::Sequence;

constexpr std::int64_t kHourUs = 3'600'000'000;
const storage::Origin kOrigin{"s", "http", {"", "s"}, "0"};

// Block i has the sequence numbers 10i to 10i + 9, and was received at time 100i.
storage::SealedBlock BlockNumber(int i) {
  storage::BlockBuilder block(10 * i - 1);
  for (int j = 0; j < 10; ++j) block.Add(10 * i + j, "event");
  return block.Seal(100 * i);
}

class Kept : public ::testing::Test {
 protected:
  void SetUp() override {
    Reopen(kHourUs);
    OpenLane(*log_, kOrigin);
    for (int i = 0; i < 50; ++i) Append(*log_, 1, BlockNumber(i));
    ASSERT_OK(log_->Commit());
  }
  void Reopen(std::int64_t keep_us) {
    log_ = Must(storage::Log::Open(std::make_unique<MemoryEngine>(disk_), {}));
    keep_us_ = keep_us;
  }
  Sequence TruncatedAt(std::int64_t now_us, bool short_of_space = false) {
    relay::Truncate(*log_, {keep_us_, now_us, short_of_space});
    EXPECT_EQ(log_->Commit(), Ok());
    return log_->Find(1)->truncated.sequence;
  }

  bool HasExpired(std::int64_t now_us) const {
    return relay::KeepsDelivered(log_->Lanes(), {keep_us_, now_us}, /*expired_only=*/true);
  }

  std::int64_t keep_us_ = 0;
  MemoryDisk disk_;
  std::unique_ptr<storage::Log> log_;
};

TEST_F(Kept, TheTimeRunsFromTheAckAndOutlivesARestart) {
  Acknowledge(*log_, 1, 99);
  EXPECT_EQ(TruncatedAt(10 * kHourUs), -1);
  Acknowledge(*log_, 1, 199);
  EXPECT_EQ(TruncatedAt(10 * kHourUs + kHourUs / 2), -1);
  Reopen(kHourUs);
  EXPECT_FALSE(HasExpired(11 * kHourUs - 1));
  EXPECT_TRUE(HasExpired(11 * kHourUs));
  EXPECT_EQ(TruncatedAt(11 * kHourUs), 99);
  Reopen(0);
  EXPECT_EQ(TruncatedAt(11 * kHourUs), 199);
}

TEST_F(Kept, AShortageTakesTheOldestFirstAndNothingThatIsPending) {
  Acknowledge(*log_, 1, 399);
  EXPECT_EQ(TruncatedAt(0, true), 199);
  for (int round = 0; round < 10; ++round) TruncatedAt(0, true);
  EXPECT_EQ(TruncatedAt(100 * kHourUs, true), 399);
  EXPECT_FALSE(relay::KeepsDelivered(log_->Lanes(), {}, /*expired_only=*/false));
}

TEST_F(Kept, SeekingFindsTheFirstBlockOfEachTime) {
  Reopen(0);
  Acknowledge(*log_, 1, 44);
  ASSERT_OK(log_->Commit());
  const storage::Lane stale = *log_->Find(1);
  EXPECT_EQ(TruncatedAt(0), 44);
  for (std::int64_t time = 450; time < 5100; time += 50) {
    const Sequence expected = std::min<Sequence>(499, (time + 99) / 100 * 10 - 1);
    EXPECT_EQ(Must(storage::SeekTime(*log_, *log_->Find(1), time)), expected) << time;
    EXPECT_EQ(Must(storage::SeekTime(*log_, stale, time)), expected) << time;
  }
  std::vector<Sequence> ends;
  ASSERT_OK(storage::Walk(*log_, stale, -1, 60, [&](const storage::SealedBlock& block) {
    ends.push_back(block.extent.last);
    return true;
  }));
  EXPECT_THAT(ends, ElementsAre(49, 59, 69));
}

TEST(ExportFile, NoChangedByteAndNoCutGoesUnnoticed) {
  const Scratch folder;
  storage::ExportWriter writer = Must(storage::ExportWriter::Create(folder / "x"));
  for (int i = 0; i < 3; ++i) ASSERT_OK(writer.Add({7, kOrigin, {}, BlockNumber(i)}));
  EXPECT_FALSE(std::filesystem::exists(folder / "x"));
  ASSERT_OK(writer.Finish());
  const std::string whole = Slurp(folder / "x");
  int blocks = 0;
  const auto read = [&](const std::string& bytes) {
    return Must(storage::ExportReader::Open(folder.Write("y", bytes)))
        .Read([&](const storage::ExportedBlock& exported, const storage::Block& /*block*/) {
          blocks += exported.lane == 7 && exported.origin == kOrigin ? 1 : 0;
          return Ok();
        })
        .code();
  };
  EXPECT_EQ(read(whole), Code::kOk);
  EXPECT_EQ(blocks, 3);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 0x10;
    EXPECT_EQ(read(changed), Code::kDataLoss) << at;
    EXPECT_EQ(read(whole.substr(0, at)), Code::kDataLoss) << at;
  }
  EXPECT_EQ(read(whole + whole), Code::kDataLoss);
  const std::size_t head = whole.find('\n') + 1;
  const std::size_t first = 4 + static_cast<unsigned char>(whole[head]) +
                            256 * static_cast<unsigned char>(whole[head + 1]);
  EXPECT_EQ(read(whole.substr(0, head) + whole.substr(head + first)), Code::kDataLoss);
}

}  // namespace
}  // namespace forebay::testing
