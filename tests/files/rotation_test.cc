// Following files through rotations, kills and a full log.
#include <random>

#include "tests/files/fixture.h"

namespace forebay::files {
namespace {

class FilesRotation : public ::testing::Test, public FilesRig {};

TEST_F(FilesRotation, ARenamedFileIsReadToItsEndBeforeItsSuccessorAndKeepsItsPath) {
  Append("app.log", "a\n");
  Start("app.log");
  RunFor();
  Append("app.log", "b\n");
  Rename("app.log", "app.log.1");
  Append("app.log", "c\n");
  RunFor();
  Append("app.log.1", "late\n");
  RunFor();
  EXPECT_THAT(Rows({"file_path", "line_number", "body"}),
              ElementsAre("app.log 1 a", "app.log 2 b", "app.log 1 c", "app.log 3 late"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesRotation, RotationsWhileItWasDownAreReadInOrderButNotThoseFromBeforeItsFirstStart) {
  Append("app.log.1", "before\n");
  Append("app.log", "a\n");
  Start("app.log");
  RunFor();
  Zip("app.log.1");
  Rename("app.log.1.gz", "app.log.3.gz");
  Append("app.log", "b\n");
  Rename("app.log", "app.log.2");
  Zip("app.log.2");
  Append("app.log.1", "c\n");
  Append("app.log", "d\n");
  Restart();
  RunFor(10s);
  EXPECT_THAT(Rows(), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesRotation, ACopyIsNotReadWhileItIsMadeAndTheHeaderOutlivesTheTruncation) {
  Append("t.csv", "id,level\na,1\n");
  Start("t.csv*", kCsv);
  RunFor();
  Append("t.csv.1", "id,level\na,1\n");
  RunFor(30s);
  Append("t.csv", "b,2\n");
  CopyAndTruncate("t.csv", "t.csv.1");
  Append("t.csv", "c,3\nd,4\ne,5\nf,6\n");
  RunFor();
  EXPECT_THAT(Levels(), ElementsAre("a 1", "b 2", "c 3", "d 4", "e 5", "f 6"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesRotation, ACopyThatLacksTheLastLinesIsNotReadAgainAndIsALoss) {
  Append("app.log", "a\nb\n");
  Start("app.log");
  RunFor();
  Rewrite("app.log.1", "a\n");
  Rewrite("app.log", "c\n");
  RunFor(10s);
  Zip("app.log.1");
  RunFor(10s);
  EXPECT_THAT(Rows(), ElementsAre("a", "b", "c"));
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("app.log was truncated or replaced after line 2")));
}

TEST_F(FilesRotation, AReusedInodeAndALongSharedHeaderFoolNothing) {
  files_.alter = [](Stamp& stamp) {
    stamp = {.inode = 1, .size = stamp.size, .modified_ns = stamp.modified_ns};
  };
  const std::string header = "id,level," + std::string(5000, 'h') + "\n";
  Append("monday.csv", header + "a,1,\n");
  Start("*.csv", kCsv);
  RunFor();
  fs::remove(In("monday.csv"));
  Append("tuesday.csv", header + "b,2,\nc,3,\n");
  Restart();
  RunFor(10s);
  Append("wednesday.csv", header + "b,2,\nc,3,\n");
  RunFor(10s);
  EXPECT_THAT(Levels(), ElementsAre("a 1", "b 2", "c 3", "b 2", "c 3"));
}

TEST_F(FilesRotation, AnOldRotationThatHadOnlyTheHeaderHidesNoNewOne) {
  Append("t.csv.1", "id,level\n");
  Start("t.csv", kCsv);
  RunFor();
  fs::remove(In("t.csv.1"));
  Append("t.csv.1", "id,level\na,1\n");
  RunFor(10s);
  EXPECT_THAT(Levels(), ElementsAre("a 1"));
}

TEST_F(FilesRotation, ANeighbourWithANumberInItsNameIsNotRead) {
  Append("pump.csv", "a\n");
  Start("pump.csv");
  RunFor();
  Append("pump_2.csv", "other\n");
  RunFor();
  Append("pump_2.csv", "more\n");
  RunFor();
  EXPECT_THAT(Rows(), ElementsAre("a"));
}

TEST_F(FilesRotation, AFileThatIsSavedAgainWithMoreLinesGoesOnAndOneThatIsChangedIsReadAgain) {
  const std::string filler(9000, 'x');
  Append("f", filler + "\n1\n" + filler + "\n");
  Start("f");
  RunFor();
  Append("draft", filler + "\n1\n" + filler + "\n2\n");
  Rename("draft", "f");
  RunFor();
  EXPECT_EQ(Rows().size(), 4);
  Rewrite("f", filler + "\n7\n" + filler + "\n2\n");
  RunFor(10s);
  EXPECT_THAT(Rows(), ElementsAre(filler, "1", filler, "2", filler, "7", filler, "2"));
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("truncated or replaced")));
  EXPECT_EQ(context().shared.counters("s").CountsOf(kRewrittenFiles).at(""), 1);
}

TEST_F(FilesRotation, ADeletedFileIsReadToItsEndIfItWasOpenAndIsALossIfNot) {
  Append("open", "a\n");
  Start("*");
  RunFor();
  Append("open", "b\n");
  fs::remove(In("open"));
  RunFor(2min);
  EXPECT_THAT(Rows(), ElementsAre("a", "b"));
  EXPECT_THAT(Losses(), IsEmpty());
  EXPECT_EQ(files_.open_files, 0);

  Append("closed", "c\n");
  RunFor();
  fs::remove(In("closed"));
  Restart();
  RunFor();
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("closed was removed after line 1")));
}

TEST_F(FilesRotation, WhatComesAndGoesWhileTheLogIsFullIsALoss) {
  upkeep_ = true;
  Start("*");
  const std::int64_t volume = std::exchange(disk_.volume, 0);
  RunFor(1min);
  Append("gone", "12345\n");
  Append("stays", "a\n");
  RunFor();
  fs::remove(In("gone"));
  RunFor();
  EXPECT_THAT(Rows(), IsEmpty());
  disk_.volume = volume;
  RunFor(1min);
  EXPECT_THAT(Rows(), ElementsAre("a"));
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("6 B had not been read")));
}

