// A source's state follows it through a rename, and leaves the log with it.
#include "relay/ledger/departed.h"
#include "relay/ledger/source_state.h"
#include "tests/support/memory_engine.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

class StateOfASource : public ::testing::Test {
 protected:
  // Runs a source that remembers `value` on two topics.
  void RunOnce(const std::string& source, const std::string& value) {
    context_.ledger.lanes.OpenOrContinue({source, "kind", {"", source}, "0"});
    for (const char* topic : {"one", "two"}) {
      const storage::Mutation put = relay::SourceState(log_, source).Open(topic).Put({7, value});
      log_.Stage([&](storage::Change& change) { change.Write(put); });
    }
    ASSERT_OK(log_.Commit());
  }
  // It reads the keys that Forebay 0.2.0 wrote too.
  std::string Remembered(const std::string& source) {
    EXPECT_TRUE(log_.Commit().ok());
    std::string all;
    for (const char* topic : {"one", "two"}) {
      const auto add = [&](const storage::Memo& memo) { all += memo.value; };
      EXPECT_TRUE(storage::Memos::Of(topic, source).ForEach(log_.reader(), add).ok());
    }
    return all;
  }
  std::int64_t StoredMemos() {
    EXPECT_TRUE(log_.Commit().ok());
    return std::ranges::count_if(disk_.current[storage::kMetaSpace], [](const auto& entry) {
      return storage::TagOf(entry.first) == storage::Tag::kMemo;
    });
  }

  MemoryDisk disk_;
  ManualClock clock_;
  const std::unique_ptr<relay::Core> core_ =
      Must(OpenCore(std::make_unique<MemoryEngine>(disk_), clock_, {1 << 30}));
  const relay::Context context_ = core_->context();
  storage::Log& log_ = context_.log;
};

TEST_F(StateOfASource, ItGoesToTheNewNameAndOnToTheNext) {
  RunOnce("old", "a");
  const std::int64_t memos = StoredMemos();
  Must(context_.ledger.lanes.Reassign("old", "new", {}, /*keep_position=*/true));
  EXPECT_EQ(Remembered("new"), "aa");
  Must(context_.ledger.lanes.Reassign("new", "newer", {}, /*keep_position=*/true));
  EXPECT_EQ(Remembered("newer"), "aa");
  EXPECT_EQ(StoredMemos(), memos);
}

TEST_F(StateOfASource, AnHeirThatHasRunKeepsItsOwn) {
  RunOnce("heir", "b");
  const std::int64_t memos = StoredMemos();
  RunOnce("old", "a");
  Must(context_.ledger.lanes.Reassign("old", "heir", {}, /*keep_position=*/false));
  EXPECT_EQ(Remembered("heir"), "bb");
  EXPECT_EQ(StoredMemos(), memos);
}

TEST_F(StateOfASource, ItIsRemovedWhenTheSourceIsForgotten) {
  for (std::size_t i = 0; i <= relay::kDepartedSourcesRemembered; ++i)
    RunOnce("s" + std::to_string(i), "a");
  const std::int64_t memos = StoredMemos();
  ASSERT_OK(relay::ForgetDepartedSources(context_, {}, {}));
  EXPECT_EQ(Remembered("s0"), "");
  EXPECT_EQ(Remembered("s1"), "aa");
  // Two values and two names of topics have gone, and the order of departure has come.
  EXPECT_EQ(StoredMemos(), memos - 4 + 1);
}

}  // namespace
}  // namespace forebay::testing
