// A source of files that reads a scratch folder into a log in memory, on a manual clock.
#pragma once

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "rows/table/preview.h"
#include "sources/files/follower.h"
#include "sources/files/local_file_system.h"
#include "tests/support/config_text.h"
#include "tests/support/memory_engine.h"
#include "tests/support/process.h"
#include "tests/support/test_log.h"

namespace forebay::files {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Must;
using testing::Strings;
using ::testing::UnorderedElementsAre;
namespace fs = std::filesystem;

// The real one, but for what a test cannot do to a real one.
class OddFileSystem final : public FileSystem {
 public:
  std::string mounted;  // all below this folder is on another device
  std::function<void(Stamp&)> alter = [](Stamp& /*stamp*/) {};
  std::function<Status(const std::string& verb, const std::string& path)> before =
      [](const auto& /*verb*/, const auto& /*path*/) { return Ok(); };
  int open_files = 0;

  Result<std::vector<Named>> List(const Place& folder) override {
    RETURN_IF_ERROR(before("list", folder.path));
    return real_->List(folder);
  }
  Result<FoundEach> Stat(const Place& folder, Strings names) override {
    ASSIGN_OR_RETURN(FoundEach each, real_->Stat(folder, names));
    for (std::size_t i = 0; i < each.size(); ++i) {
      if (each[i] && each[i]->type == FileType::kFile) alter(each[i]->stamp);
      Mount(folder.path + names[i], each[i]);
    }
    return each;
  }
  Result<FoundEach> StatPaths(Strings paths) override {
    ASSIGN_OR_RETURN(FoundEach each, real_->StatPaths(paths));
    for (std::size_t i = 0; i < each.size(); ++i) Mount(paths[i], each[i]);
    return each;
  }
  Result<std::string> RealFolder(const std::string& path) override {
    return real_->RealFolder(path);
  }
  Result<Strings> MountsOfMachine() override { return fstab; }
  Result<std::unique_ptr<File>> Open(const Place& place) override {
    RETURN_IF_ERROR(before("open", place.path));
    ASSIGN_OR_RETURN(auto file, real_->Open(place));
    return std::make_unique<OddFile>(*this, std::move(file));
  }
  Status Remove(const Place& file) override {
    RETURN_IF_ERROR(before("remove", file.path));
    return real_->Remove(file);
  }
  Status Move(const Place& from, const Place& to) override {
    RETURN_IF_ERROR(before("move", from.path));
    return real_->Move(from, to);
  }
  Status SyncFolder(const Place& /*folder*/) override { return Ok(); }
  Status MayChange(const Place& folder) override { return real_->MayChange(folder); }

  Strings fstab;

 private:
  struct OddFile final : File {
    OddFile(OddFileSystem& owner, std::unique_ptr<File> real)
        : owner(owner), real(std::move(real)) {
      ++owner.open_files;
    }
    ~OddFile() override { --owner.open_files; }
    Result<Stamp> Stat() override {
      ASSIGN_OR_RETURN(Stamp stamp, real->Stat());
      owner.alter(stamp);
      return stamp;
    }
    Result<std::string> Read(std::int64_t offset, std::size_t count) override {
      return real->Read(offset, count);
    }
    bool IsOpenForWriting() override { return real->IsOpenForWriting(); }

    OddFileSystem& owner;
    std::unique_ptr<File> real;
  };

  void Mount(const std::string& path, std::optional<Found>& found) const {
    if (found && !mounted.empty() &&
        (fs::path(path) / "").lexically_normal().string().starts_with(mounted))
      ++found->stamp.device;
  }

  IoThread io_{[](Duration /*waited*/) { return true; }};
  const std::unique_ptr<FileSystem> real_ = MakeLocalFileSystem(io_);
};

inline const std::string kCsv =
    "format = 'text'\nheader = true\nschema = { id = 'string', level = 'double' }\n";
inline const std::string kWhole = "mode = 'whole'\n";

class FilesRig {
 public:
  FilesRig() { OpenLog(); }

