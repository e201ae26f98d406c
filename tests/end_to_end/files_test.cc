// Sources of files, in the real relay and with the real logrotate.
#include <fcntl.h>

#include <fstream>
#include <numeric>
#include <random>
#include <thread>

#include "base/descriptor.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Files : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    std::filesystem::create_directory(folder_ / "in");
    Source() = {{"type", "'files'"},
                {"paths", "['in/*.csv']"},
                {"poll_interval_ms", "20"},
                {"table", Quote(kTable)}};
  }

  void UseCsv() {
    Source().insert({{"format", "'text'"},
                     {"header", "true"},
                     {"schema", "{ n = 'bigint', note = 'string' }"},
                     {"columns", "{ identity = true, file_path = true, line_number = true }"}});
  }
  void Append(const std::string& name, const std::string& text) const {
    std::ofstream(folder_ / name, std::ios::app) << text;
  }
  void AppendRows(int count) {
    std::string text;
    for (; count > 0; --count) text += fmt::format("PRIVATE,{}\n", written_++);
    Append("in/t.csv", text);
  }
  void Rotate(const std::string& directives) {
    const std::string rules = folder_.Write(
        "rules", fmt::format("{} {{\nrotate 1000\n{}\n}}\n", folder_ / "in/t.csv", directives));
    const Outcome rotated =
        RunToEnd({"/usr/sbin/logrotate", "-f", "-s", folder_ / "rotations", rules});
    ASSERT_EQ(rotated.status, 0) << rotated.errors;
  }
  // Copies that delivery makes after a kill have one identity.
  std::vector<int> StoredNumbers() {
    std::map<std::int64_t, int> by_sequence;
    for (const Json& row : Rows()) by_sequence[row["sequence_number"]] = row["n"];
    std::vector<int> numbers;
    numbers.reserve(by_sequence.size());
    for (const auto& [sequence, number] : by_sequence) numbers.push_back(number);
    return numbers;
  }
  void ExpectEachRowOnce() {
    AWAIT(std::ssize(StoredNumbers()) >= written_);
    StopRelay();
    EXPECT_EQ(Forebay({"run", "--until-caught-up"}).status, 0);
    std::vector<int> all(written_);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(StoredNumbers(), all);
    EXPECT_THAT(Losses(), IsEmpty());
  }

  int written_ = 0;
};

class FilesRotated : public Files, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(By, FilesRotated,
                         ::testing::Values("create", "copytruncate", "create\ncompress",
                                           "copytruncate\ncompress\ndelaycompress",
                                           "create\nextension .csv"));

TEST_P(FilesRotated, LogrotateLosesAndRepeatsNothingWhetherTheRelayIsUpOrDown) {
  UseCsv();
  Source()["paths"] = "['in/t.csv']";
  Append("in/t.csv", "note,n\n");
  StartRelay();
  for (int round = 0; round < 2; ++round) {
    AppendRows(50);
    AWAIT(Delivered() >= written_);
    AppendRows(50);
    Rotate(GetParam());
  }
  AppendRows(50);
  AWAIT(Delivered() >= written_);
  KillRelay();
  for (int round = 0; round < 3; ++round) {
    AppendRows(50);
    Rotate(GetParam());
  }
  AppendRows(50);
  StartRelay();
  ExpectEachRowOnce();
}

TEST_F(Files, AHundredKillsStoreEachLineOnce) {
  UseCsv();
  Append("in/t.csv", "note,n\n");
  std::mt19937 random(1);
  for (int kill = 0; kill < 100; ++kill) {
    StartRelay();
    for (unsigned bursts = random() % 8; bursts > 0; --bursts) {
      AppendRows(20);
      std::this_thread::sleep_for(std::chrono::milliseconds(random() % 20));
    }
    if (kill % 10 == 9) Rotate(kill % 20 == 9 ? "copytruncate\ncompress" : "create\ncompress");
    KillRelay();
  }
  StartRelay();
  ExpectEachRowOnce();
}

