// Berlin's clocks show 02:00 to 02:59 twice on 25 October 2026: from 00:00 UTC, and from 01:00 UTC.
#include <nlohmann/json.hpp>

#include "sources/queue/event.h"
#include "tests/rows/rows_of.h"

namespace forebay::testing {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kMinuteUs = 60 * kMicrosPerSecond;
constexpr std::int64_t kFiveYearsUs = 1826 * kMicrosPerDay;

std::int64_t Utc(const std::string& time) { return *ParseInstant("2026-10-25T" + time + "Z"); }

rows::RowPreview NewPreview(const std::string& schema = "{ at = 'timestamp' }") {
  return Must(rows::PreviewRows(
      app::EventFormats(),
      Must(SourceWith(kHttpKeys + "time_zone = 'Europe/Berlin'\nschema = " + schema)).rows, {}));
}

// One event with a record for each of the local times in `faces`. Returns them in UTC, with a
// question mark for each that is refused.
std::string Send(const rows::RowPreview& preview, const std::string& faces,
                 std::int64_t arrived_us) {
  Json records = Json::array();
  for (const std::string_view face : Split(faces, ' '))
    records.push_back({{"at", fmt::format("2026-10-25 {}", face)}});
  Strings times;
  preview({"s", "http"}, {0, http::Encode(http::HttpEvent{"run", "", records.dump()}), arrived_us},
          [&](std::size_t, const Result<std::string>& row) {
            times.push_back(row.ok() ? FormatMicros(Json::parse(*row)["at"]).substr(11, 5) : "?");
          });
  return Join(times, " ");
}

std::string Resolve(const std::string& faces, const std::string& arrived_utc) {
  return Send(NewPreview(), faces, Utc(arrived_utc));
}

// What Berlin's clocks show so many minutes after 00:00 UTC.
std::string Face(int minutes) {
  const int face = minutes + (minutes < 60 ? 120 : 60);
  return fmt::format("{:02}:{:02}", face / 60, face % 60);
}
std::int64_t At(int minutes) { return Utc("00:00") + minutes * kMinuteUs; }
std::string InUtc(int minutes) { return FormatMicros(At(minutes)).substr(11, 5); }

TEST(RepeatedHour, LiveReadingsAreAllResolvedAlsoBesideASlowClock) {
  const rows::RowPreview preview = NewPreview();
  for (int minute = -90; minute < 150; ++minute) {
    EXPECT_THAT(Send(preview, Face(minute - 12), At(minute)),
                ::testing::AnyOf(InUtc(minute - 12), "?"));
    EXPECT_EQ(Send(preview, Face(minute), At(minute) + 2'000'000), InUtc(minute));
    EXPECT_EQ(Send(preview, Face(minute + 2), At(minute)), InUtc(minute + 2));
  }
}

TEST(RepeatedHour, ALoneReadingIsResolvedOnlyWhereItsArrivalLeavesNoDoubt) {
  EXPECT_EQ(Resolve("02:30", "01:10"), "00:30");
  EXPECT_EQ(Resolve("02:30", "01:20"), "?");  // late, or from a clock that is fast
  EXPECT_EQ(Resolve("02:30", "01:50"), "?");
  EXPECT_EQ(Resolve("02:30", "06:00"), "?");
  for (const std::int64_t error_us : {-kFiveYearsUs, kFiveYearsUs})
    EXPECT_EQ(Send(NewPreview(), "02:30", Utc("01:30") + error_us), "?");
}

TEST(RepeatedHour, TheOrderWithinAnEventResolvesItWhateverTheRelaysClock) {
  for (const auto& [faces, utc] : std::map<std::string, std::string>{
           {"01:30 02:00 02:30 02:00 02:30 03:00", "23:30 00:00 00:30 01:00 01:30 02:00"},
           {"03:00 02:30 02:00 02:30 02:00 01:30", "02:00 01:30 01:00 00:30 00:00 23:30"},
           {"01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"},
           {"02:50 02:55 02:00 02:05", "00:50 00:55 01:00 01:05"},
           {"02:55 02:55 02:00 02:00 02:05 02:05", "00:55 00:55 01:00 01:00 01:05 01:05"},
           {"01:10 02:07 02:48 02:03 03:40", "23:10 00:07 00:48 01:03 02:40"},
           {"01:50 02:00 02:10", "23:50 00:00 00:10"},
           {"02:40 02:50 03:00", "01:40 01:50 02:00"},
           {"01:50 02:00 02:10 01:50 02:00 02:10", "23:50 00:00 00:10 23:50 00:00 00:10"}}) {
    for (const std::int64_t late_us : {std::int64_t{0}, -kFiveYearsUs, kFiveYearsUs})
      EXPECT_EQ(Send(NewPreview(), faces, Utc("09:00") + late_us), utc) << faces;
  }
}

TEST(RepeatedHour, AnOrderThatProvesNothingResolvesNothing) {
  EXPECT_EQ(Resolve("02:10 02:20 02:30", "09:00"), "? ? ?");
  EXPECT_EQ(Resolve("02:50 02:10", "09:00"), "? ?");
  EXPECT_EQ(Resolve("02:00 02:30 02:00 02:30", "09:00"), "? ? ? ?");  // perhaps two devices
  EXPECT_EQ(Resolve("01:00 01:00 02:00 02:00", "09:00"), "23:00 23:00 ? ?");
  EXPECT_EQ(Resolve("01:40 02:31 02:30 03:20", "09:00"), "23:40 ? ? 02:20");
  EXPECT_EQ(Resolve("01:50 01:52 02:20", "09:00"), "23:50 23:52 ?");
}

TEST(RepeatedHour, ABatchIsResolvedByItsNewestReading) {
  EXPECT_EQ(Resolve("02:00 02:20 02:40", "01:00"), "00:00 00:20 00:40");
  EXPECT_EQ(Resolve("02:00 02:20 02:40", "01:41"), "01:00 01:20 01:40");
  EXPECT_EQ(Resolve("02:59 02:00", "01:00"), "00:59 01:00");
  // A backlog, whose reading of 02:20 happens to look live.
  EXPECT_EQ(Resolve("02:00 02:20 02:40", "01:20"), "00:00 00:20 00:40");
}

TEST(RepeatedHour, ABacklogOfSingleReadingsNeverGetsAWrongTime) {
  for (int upload = 60; upload < 130; ++upload) {
    const rows::RowPreview preview = NewPreview();
    for (int minute = -30; minute < upload; ++minute) {
      ASSERT_THAT(Send(preview, Face(minute), At(upload) + minute * 100'000),
                  ::testing::AnyOf(InUtc(minute), "?"))
          << upload;
    }
  }
}

TEST(RepeatedHour, ARelayWhoseClockIsOffGivesNoWrongTime) {
  for (int error = -130; error <= 130; ++error) {
    const rows::RowPreview preview = NewPreview();
    for (int minute = -10; minute < 130; ++minute) {
      ASSERT_THAT(Send(preview, Face(minute), At(minute + error)),
                  ::testing::AnyOf(InUtc(minute), "?"))
          << error;
    }
  }
}

TEST(RepeatedHour, AQueuesOwnTimeCountsAndNotTheRelays) {
  const std::string event = queue::Encode(queue::QueueEvent{
      .id = "m", .inserted_at_us = Utc("00:30"), .text = R"({"at":"2026-10-25 02:30"})"});
  std::string row;
  NewPreview()({"s", "queue"}, {0, event, Utc("01:30")},
               [&](std::size_t, const Result<std::string>& made) { row = Must(made); });
  EXPECT_EQ(Json::parse(row)["at"], Utc("00:30"));
}

TEST(RepeatedHour, TimesInAnArrayAreASeriesAndASkippedTimeIsRefused) {
  const rows::RowPreview preview = NewPreview("{ at = 'array<timestamp>' }");
  const Strings rows =
      RowsOf(preview, R"({"at":["2026-10-25 02:50","2026-10-25 02:55","2026-10-25 02:00"]})");
  EXPECT_EQ(Json::parse(rows.at(0))["at"], Json({At(50), At(55), At(60)}));
  EXPECT_THAT(RowsOf(preview, R"({"at":["2026-03-29 02:30"]})"), ElementsAre(Bad("skipped")));
}

}  // namespace
}  // namespace forebay::testing