  std::string In(const std::string& name) const { return folder_ / name; }
  void Append(const std::string& name, const std::string& bytes) const {
    fs::create_directories(fs::path(In(name)).parent_path());
    std::ofstream(In(name), std::ios::app | std::ios::binary) << bytes;
  }
  // It keeps its inode.
  void Rewrite(const std::string& name, const std::string& bytes) const {
    std::ofstream(In(name), std::ios::binary) << bytes;
  }
  void Rename(const std::string& from, const std::string& to) const {
    fs::rename(In(from), In(to));
  }
  void CopyAndTruncate(const std::string& name, const std::string& copy) const {
    Rewrite(copy, testing::Slurp(In(name)));
    Rewrite(name, "");
  }
  // As gzip does.
  void Zip(const std::string& name) const;

  // As after a kill.
  void Start(const std::string& pattern, const std::string& keys = "") {
    source_ = Must(
        testing::SourceWith(fmt::format("type = 'files'\npaths = ['{}']\n{}", In(pattern), keys)));
    Restart();
  }
  void Restart() {
    follower_.reset();
    const relay::Port port(core_->context(), {"s", "files", {"", "s"}});
    follower_.emplace(port, source_, files_,
                      Must(Tracks::Load(port.state(), source_.as<Options>().paths_as_written)),
                      "run");
  }
  // Of the unsynced writes, the first `surviving` reach the disk.
  void CutPower(std::size_t surviving = 0) {
    follower_.reset();
    core_.reset();
    disk_.CutPower(std::min(surviving, disk_.unsynced.size()));
    OpenLog();
  }
  void RunFor(Duration span = 5s) {
    for (const Instant end = clock_.now + span; clock_.now < end;) {
      follower_->Step();
      context().log.Commit().IgnoreError();
      const Instant next = follower_->Step();
      context().log.Commit().IgnoreError();
      if (upkeep_) context().space.Step();
      clock_.now = std::max(clock_.now, std::min(next, end));
    }
  }

  // Runs `events` while the log is full, and then catches up.
  void WhileFull(const std::function<void()>& events) {
    upkeep_ = true;
    const std::int64_t volume = std::exchange(disk_.volume, 0);
    RunFor(1min);
    events();
    disk_.volume = volume;
    RunFor(1min);
  }

  // For each row, these columns with a space between them. For a bad record, ! and the reason.
  Strings Rows(const Strings& columns = {"body"}) {
    Strings rows;
    const auto preview = Must(rows::PreviewRows(app::EventFormats(), source_.rows, {}));
    const auto on_row = [&](std::size_t /*record*/, const Result<std::string>& row) {
      if (!row.ok()) return rows.push_back("!" + Message(row.status()));
      const auto json = nlohmann::json::parse(*row);
      Strings values;
      for (const std::string& column : columns) {
        const auto value = json.value(column, nlohmann::json());
        values.push_back(value.is_string() ? value.get<std::string>() : value.dump());
      }
      rows.push_back(ReplaceAll(Join(values, " "), In(""), ""));
    };
    const storage::Lane lane = context().log.StagedLanes("s").at(0);
    storage::Block block;
    for (auto after = storage::kBeforeFirst; after < lane.durable.sequence;
         after = block.extent().last) {
      if (!testing::LoadBlock(context().log, lane, after, block).ok()) break;
      for (const storage::Event& event : block.After(after)) preview(lane.origin, event, on_row);
    }
    return rows;
  }
  Strings Levels() { return Rows({"id", "level"}); }
  Strings Losses() {
    Strings reasons;
    EXPECT_EQ(context().ledger.losses.ForEach([&](const storage::Skip& loss) {
      reasons.push_back(loss.reason);
      return Ok();
    }),
              Ok());
    return reasons;
  }
  // What is wrong with the source, if anything.
  std::string Trouble() {
    std::string all;
    for (const Condition& one : context().health.Conditions()) {
      if (one.state != State::kOk && one.part.stage == Part::Stage::kSource)
        all += Message(one.last_error);
    }
    return all;
  }
  relay::Context context() { return core_->context(); }

  const testing::Scratch folder_;
  testing::ManualClock clock_;
  testing::MemoryDisk disk_;
  OddFileSystem files_;
  config::Source source_;
  bool upkeep_ = false;
  std::int64_t log_size_ = 1 << 30;  // from the next CutPower on
  std::unique_ptr<relay::Core> core_;
  std::optional<Follower> follower_;

 private:
  void OpenLog() {
    core_ = Must(
        testing::OpenCore(std::make_unique<testing::MemoryEngine>(disk_), clock_, {log_size_}));
    context().space.SetSources({"s"});
  }
};

}  // namespace forebay::files
