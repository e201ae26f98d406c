#include "base/time_text.h"

#include <random>

#include "base/clock.h"
#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

// The clock face, then any offset in minutes.
std::string Read(const std::string& text, std::optional<DateOrder> order = {}) {
  const Result<WrittenTime> time = ParseTime(text, order);
  if (!time.ok()) return "refused";
  const std::string face = FormatMicros(time->local_us).substr(0, 19);
  return time->offset_us ? fmt::format("{} {}", face, *time->offset_us / 60'000'000) : face;
}

TEST(TimeText, AHyphenAfterTheDateJoinsATimeAndIsNoOffset) {
  for (const char* text : {"2026-03-18-09:30", "2026-03-18-09:30:00", "20260318-093000",
                           "2026/03/18-9:30", "2026-03-18 - 09:30", "18-Mar-2026-09:30"})
    EXPECT_EQ(Read(text), "2026-03-18T09:30:00") << text;
  EXPECT_EQ(Read("18.03.2026-21:30:15", DateOrder::kDayFirst), "2026-03-18T21:30:15");
  EXPECT_EQ(Read("2026-03-18-09:30-05:00"), "2026-03-18T09:30:00 -300");
  EXPECT_EQ(Read("2026-03-18+09:30"), "2026-03-18T00:00:00 570");
}

TEST(TimeText, WhatCouldBeMisreadIsRefused) {
  for (const char* text : {"2026-045",
                           "2026-045T10:00:00Z",
                           "2026045",
                           "2026-0405",
                           "202604-05",
                           "2026-W12-3",
                           "2026-03",
                           "2026-03 09:15",
                           "2026-03-1809:30",
                           "2026-03-18-09",
                           "2026-03-18-0500",
                           "2026-03-18 -09:30",
                           "2026-03-18T09-15",
                           "2026-03-18 09-15-00",
                           "2026-03-18T09:30-15",
                           "2026-03-18T09:30+01:00 PM",
                           "2026-03-18T09:30:60Z",
                           "2026-03-18T9:5",
                           "2026-03-18T13:00 PM",
                           "2026-03-18T24:00:01",
                           "2026-03-18T09:30+01:3",
                           "2026-02-30",
                           "0000-01-01",
                           "26-03-18",
                           "18 Mar 26",
                           "Mar 18 09:30",
                           "18 Marzo 2026",
                           "infinite-future",
                           ""}) {
    for (const DateOrder order : {DateOrder::kDayFirst, DateOrder::kMonthFirst})
      EXPECT_EQ(Read(text, order), "refused") << text;
  }
}

// In brackets, a time misses the short way that the usual spelling takes.
TEST(TimeText, TheUsualSpellingReadsTheSameByTheFormats) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text = round % 2 == 0 ? "2024-02-29T23:50:09.1234567+01:30" : "0001-12-31 00:00:00";
    for (int change = 0; change < 2; ++change)
      text[random() % text.size()] = std::string_view("0123456789-:.Z ")[random() % 15];
    const Result<WrittenTime> plain = ParseTime(text);
    const Result<WrittenTime> bracketed = ParseTime("[" + text + "]");
    ASSERT_EQ(plain.ok(), bracketed.ok()) << text;
    if (!plain.ok()) continue;
    ASSERT_EQ(plain->local_us, bracketed->local_us) << text;
    ASSERT_EQ(plain->offset_us, bracketed->offset_us) << text;
    ++accepted;
  }
  EXPECT_GT(accepted, 1000);
}

TEST(TimeText, ProgramsOwnSpellingsAreRead) {
  for (const char* text :
       {"Wed Mar 18 21:30:00 +0100 2026", "Wed Mar 18 21:30:00 2026 +0100",
        "Wed Mar 18 2026 21:30:00 GMT+0100 (Central European Standard Time)",
        "2026-03-18 21:30:00 +0100 CET", "2026-03-18 21:30:00 +0100 +01",
        "[18/Mar/2026:21:30:00 +0100]", "Wednesday, 18-MAR-2026 21:30 GMT+1",
        "March 18, 2026 at 9:30\u202FPM +01:00", "18MAR2026:21:30:00+01", "20260318213000+0100",
        "2026-03-18 9:30 p.m. +01", "/Date(1773865800000+0100)/"})
    EXPECT_EQ(Read(text), "2026-03-18T21:30:00 60") << text;
  EXPECT_EQ(Read("2026-03-18 12:05 AM"), "2026-03-18T00:05:00");
  EXPECT_EQ(Read("1969-03-18 12 pm"), "1969-03-18T12:00:00");
  EXPECT_EQ(Read("2026-03-17 24:00:00"), "2026-03-18T00:00:00");
}

}  // namespace
}  // namespace forebay::testing
