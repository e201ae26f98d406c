// A loss of unknown size never passes for a count of events.
#include "tests/simulation/scenario.h"

namespace forebay::simulation {
namespace {

using ::testing::HasSubstr;
using UnknownLoss = Scenario;

TEST_F(UnknownLoss, ItsCauseSaysSoWhateverItsReasonSays) {
  EXPECT_EQ(relay::DescribeCause({.cause = SkipCause::kUnknownCount, .reason = "it was away"}),
            "it was away (an unknown number of events)");
  EXPECT_EQ(relay::DescribeCause(
                {.cause = SkipCause::kUnknownCount, .reason = "an unknown number never came"}),
            "an unknown number never came");
  // The fleet's views find the end of a hub by these words.
  EXPECT_THAT(relay::DescribeCause({.cause = SkipCause::kSourceRecreated}),
              ::testing::MatchesRegex("the hub was re-created.*an unknown number.*"));
}

TEST_F(UnknownLoss, OldOnesGetASummaryOfTheirOwn) {
  constexpr int kLosses = 17'000;
  settings.max_size = 1 << 20;
  settings.has_store = false;
  StartHealthy();
  disk.on_synced = [](auto /*batch*/) {};  // the auditor would find these losses invented
  const storage::Lane lane = LaneOf(kHttp);
  for (int i = 0; i < kLosses; ++i) {
    const SkipCause cause = i % 2 == 0 ? SkipCause::kUnknownCount : SkipCause::kEvicted;
    context().log.Stage([&](storage::Change& change) {
      context().ledger.losses.Record(change, {SkipOf(lane, cause, {2 * i, 2 * i}, i)});
    });
    if (i % 20 == 0) Step(3s);
  }
  RunFor(5s);
  std::int64_t known = 0;
  std::vector<std::string> unknown_summaries;
  for (const storage::Skip& loss : Losses()) {
    known += loss.known_events();
    if (loss.summary() && loss.size_unknown())
      unknown_summaries.push_back(relay::DescribeCause(loss));
  }
  EXPECT_EQ(known, kLosses / 2);
  EXPECT_THAT(unknown_summaries, ElementsAre(HasSubstr("an unknown number of events in this")));
}

}  // namespace
}  // namespace forebay::simulation
