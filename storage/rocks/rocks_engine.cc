#include "storage/rocks/rocks_engine.h"

#include <rocksdb/env.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/mutex.h"
#include "base/text.h"
#include "storage/rocks/file_watch.h"
#include "storage/rocks/reserve.h"
#include "storage/rocks/rocks_database.h"
#include "storage/rocks/rocks_log_format.h"
#include "storage/rocks/rocks_status.h"
#include "storage/rocks/witness.h"

namespace forebay::storage {
namespace {

using Family = Database::Family;

// Holds what Database::DescribeManifest gave. RocksDB takes a manifest that is cut short for a torn
// write, and would delete the files and column families that the rest of it named.
constexpr const char* kManifestKey = "#manifest";
// With less free space, opening for writing would only leave broken files behind.
constexpr std::int64_t kLeastToWrite = 64 << 10;

bool IsWriteAheadFile(const std::string& name) { return name.ends_with(".log"); }

class RocksEngine final : public Engine {
 public:
  explicit RocksEngine(RocksOptions options)
      : options_(std::move(options)),
        env_(*options_.env),
        reserve_(env_, options_.folder, 4 * WriteBufferSize(options_)) {}

  // Closing the database closes the files, so this is the last chance to copy deleted ones back.
  ~RocksEngine() override { CheckFiles().IgnoreError(); }

  Status Open() {
    Status status = Recover();
    const ReaderLock lock(reopening_);
    // A store that can only be read still opens, so that its backlog drains on a full volume.
    return database_ ? Ok() : status;
  }

  Status Write(std::span<const Mutation> batch, Sync sync, std::string_view summary) override {
    const ReaderLock lock(reopening_);
    const MutexLock writing(write_mutex_);
    RETURN_IF_ERROR(writable_);
    RETURN_IF_ERROR(Deleted());
    RETURN_IF_ERROR(database_->CreateSpaces(batch));
    std::vector<Entry> notes = NoteManifest();
    if (sync != Sync::kNo) notes.push_back({kCommitsKey, std::to_string(++commits_)});
    last_write_succeeded_ = false;
    RETURN_IF_ERROR(database_->Write(batch, notes, sync != Sync::kNo));
    last_write_succeeded_ = true;
    if (sync == Sync::kNo) return Ok();
    // The caller is about to release events, and a sync succeeds on a deleted file too.
    if (!watch_->WriteAheadFilesExist()) RETURN_IF_ERROR(HandleMissingFiles());
    return witness_->Record(commits_, summary, sync == Sync::kWithWitness);
  }

  Status Recover() override {
    // With its files gone, reopening would create an empty store in place of this one.
    if (Status files = CheckFiles(); IsStoreDamage(files)) return files;
    const WriterLock lock(reopening_);
    const MutexLock writing(write_mutex_);
    database_.reset();
    watch_.reset();
    writable_ = Reopen();
    return writable_;
  }

  bool Writable() override {
    const ReaderLock lock(reopening_);
    return writable_.ok();
  }

  Result<std::optional<std::string>> Get(const std::string& space,
                                         const std::string& key) override {
    const ReaderLock lock(reopening_);
    if (!database_) return writable_;
    return database_->Get(space, key);
  }

  Result<std::vector<Entry>> Scan(const std::string& space, const KeyRange& range,
                                  std::size_t limit) override {
    const ReaderLock lock(reopening_);
    if (!database_) return writable_;
    return database_->Scan(space, range, limit);
  }

  std::vector<std::string> Spaces() override {
    const ReaderLock lock(reopening_);
    std::vector<std::string> names;
    if (!database_) return names;
    for (const Family& family : database_->All()) names.push_back(family->GetName());
    return names;
  }

  Status Compact(const std::vector<std::string>& spaces) override {
    const ReaderLock lock(reopening_);
    RETURN_IF_ERROR(writable_);
    RETURN_IF_ERROR(Deleted());
    RETURN_IF_ERROR(database_->Flush());
    for (const std::string& space : spaces) {
      if (const Family family = database_->Find(space)) RETURN_IF_ERROR(database_->Compact(family));
    }
    const MutexLock writing(write_mutex_);
    const std::vector<Entry> notes = NoteManifest();
    return notes.empty() || !last_write_succeeded_ ? Ok()
                                                   : database_->Write({}, notes, /*sync=*/false);
  }

  Status Remove(const std::string& space) override {
    const ReaderLock lock(reopening_);
    const MutexLock writing(write_mutex_);
    RETURN_IF_ERROR(writable_);
    RETURN_IF_ERROR(Deleted());
    return database_->Remove(space);
  }

