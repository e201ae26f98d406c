#include "rows/table/encoder.h"

#include "rows/route/router.h"
#include "sources/http/event.h"
#include "tests/rows/fake_catalog.h"
#include "tests/support/config_text.h"
#include "tests/support/memory_engine.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

using Kind = config::ColumnType::Kind;

class Encoder : public ::testing::Test {
 protected:
  void OpenStream(const std::string& schema) {
    const config::Source source = Must(SourceWith(kHttpKeys + "schema = " + schema));
    encoder_ = rows::MakeEncoder(core_->context(), app::EventFormats(), source, catalog_);
    split_ = rows::SplitEventsOf(app::EventFormats(), source)();
    ASSERT_TRUE(Must(encoder_->Prepare()));
  }
  Code Add(const std::string& body) {
    const storage::Origin origin{"s", "http"};
    const std::string event = http::Encode(http::HttpEvent{"run", "", body});
    const auto batch = encoder_->NewBatch(0);
    split_->Open(origin, {0, event}, relay::SplitEvent::kAnyRoom);
    encoder_->Open(origin, *split_);
    return batch->Add(0).code();
  }

  ManualClock clock_;
  MemoryDisk disk_;
  std::unique_ptr<relay::Core> core_ =
      Must(OpenCore(std::make_unique<MemoryEngine>(disk_), clock_, {1 << 30}));
  FakeCatalog catalog_{clock_};
  std::unique_ptr<relay::RowEncoder> encoder_;
  std::unique_ptr<relay::SplitEvent> split_;
};

TEST_F(Encoder, ANumberIsNotSentToATimestampColumnThoughTheCatalogIsDown) {
  catalog_.EndLook({{"at", {Kind::kTimestamp}}}, /*current=*/false);
  OpenStream("{ at = 'bigint' }");
  EXPECT_EQ(Add(R"({"at":1767225600})"), Code::kFailedPrecondition);
}

TEST_F(Encoder, ABacklogOfAnOfflineStartWaitsForAnotherLookAtTheTable) {
  OpenStream("{ at = 'bigint' }");
  EXPECT_EQ(Add(R"({"at":1767225600})"), Code::kUnavailable);
  clock_.now += 10s;
  EXPECT_EQ(Add(R"({"at":1767225600})"), Code::kOk);
}

TEST_F(Encoder, ARefusalHoldsRowsThatNeedANewRescueColumnForFiveMinutes) {
  catalog_.EndLook(
      {{"n", {Kind::kInt}}, {.name = "rest", .type = {Kind::kVariant}, .rescue = true}},
      /*current=*/true);
  OpenStream("{ n = 'bigint', note = 'string' }");
  const auto expect_rescued_rows = [&](Code code) {
    EXPECT_EQ(Add(R"({"n":3000000000})"), code);
    EXPECT_EQ(Add(R"({"note":"x"})"), code);
    EXPECT_EQ(Add(R"({"n":1})"), Code::kOk);
  };
  expect_rescued_rows(Code::kOk);
  encoder_->OnRefused();
  clock_.now += 299s;
  expect_rescued_rows(Code::kFailedPrecondition);
  clock_.now += 1s;
  expect_rescued_rows(Code::kOk);
}

}  // namespace
}  // namespace forebay::testing
