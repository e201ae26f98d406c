// Which files are taken, when they are taken away, and what a missing share means.
#include <sys/stat.h>

#include "base/worker.h"
#include "sources/files/sandbox.h"
#include "tests/files/fixture.h"

namespace forebay::files {
namespace {

class FilesFolders : public ::testing::Test, public FilesRig {};

const std::string kDeletes = kWhole + "after_read = 'delete'\n";

TEST_F(FilesFolders, ADroppedFileIsReadOnceItHasStoppedChangingAndNobodyWritesIt) {
  Start("*", kWhole);
  for (const char* part : {"a", "b\n", "c"}) {
    Append("f", part);
    RunFor(8s);
  }
  EXPECT_THAT(Rows(), IsEmpty());
  {
    const std::ofstream writer(In("f"), std::ios::app);
    RunFor(1min);
    EXPECT_THAT(Rows(), IsEmpty());
    EXPECT_THAT(Trouble(), HasSubstr("open for writing"));
  }
  RunFor();
  Rename("f", "g");
  Restart();
  RunFor(1min);
  EXPECT_THAT(Rows({"file_path", "line_number", "body"}), ElementsAre("f null ab\nc"));
  EXPECT_EQ(Trouble(), "");
  EXPECT_TRUE(fs::exists(In("g")));

  Rewrite("g", "new!");
  RunFor(1min);
  EXPECT_THAT(Rows(), ElementsAre("ab\nc", "new!"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesFolders, AFileThatNeverStopsChangingIsReported) {
  Start("*", kWhole + "poll_interval_ms = 5000");
  for (int i = 0; i < 130; ++i, RunFor()) Append("f", "a\n");
  EXPECT_THAT(Trouble(), HasSubstr("keeps changing"));
}

TEST_F(FilesFolders, AFileIsDeletedOnlyOnceItsRowsWouldOutliveAPowerCut) {
  Append("f", "id,level\na,1\n");
  Start("*", kDeletes + kCsv);
  RunFor(2s);
  disk_.fault = [] { return Fail(Code::kInternal, "broken"); };
  RunFor(1min);
  EXPECT_TRUE(fs::exists(In("f")));
  disk_.fault = [] { return Ok(); };
  CutPower();
  Restart();
  files_.before = [](const std::string& verb, const std::string& /*path*/) {
    return verb == "remove" ? Fail(Code::kPermissionDenied, "read-only") : Ok();
  };
  RunFor(1min);
  EXPECT_THAT(Trouble(), HasSubstr("is stored, but cannot be deleted: read-only"));
  CutPower();
  Restart();
  files_.before = [](const auto& /*verb*/, const auto& /*path*/) { return Ok(); };
  RunFor(1min);
  EXPECT_FALSE(fs::exists(In("f")));
  CutPower();
  Restart();
  RunFor();
  EXPECT_THAT(Levels(), ElementsAre("a 1"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesFolders, AFileThatGrowsBetweenItsReadingAndItsRemovalStays) {
  Append("f", "id,level\na,1\n");
  Start("*", kDeletes + kCsv);
  bool appended = false;
  disk_.on_synced = [&](auto /*batch*/) {
    if (clock_.now > testing::ManualClock().now + 5s && !std::exchange(appended, true))
      Append("f", "b,2\n");
  };
  RunFor(1min);
  EXPECT_THAT(Levels(), ElementsAre("a 1", "b 2"));
  EXPECT_FALSE(fs::exists(In("f")));
}

TEST_F(FilesFolders, AMovedFileReplacesNoneAndIsNotReadAgainButTheSameBytesSentAgainAre) {
  Start("**/*.csv", kWhole + "after_read = { move_to = 'done' }");
  for (int i = 0; i < 2; ++i, RunFor(30s)) Append("line/a.csv", "same");
  EXPECT_THAT(Rows(), ElementsAre("same", "same"));
  EXPECT_TRUE(fs::exists(In("done/line/a.csv")) && fs::exists(In("done/line/a.1.csv")));
  EXPECT_TRUE(fs::is_empty(In("line")));
}

TEST_F(FilesFolders, TheFolderOfMovedFilesIsKnownUnderAnyName) {
  Append("real/a.csv", "a");
  fs::create_symlink(In("real"), In("link"));
  Start("link/**/*.csv", kWhole + fmt::format("after_read.move_to = '{}'", In("real/done")));
  RunFor(1min);
  EXPECT_THAT(Rows(), ElementsAre("a"));

  Append("real/b.csv", "b");
  Start("link/*.csv", kWhole + fmt::format("after_read.move_to = '{}'", In("real")));
  RunFor(1min);
  EXPECT_THAT(Trouble(), HasSubstr("move_to"));
}

TEST(FilesRemoval, ADeliveryThatTakesTheNameAtTheLastMomentIsRead) {
  for (const std::string& keys : {kDeletes, kWhole + "after_read.move_to = 'done'"}) {
    for (const bool is_killed : {false, true}) {
      FilesRig rig;
      rig.Append("f", "first");
      rig.Append("draft", "second");
      rig.Start("f", keys);
      int changes = 0;
      rig.files_.before = [&](const std::string& verb, const std::string& /*path*/) {
        if (verb != "remove" && verb != "move") return Ok();
        if (++changes == 1) rig.Rename("draft", "f");
        return is_killed && changes > 1 ? Fail(Code::kAborted, "killed") : Ok();
      };
      rig.RunFor(15s);
      rig.files_.before = [](const auto& /*verb*/, const auto& /*path*/) { return Ok(); };
      rig.Append("draft", "third");
      if (is_killed) rig.Rename("draft", "f");
      rig.Restart();
      rig.RunFor(1min);
      EXPECT_THAT(rig.Rows(), ::testing::IsSupersetOf({"first", "second"}));
      EXPECT_EQ(rig.Rows().size(), is_killed ? 3 : 2);
    }
  }
}

TEST_F(FilesFolders, ARemovalThatWasKilledHalfWayIsFinished) {
  Append("f", "a");
  Start("*", kDeletes);
  files_.before = [&](const std::string& verb, const std::string& /*path*/) {
    if (verb == "remove") follower_->Stop();
    const bool is_dead = verb == "remove" || (verb == "move" && !fs::exists(In("f")));
    return is_dead ? Fail(Code::kAborted, "killed") : Ok();
  };
  RunFor(15s);
  files_.before = [](const auto& /*verb*/, const auto& /*path*/) { return Ok(); };
  Restart();
  RunFor(1min);
  EXPECT_THAT(Rows(), ElementsAre("a"));
  EXPECT_TRUE(fs::is_empty(In("")));
}

TEST_F(FilesFolders, AFileThatIsSlowlySavedAgainWithMoreLinesGoesOn) {
  Append("f", "id,level\na,1\nb,2");
  Start("*", kWhole + kCsv + "columns = { line_number = true }");
  RunFor(15s);
  Rewrite("f", "id,level\na,");
  RunFor();
  Restart();
  Append("f", "1\nb,2\nc,3\n");
  RunFor(1min);
  EXPECT_THAT(Rows({"line_number", "id"}), ElementsAre("2 a", "3 b", "4 c"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesFolders, AFileThatWaitsHidesNoneThatNeedsAPerson) {
  Append("a", "id,level\n\"open\n");
  Start("*", kCsv);
  RunFor(2min);
  Append("b", "\x1F\x8B\x08 cut");
  RunFor();
  EXPECT_THAT(Trouble(), HasSubstr("cut short; copy it again, or remove it"));
  for (const Condition& one : context().health.Conditions())
    EXPECT_NE(one.last_error.code(), Code::kDataLoss);  // its advice is for a gap in a hub
}

TEST_F(FilesFolders, AShareBelowTheRootIsKnownFromFstabIfThePatternLeadsThere) {
  Append("lab/stray.csv", "x\n");
  files_.fstab = {In("lab/")};
  Start("*.csv");
  RunFor();
  EXPECT_EQ(Trouble(), "");
  Start("**/*.csv");
  RunFor();
  EXPECT_THAT(Trouble(), HasSubstr("nothing is mounted on " + In("lab/")));
  EXPECT_THAT(Rows(), IsEmpty());
}

TEST_F(FilesFolders, AShareThatIsAwayIsReportedAndNothingIsLostOrReadAgain) {
  files_.mounted = In("share/");
  Append("share/f", "a\n");
  Start("share/*");
  RunFor();
  Rename("share", "server");
  files_.mounted = "";
  Append("share/stray", "x\n");
  for (int i = 0; i < 2; ++i, Restart()) {
    RunFor(2min);
    EXPECT_THAT(Trouble(), HasSubstr("nothing is mounted on " + In("share/")));
  }
  fs::remove_all(In("share"));
  RunFor(2min);
  EXPECT_THAT(Trouble(), HasSubstr("No such file"));
  Rename("server", "share");
  files_.mounted = In("share/");
  Append("share/f", "b\n");
  RunFor();
  EXPECT_THAT(Rows(), ElementsAre("a", "b"));
  EXPECT_THAT(Losses(), IsEmpty());
  EXPECT_EQ(Trouble(), "");
}

TEST_F(FilesFolders, AShareThatWasNeverMountedIsKnownFromFstab) {
  files_.fstab = {In("")};
  Start("*");
  RunFor();
  EXPECT_THAT(Trouble(), HasSubstr("nothing is mounted"));
}

TEST_F(FilesFolders, AFolderOrFileThatFailsHoldsUpNoOtherAndIsNotTakenForGone) {
  for (const char* name : {"one/f", "two/f", "two/g"}) Append(name, "a\n");
  Start("*/*");
  RunFor();
  files_.before = [&](const std::string& /*verb*/, const std::string& path) {
    return path == In("one/") || path == In("two/f") ? Fail(Code::kUnavailable, "stale") : Ok();
  };
  for (const char* name : {"one/f", "two/f", "two/g"}) Append(name, "b\n");
  RunFor(2min);
  EXPECT_EQ(Rows().size(), 4);
  EXPECT_EQ(testing::CountOf(Trouble(), "stale"), 2);
  files_.before = [](const auto& /*verb*/, const auto& /*path*/) { return Ok(); };
  RunFor();
  EXPECT_EQ(Rows().size(), 6);
  EXPECT_THAT(Losses(), IsEmpty());
  EXPECT_EQ(Trouble(), "");
}

TEST_F(FilesFolders, LinksPipesDraftsAndTheRelaysOwnFilesAreNotRead) {
  for (const char* name :
       {"outside/f", "in/log/000004.log", "in/token", "in/token~", "in/.hidden", "in/a.part"})
    Append(name, "PRIVATE\n");
  Append("in/data", "a\n");
  fs::create_symlink(In("outside/f"), In("in/link"));
  fs::create_symlink(In("outside"), In("in/folder"));
  fs::create_hard_link(In("in/token"), In("in/alias"));
  fs::create_hard_link(In("in/data"), In("in/twin"));
  ASSERT_EQ(::mkfifo(In("in/pipe").c_str(), 0600), 0);
  Start("in/**");
  source_.private_paths.Rotate({In("in/log"), In("in/token")});
  RunFor();
  // A folder becomes a link between the look and the read.
  Append("in/sub/f", "decoy\n");
  files_.before = [&](const std::string& verb, const std::string& path) {
    if (verb != "open" || path != In("in/sub/f") || fs::is_symlink(In("in/sub"))) return Ok();
    Rename("in/sub", "moved");
    fs::create_symlink(In("moved"), In("in/sub"));
    return Ok();
  };
  RunFor();
  EXPECT_THAT(Rows(), ElementsAre("a"));
}

TEST_F(FilesFolders, ManyFilesTakeFewDescriptors) {
  for (int i = 0; i < 300; ++i) Append(fmt::format("f{}", i), "a\n");
  Start("*");
  RunFor();
  EXPECT_EQ(Rows().size(), 300);
  EXPECT_EQ(files_.open_files, Follower::kMostOpenFiles);
  RunFor(70s);
  EXPECT_EQ(files_.open_files, 0);
}

TEST(FilesConfig, TheConfigItsSecretsAndTheLogArePrivate) {
  const testing::Scratch folder;
  const std::string secret = folder.Write("secret", "x");
  const config::Source source = Must(testing::SourceWith(
      fmt::format("type = 'files'\npaths = ['*']\nconstants = {{ c = '${{file:{}}}' }}", secret)));
  Strings names;
  for (const fs::path& path : source.private_paths.get()) names.push_back(path.filename());
  EXPECT_THAT(names, UnorderedElementsAre("f.toml", ".env", "log", "secret"));
}

TEST(FilesConfig, TheTokensOfAnIdentityArePrivate) {
  for (const std::string keys :
       {"'workload_identity'\ntenant_id = 't'\nclient_id = 'c'\ntoken_file = '/a/tokens'",
        "'managed_identity'\narc_tokens_folder = '/a/tokens'"}) {
    const config::Source source = Must(testing::SourceWith(
        "type = 'files'\npaths = ['*']\n[sources.t]\ntype = 'eventhubs'\ntable = 'c.s.t'\n"
        "namespace = 'localhost'\nevent_hub_name = 'h'\nauthentication_type = " +
        keys));
    EXPECT_THAT(source.private_paths.get(), ::testing::Contains(fs::path("/a/tokens")));
  }
}

TEST(FilesConfig, EachMistakeIsNamed) {
  for (const auto& [keys, mistake] : std::vector<std::pair<std::string, std::string>>{
           {"", "paths: missing"},
           {"paths = []", "the list is empty"},
           {"paths = ['/a/**.csv']", "** must stand alone"},
           {"paths = ['lab/*.{csv,txt}']", "braces are not expanded"},
           {R"(paths = ['lab\*.csv'])", "write / between folders"},
           {"paths = 'lab/*.csv, lab/*.txt'", "quotes of its own"},
           {"paths = ['/a/*']\nformat = 'csv'", "write \"text\""},
           {"paths = ['/a/*/../b']", ".. may not follow"},
           {R"(paths = ['\\server\lab'])", "mount the share"},
           {"paths = ['/a/*']\nafter_read = 'delete'", "needs mode = \"whole\""},
           {"paths = ['/a/*']\nsettle_seconds = 3", "applies only to mode"},
           {"paths = ['/a/*']\nformat = 'avro'", "needs mode = \"whole\""},
           {"paths = ['/a/*']\ncharset = 'ibm037'", "cannot be found"},
           {"paths = ['/a/*']\nmode = 'whole'\nafter_read = 'move'", "name the folder"},
           {"paths = ['/a/*']\nmode = 'whole'\nafter_read.move_to = '.'", "would be read again"},
           {"paths = ['/a/**/*']\n" + kDeletes +
                "[sources.t]\ntype = 'files'\ntable = 'c.s.t'\npaths = ['/a/b/*.csv']",
            "source s reads these files too"}}) {
    EXPECT_THAT(Message(testing::SourceWith("type = 'files'\n" + keys).status()),
                HasSubstr(mistake));
  }
}

TEST(FilesPattern, MatchesAsAShellWouldButInAnyLetterCase) {
  const auto matches = [](const char* pattern, const char* path) {
    return Must(Pattern::Parse(pattern, "/etc/[x]")).MatchesPath(path);
  };
  EXPECT_TRUE(matches("/lab/**/*.csv", "/lab/A.CSV"));
  EXPECT_TRUE(matches("/lab/**/b/**/?.csv", "/lab/a/b/b/c/d.csv"));
  EXPECT_TRUE(matches("in/", "/etc/[x]/in/a"));
  EXPECT_TRUE(matches("/lab/*.tmp", "/lab/a.tmp"));
  EXPECT_FALSE(matches("/lab/*.csv", "/lab/a/b.csv"));
  EXPECT_FALSE(matches("/lab/**/*", "/lab/.git/config"));
  EXPECT_FALSE(matches("/lab/a.csv", "/lab/A.csv"));
}

TEST(FilesSandbox, ItsAdviceRemovesTheObstacleAndFitsTheUnit) {
  for (const auto& [folder, writes] :
       std::vector<std::pair<std::string, bool>>{{"/home/lab/my data/", false},
                                                 {"/root/", true},
                                                 {"/tmp/100%/", false},
                                                 {"/mnt/lab/", true}}) {
    const std::optional<Obstacle> obstacle = ObstacleInSandbox(folder, writes, "");
    ASSERT_TRUE(obstacle) << folder;
    EXPECT_FALSE(ObstacleInSandbox(folder, writes, obstacle->lines)) << obstacle->lines;
  }
  EXPECT_FALSE(ObstacleInSandbox("/mnt/lab/", false, ""));
  EXPECT_TRUE(ObstacleInSandbox("/home/lab/", false, "BindReadOnlyPaths=/home/lab"));
  const std::string unit = testing::Slurp(testing::InProject("deploy/forebay.service.in"));
  for (const char* line : {"\nProtectHome=yes\n", "\nPrivateTmp=yes\n", "\nProtectSystem=strict\n"})
    EXPECT_THAT(unit, HasSubstr(line));
}

TEST(FilesIoThread, ACallThatHangsIsLeftBehind) {
  const auto release = std::make_shared<Latch>();
  {
    IoThread io([](Duration /*waited*/) { return false; });
    const Status outcome = io.Call([release] {
      release->WaitUntil(kNever);
      return Ok();
    });
    EXPECT_EQ(outcome.code(), Code::kAborted);
    EXPECT_EQ(io.Call([] { return Ok(); }).code(), Code::kAborted);
  }
  release->Set();
  AWAIT(release.use_count() == 1);
}

}  // namespace
}  // namespace forebay::files
