#include "rows/encoder.h"

#include "sources/http/event.h"
#include "tests/support/config_text.h"
#include "tests/support/memory_engine.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

// Its columns have always just been read.
class FreshCatalog final : public relay::Catalog {
 public:
  FreshCatalog(const Clock& clock, std::vector<config::Column> columns)
      : clock_(clock),
        columns_(std::make_shared<const std::vector<config::Column>>(std::move(columns))) {}

  View Latest() const override { return {columns_, true, clock_.Now()}; }
  void Refresh() override {}

 private:
  const Clock& clock_;
  const Columns columns_;
};

TEST(Encoder, ARefusalHoldsRowsThatNeedANewRescueColumnForFiveMinutes) {
  using Kind = config::ColumnType::Kind;
  ManualClock clock;
  MemoryDisk disk;
  const auto core = Must(OpenCore(std::make_unique<MemoryEngine>(disk), clock, {1 << 30}));
  FreshCatalog catalog(
      clock, {{"n", {Kind::kInt}}, {.name = "rest", .type = {Kind::kVariant}, .rescue = true}});
  const auto encoder = rows::MakeEncoder(
      core->context(), app::EventFormats(),
      Must(SourceWith(kHttpKeys + "schema = { n = 'bigint', note = 'string' }")), catalog);
  const auto add = [&](const std::string& body) {
    const storage::Origin origin{"s", "http"};
    const std::string event = http::Encode(http::HttpEvent{"run", "", body});
    const auto batch = encoder->NewBatch(0);
    encoder->Open(origin, {0, event}, /*again=*/false);
    return batch->Add(0).code();
  };
  const auto expect_rescued_rows = [&](Code code) {
    EXPECT_EQ(add(R"({"n":3000000000})"), code);
    EXPECT_EQ(add(R"({"note":"x"})"), code);
    EXPECT_EQ(add(R"({"n":1})"), Code::kOk);
  };
  ASSERT_OK(encoder->Prepare().status());
  expect_rescued_rows(Code::kOk);
  encoder->OnRefused();
  clock.now += 299s;
  expect_rescued_rows(Code::kFailedPrecondition);
  clock.now += 1s;
  expect_rescued_rows(Code::kOk);
}

}  // namespace
}  // namespace forebay::testing