TEST_F(Files, TheHeaderTravelsWithItsLinesInAnExport) {
  UseCsv();
  Append("in/t.csv", "Title\nnote,n\n");
  StartRelay();
  ASSERT_EQ(Forebay({"pause"}).status, 0);
  AppendRows(3);
  AWAIT(Pending() == 3);
  ASSERT_EQ(Forebay({"wal", "export", folder_ / "export"}).status, 0);
  StopRelay();
  std::filesystem::remove(folder_ / "in/t.csv");
  config_["wal"]["path"] = "'other'";
  StartRelay();
  ASSERT_EQ(Forebay({"wal", "import", folder_ / "export"}).status, 0);
  AWAIT(Delivered() == 3);
  EXPECT_THAT(Column("n"), ElementsAre(0, 1, 2));
  EXPECT_THAT(Column("line_number"), ElementsAre(3, 4, 5));
  EXPECT_EQ(Rows()[0]["file_path"], folder_ / "in/t.csv");
}

TEST_F(Files, AJobTakesDroppedFilesButNeverTheConfigItsSecretsOrTheLog) {
  Append("in/a.csv", "PRIVATE");
  Source().insert(
      {{"mode", "'whole'"}, {"settle_seconds", "1"}, {"after_read", "{ move_to = 'done' }"}});
  Source()["paths"] = "['in/*', '*.toml', '.env', 'log*/**']";
  Append(".env", "X=SECRET\n");
  CreateTable();
  EXPECT_EQ(Forebay({"run", "--until-caught-up"}).status, 0);
  EXPECT_THAT(Column("body"), ElementsAre("PRIVATE"));
  EXPECT_EQ(Slurp(folder_ / "in/done/a.csv"), "PRIVATE");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "done"));
}

// While another program holds a lease on a file, opening it hangs as on a dead share.
TEST_F(Files, AFileThatHangsIsReportedAndHoldsUpNeitherAnotherSourceNorAStop) {
  Append("in/t.csv", "PRIVATE\n");
  const Descriptor held(::open((folder_ / "in/t.csv").c_str(), O_RDWR | O_CLOEXEC));
  ASSERT_EQ(::fcntl(held.get(), F_SETSIG, SIGURG), 0);
  ASSERT_EQ(::fcntl(held.get(), F_SETLEASE, F_WRLCK), 0);
  Source("other") = Source();
  Source("other")["paths"] = "['other.txt']";
  StartRelay();
  AWAIT(CountOf(Forebay({"status"}).output, "has not answered") > 0);
  Append("other.txt", "free\n");
  AWAIT(Delivered() == 1);
  StopRelay();
  EXPECT_THAT(Column("body"), ElementsAre("free"));
  ASSERT_EQ(::fcntl(held.get(), F_SETLEASE, F_UNLCK), 0);
  StartRelay();
  AWAIT(Delivered() == 2);
}

TEST_F(Files, CheckNamesAMissingFolderALinkAndWhatTheSandboxHides) {
  Append("in/t.csv", "PRIVATE\n");
  std::filesystem::create_symlink(folder_ / "in/t.csv", folder_ / "in/link.csv");
  Source()["paths"] = "['in/*.csv', '/home/nobody-has-this/*']";
  CreateTable();
  const Outcome checked = Forebay({"check"});
  EXPECT_NE(checked.status, 0);
  for (const char* part :
       {"matches 1 file", "link.csv is a link", "cannot read the folder /home/nobody",
        "ProtectHome=tmpfs", "BindReadOnlyPaths=-/home/nobody-has-this"})
    EXPECT_THAT(checked.output, HasSubstr(part));
}

TEST_F(Files, CheckNamesALastLineThatWaitsAndAFileThatIsCutShort) {
  Append("in/t.csv", "PRIVATE");
  Append("in/cut.gz", "\x1F\x8B\x08 cut");
  Source()["paths"] = "['in/*.csv', 'in/*.gz']";
  CreateTable();
  const Outcome checked = Forebay({"check"});
  for (const char* part : {"has no line break", "opy it again, or remove it"})
    EXPECT_THAT(checked.output, HasSubstr(part));
}

TEST_F(Files, CheckRefusesToMoveFilesToAnotherFileSystem) {
  Source().insert({{"mode", "'whole'"}, {"after_read", "{ move_to = '/dev/shm/not/there' }"}});
  CreateTable();
  const Outcome checked = Forebay({"check"});
  EXPECT_NE(checked.status, 0);
  EXPECT_THAT(checked.output, HasSubstr("is on another file system"));
  EXPECT_EQ(CountOf(checked.output, "=-/\n"), 0);
}

}  // namespace
}  // namespace forebay::testing