TEST_F(FilesRotation, ALineThatARotationCutShortGivesNoWrongValue) {
  Append("t.csv", "id,level\na,12");
  Start("t.csv", kCsv);
  RunFor();
  Rename("t.csv", "t.csv.1");
  RunFor(2min);
  EXPECT_THAT(Levels(), ElementsAre(HasSubstr("ended in the middle of this line")));
}

TEST(FilesCutLine, ItsSecondHalfGivesNoWrongValue) {
  const auto cut = HasSubstr("ended in the middle of this line");
  for (const std::string way : {"copied", "zipped", "truncated", "grown", "before the start"}) {
    SCOPED_TRACE(way);
    FilesRig rig;
    rig.Append(way == "before the start" ? "f.1" : "f", "1\n12");
    rig.Start("f", "format = 'value'\nschema = { level = 'double' }");
    rig.RunFor();
    if (way == "copied" || way == "zipped") rig.CopyAndTruncate("f", "f.1");
    if (way == "zipped") rig.Zip("f.1");
    if (way == "truncated") rig.Rewrite("f", "");
    if (way == "grown") rig.Rename("f", "f.1");
    rig.RunFor(way == "grown" ? 2min : 5s);
    rig.Restart();
    rig.Append(way == "grown" ? "f.1" : "f", ".5\n7\n");
    rig.RunFor(2min);
    Strings rows = rig.Rows({"level"});
    EXPECT_THAT(rows, ::testing::Contains(cut));
    std::erase_if(rows, ::testing::Matches(cut));
    EXPECT_EQ(rows, way == "before the start" ? Strings{"7"} : (Strings{"1", "7"}));
  }
}

TEST_F(FilesRotation, ALineIsWholeAfterAHeaderOrIfTheRotatedFileGotItsEnd) {
  Append("t.csv", "id,level\na,1");
  Start("t.csv", kCsv);
  RunFor();
  Rename("t.csv", "t.csv.2");
  Append("t.csv", "");
  RunFor();
  Append("t.csv.2", "\n");
  Append("t.csv", "b,2\nc,");
  RunFor();
  Rename("t.csv", "t.csv.1");
  Append("t.csv", "id,level\nd,4\n");
  RunFor();
  EXPECT_THAT(Levels(), ElementsAre("a 1", "b 2", "d 4"));
}