  DiskUsage Measure() override {
    constexpr std::int64_t kPageBytes = 4096;
    const ReaderLock lock(reopening_);
    DiskUsage usage;
    for (const std::filesystem::path& folder :
         {options_.folder, options_.folder / kDamagedFolder}) {
      for (const std::string& name : Files(folder)) {
        std::uint64_t size = 0;
        if (!env_.GetFileSize(folder / name, &size).ok()) continue;
        const auto bytes =
            (static_cast<std::int64_t>(size) + kPageBytes - 1) / kPageBytes * kPageBytes;
        usage.total += bytes;
        if (folder == options_.folder && IsWriteAheadFile(name)) usage.unflushed_bytes += bytes;
      }
    }
    if (!database_) return usage;
    for (const Family& family : database_->All())
      usage.spaces[family->GetName()] = database_->Measure(family);
    return usage;
  }

  VolumeRoom CheckVolume() override {
    if (options_.read_only) return {};
    return options_.for_command ? reserve_.Room() : reserve_.Check();
  }
  void ReleaseCommandReserve() override { reserve_.ReleaseForCommand(); }

  Status CheckFiles() override {
    const ReaderLock lock(reopening_);
    return watch_ ? HandleMissingFiles() : Ok();
  }

  Status Verify() override {
    const ReaderLock lock(reopening_);
    if (!database_) return writable_;
    RETURN_IF_ERROR(ConvertRead(database_->db().VerifyChecksum()));
    const MutexLock writing(write_mutex_);
    if (!options_.read_only || witness_->files_whole() == 2) return Ok();
    return Fail(Code::kDataLoss,
                "one of the two witness files is torn or damaged, which costs no event; the relay "
                "rewrites it when it starts");
  }

 private:
  std::vector<std::string> Files(const std::filesystem::path& folder) {
    std::vector<std::string> names;
    env_.GetChildren(folder, &names).PermitUncheckedError();
    return names;
  }

  // Empty unless the manifest may have changed since the last call.
  std::vector<Entry> NoteManifest() ABSL_SHARED_LOCKS_REQUIRED(reopening_)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    const std::uint64_t changes = watch_->changes();
    if (std::exchange(noted_changes_, changes) == changes) return {};
    return {{kManifestKey, database_->DescribeManifest()}};
  }

  static Status CheckManifest(Database& database, const std::string& name,
                              std::string_view content) {
    ASSIGN_OR_RETURN(const auto noted, database.Get(kMetaSpace, kManifestKey));
    if (!noted || !noted->starts_with(name + " ") ||
        IsWholeThrough(content, ParseNumber(noted->substr(name.size() + 1)).value_or(0)))
      return Ok();
    return StoreDamage("the end of the manifest is missing");
  }

  Status Deleted() {
    const MutexLock lock(missing_mutex_);
    return deleted_;
  }

  Status HandleMissingFiles() ABSL_SHARED_LOCKS_REQUIRED(reopening_) {
    const MutexLock lock(missing_mutex_);
    const std::vector<std::string> missing = watch_->Missing();
    if (missing.empty()) return deleted_;
    // What the write-ahead files held is still in memory, and a flush writes it to new files.
    if (deleted_.ok() && std::ranges::all_of(missing, IsWriteAheadFile) &&
        database_->Flush().ok() && std::ranges::all_of(watch_->Missing(), IsWriteAheadFile)) {
      if (std::exchange(last_replaced_, missing.back()) != missing.back())
        options_.on_file_replaced(missing.back());
      return Ok();
    }
    watch_->Restore(watch_->Missing());
    deleted_.Update(StoreDamage(fmt::format("{} missing, such as {}",
                                            Counted(std::ssize(missing), "file"), missing.front()),
                                Damage::kDeletedFiles));
    return deleted_;
  }

  // It reads the store before it opens it for writing, since that deletes whatever RocksDB could
  // not read. After a failure that is not damage, the database is open for reading if it can be.
  Status Reopen() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reopening_, write_mutex_) {
    witness_.emplace(env_, options_.folder);
    const std::vector<std::string> files = Files(options_.folder);
    if (!options_.being_rebuilt && std::ranges::count(files, kSalvageFolder) > 0) {
      return StoreDamage("a salvage was interrupted");
    }
    const bool exists = std::ranges::count(files, "CURRENT") > 0;
    if (exists) {
      RETURN_IF_ERROR(OpenForReading());
    } else if (witness_->files_found() > 0 || std::ranges::any_of(files, HoldsRecords)) {
      return StoreDamage("the file CURRENT is missing", Damage::kDeletedFiles);
    }
    if (options_.read_only) {
      if (exists) return Fail(Code::kFailedPrecondition, "the log is open for reading only");
      return Fail(Code::kNotFound, "there is no log in {}", options_.folder.string());
    }
    reserve_.ReleaseForRelay();
    if (reserve_.FreeBytes() < kLeastToWrite)
      return Fail(Code::kResourceExhausted, "the volume is full");

    database_.reset();
    Status status = OpenForWriting(exists);
    if (!status.ok() && exists && !IsStoreDamage(status)) RETURN_IF_ERROR(OpenForReading());
    return status;
  }

  Status OpenForWriting(bool exists) ABSL_EXCLUSIVE_LOCKS_REQUIRED(reopening_, write_mutex_) {
    auto watch = std::make_unique<FileWatch>(env_, options_.folder);
    RocksOptions options = options_;
    options.env = watch->env();
    const bool short_of_space = reserve_.FreeBytes() < 8 * WriteBufferSize(options_);
    ASSIGN_OR_RETURN(auto database,
                     Database::Open(options, !exists          ? Database::Access::kCreate
                                             : short_of_space ? Database::Access::kWriteWithoutFlush
                                                              : Database::Access::kWrite));
    RETURN_IF_ERROR(witness_->OpenForWriting());
    watch_ = std::move(watch);
    noted_changes_ = 0;
    database_ = std::move(database);
    return Ok();
  }

  Status OpenForReading() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reopening_, write_mutex_) {
    std::string text;
    RETURN_IF_ERROR(
        ConvertRead(rocksdb::ReadFileToString(&env_, options_.folder / "CURRENT", &text)));
    const std::string manifest = text.substr(0, text.find('\n'));
    const std::vector<std::string> files = Files(options_.folder);
    if (std::ranges::count(files, manifest) == 0) return StoreDamage("CURRENT names no manifest");
    RETURN_IF_ERROR(
        ConvertRead(rocksdb::ReadFileToString(&env_, options_.folder / manifest, &text)));
    if (HasDamagedLength(text)) return StoreDamage("a record of the manifest has a wrong length");
    if (HasForeignType(text)) return StoreDamage(manifest + " has a record that is wrong");
    bool has_wrong_record = false;
    for (const std::string& name : files | std::views::filter(IsWriteAheadFile)) {
      std::string records;
      RETURN_IF_ERROR(
          ConvertRead(rocksdb::ReadFileToString(&env_, options_.folder / name, &records)));
      if (HasForeignType(records)) return StoreDamage(name + " has a record that is wrong");
      has_wrong_record |= DamagedThrough(records) > 0;
    }

    ASSIGN_OR_RETURN(auto database, Database::Open(options_, Database::Access::kRead));
    RETURN_IF_ERROR(CheckManifest(*database, manifest, text));
    const rocksdb::Status read = database->db().Get({}, kCommitsKey, &text);
    if (!read.IsNotFound()) RETURN_IF_ERROR(ConvertRead(read));
    commits_ = read.ok() ? std::strtoull(text.c_str(), nullptr, 10) : 0;
    const std::optional<WitnessRecord>& witnessed = witness_->latest();
    if (!witnessed && commits_ > 0) return StoreDamage("both witness files are gone or damaged");
    if (witnessed && witnessed->commits > commits_) {
      return StoreDamage(fmt::format("{} commits were synced, and only {} can be read",
                                     witnessed->commits, commits_),
                         std::ranges::any_of(files, IsWriteAheadFile) ? Damage::kCorruption
                                                                      : Damage::kDeletedFiles);
    }
    // After a power cut, the witness may lack the last second's commits.
    if (has_wrong_record) return StoreDamage("a write-ahead file has a record that is wrong");
    database_ = std::move(database);
    return Ok();
  }

  const RocksOptions options_;
  rocksdb::Env& env_;
  Reserve reserve_;

  SharedMutex reopening_;  // held exclusively only while the database is replaced
  std::unique_ptr<FileWatch> watch_ ABSL_GUARDED_BY(reopening_);  // null unless it is writable
  std::unique_ptr<Database> database_ ABSL_GUARDED_BY(reopening_);
  Status writable_ ABSL_GUARDED_BY(reopening_);  // never Ok without database_

  Mutex write_mutex_ ABSL_ACQUIRED_AFTER(reopening_);
  std::optional<Witness> witness_ ABSL_GUARDED_BY(write_mutex_);
  std::uint64_t commits_ ABSL_GUARDED_BY(write_mutex_) = 0;

  std::uint64_t noted_changes_ ABSL_GUARDED_BY(write_mutex_) = 0;
  bool last_write_succeeded_ ABSL_GUARDED_BY(write_mutex_) = true;

  Mutex missing_mutex_ ABSL_ACQUIRED_AFTER(write_mutex_);
  Status deleted_ ABSL_GUARDED_BY(missing_mutex_);  // once it is a failure, it stays one
  std::string last_replaced_ ABSL_GUARDED_BY(missing_mutex_);
};

}  // namespace

Result<std::unique_ptr<Engine>> OpenRocksEngine(RocksOptions options) {
  if (options.env == nullptr) options.env = rocksdb::Env::Default();
  std::error_code unknown;
  const std::uintmax_t volume = std::filesystem::space(options.folder, unknown).capacity;
  if (!unknown && volume > 0 && std::cmp_less(volume, options.max_size)) {
    options.max_size = static_cast<std::int64_t>(volume);
  }
  auto engine = std::make_unique<RocksEngine>(std::move(options));
  RETURN_IF_ERROR(engine->Open());
  return engine;
}

}  // namespace forebay::storage