TEST(FilesOverwritten, BytesThatWereSeenAndNotReadAreALoss) {
  const std::string header = "id,level," + std::string(80, 'h') + "\n";
  for (const std::string& mode : {std::string(), kWhole}) {
    for (const std::string next : {"", "b,2,\n", "b,2,\nc,3,\n"}) {
      SCOPED_TRACE(mode + next);
      FilesRig rig;
      if (mode.empty()) rig.Append("f", header);
      rig.Start("f", mode + kCsv);
      rig.RunFor();
      rig.WhileFull([&] {
        rig.Rewrite("f", header + "a,1,\n");
        rig.RunFor(20s);
        rig.Rewrite("f", header + next);
        rig.RunFor(20s);
      });
      EXPECT_EQ(std::ssize(rig.Levels()), std::ranges::count(next, '\n'));
      EXPECT_THAT(rig.Losses(), ElementsAre(HasSubstr("had not been read")));
    }
  }
}

TEST_F(FilesRotation, ABackupIsNeverReadEvenOnceItsOriginalHasGone) {
  Append("app.log", "a\n");
  Start("app.log");
  RunFor();
  fs::copy_file(In("app.log"), In("app.log.old"));
  RunFor();
  Append("app.log", "b\n");
  CopyAndTruncate("app.log", "app.log.1");
  Append("app.log", "c\n");
  RunFor(10s);
  // As gzip -k does.
  fs::create_hard_link(In("app.log.1"), In("kept"));
  Zip("app.log.1");
  Rename("kept", "app.log.1");
  RunFor(10s);
  Rename("app.log.1", "app.log.2");
  Rename("app.log", "app.log.1");
  Append("app.log", "d\n");
  RunFor(2min);
  fs::remove(In("app.log.2"));
  Restart();
  RunFor(2min);
  EXPECT_THAT(Rows(), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesRotation, OverTheLimitOfFilesThoseThatAreFollowedStillRotate) {
  log_size_ = 16 << 20;
  CutPower();
  Append("z.log", "a\n");
  Start("*.log");
  RunFor();
  for (int i = 0; i < 2100; ++i) Append(fmt::format("{}.log", i), "");
  RunFor(10s);
  EXPECT_THAT(Trouble(), HasSubstr("the rest wait"));
  Append("z.log", "b\n");
  CopyAndTruncate("z.log", "z.log.1");
  Append("z.log", "c\n");
  RunFor(10s);
  EXPECT_THAT(Rows(), ElementsAre("a", "b", "c"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesRotation, ACopyThatHasTheInodeOfAFileLastSeenEmptyIsNotReadBesideItsOriginal) {
  files_.alter = [](Stamp& stamp) { stamp.born_ns = 0; };
  Append("f", "");
  Start("f");
  RunFor();
  Append("f.2", "a\n");
  Rename("f", "f.1");
  Rewrite("f.1", "b\n");
  Append("f", "b\n");
  Restart();
  RunFor();
  Rewrite("f", "");
  RunFor(10s);
  EXPECT_THAT(Rows(), ElementsAre("a", "b"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesRotation, AFileOutsideThePathsIsNotReadForHavingTheInodeOfAnEmptyOne) {
  files_.alter = [](Stamp& stamp) { stamp.born_ns = 0; };
  Append("app.log", "");
  Start("app.log");
  RunFor();
  Rename("app.log", "unrelated");
  RunFor(1s);
  Append("unrelated", "PRIVATE\n");
  RunFor(10s);
  EXPECT_THAT(Rows(), IsEmpty());
}

TEST_F(FilesRotation, AnOfferOfManyLinesIsStoredWithItsPositionOrNotAtAll) {
  const std::string line = std::string(99, 'x') + "\n";
  std::string lines;
  for (int i = 0; i < 30'000; ++i) lines += line;
  // The header is stored with each line, so one read gives several blocks' worth.
  Append("f", "id," + std::string(2000, 'h') + "\n" + lines);
  Start("f");
  follower_->Step();
  ASSERT_OK(context().log.Commit());
  const storage::Lane lane = context().log.StagedLanes("s").at(0);
  storage::Block block;
  ASSERT_OK(testing::LoadBlock(context().log, lane, storage::kBeforeFirst, block));
  EXPECT_EQ(block.extent().last, lane.durable.sequence);
  EXPECT_GT(lane.durable.sequence, 100);
}

// One writer of a CSV, with every kind of rotation, and a relay that is often killed or held up.
class BusySite {
 public:
  explicit BusySite(std::uint64_t seed) : random_(seed), repeats_header_(Chance(2)) {
    if (Chance(3)) rig_.files_.alter = [](Stamp& stamp) { stamp.born_ns = 0; };
    rig_.upkeep_ = true;
    rig_.Append("t.csv", "id,level\n");
    rig_.Start(Chance(2) ? "t.csv" : "t.csv*", kCsv);
    rig_.RunFor(2s);
  }

  void Act() {
    switch (random_() % 12) {
      case 0:
        return Rotate();
      case 1:
        if (rotations_ > 0 && fs::exists(rig_.In("t.csv.1"))) rig_.Zip("t.csv.1");
        return;
      case 2:
        rig_.follower_->Step();
        rig_.CutPower(random_() % 3);
        return rig_.Restart();
      case 3:
        rig_.disk_.volume = Chance(3) ? 0 : std::int64_t{1} << 40;
        return;
      case 4:
      case 5:
      case 6:
        return rig_.RunFor(std::chrono::milliseconds(random_() % 4000));
      default:
        return Write(random_() % 40);
    }
  }

  void ExpectEachLineOnce() {
    Write(pending_.size());
    rig_.disk_.volume = std::int64_t{1} << 40;
    rig_.RunFor(40s);
    EXPECT_EQ(Join(rig_.Levels(), "|"), Join(written_, "|"));
    EXPECT_THAT(rig_.Losses(), IsEmpty());
    EXPECT_EQ(rig_.Trouble(), "");
  }

 private:
  bool Chance(int one_in) { return random_() % one_in == 0; }

  void Write(std::size_t bytes) {
    while (pending_.size() < bytes) {
      const std::size_t n = written_.size();
      const bool spans_lines = Chance(5);
      written_.push_back(fmt::format("r{}{} {}", spans_lines ? "\n" : "", n, n));
      pending_ +=
          fmt::format("{},{}{}", spans_lines ? fmt::format("\"r\n{}\"", n) : fmt::format("r{}", n),
                      n, Chance(2) ? "\r\n" : "\n");
    }
    rig_.Append("t.csv", pending_.substr(0, bytes));
    pending_.erase(0, bytes);
  }

  void Rotate() {
    Write(pending_.size() + 1);
    Write(pending_.size());
    for (int n = rotations_++; n > 0; --n) {
      for (const char* ending : {"", ".gz"}) {
        const std::string name = fmt::format("t.csv.{}{}", n, ending);
        if (fs::exists(rig_.In(name))) rig_.Rename(name, fmt::format("t.csv.{}{}", n + 1, ending));
      }
    }
    if (Chance(2)) {
      rig_.Rename("t.csv", "t.csv.1");
    } else {
      rig_.Rewrite("t.csv.1", testing::Slurp(rig_.In("t.csv")));
      if (Chance(2)) rig_.RunFor(2s);
      rig_.Rewrite("t.csv", "");
    }
    rig_.Append("t.csv", repeats_header_ ? "id,level\n" : "");
  }

  std::mt19937_64 random_;
  const bool repeats_header_;
  FilesRig rig_;
  std::string pending_;  // the rest of the last record
  Strings written_;
  int rotations_ = 0;
};

TEST(FilesProperty, EachLineIsStoredOnceAndInOrderThroughRotationsKillsAndFullLogs) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  const char* asked = std::getenv("SEEDS");
  const std::int64_t seeds = ParseNumber(asked == nullptr ? "" : asked).value_or(60);
  for (std::int64_t seed = 0; seed < seeds && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    BusySite site(seed);
    for (int i = 0; i < 80; ++i) site.Act();
    site.ExpectEachLineOnce();
  }
}

}  // namespace
}  // namespace forebay::files
