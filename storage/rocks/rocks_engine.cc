#include "storage/rocks/rocks_engine.h"

#include <rocksdb/env.h>

#include <algorithm>
#include <shared_mutex>

#include "storage/rocks/reserve.h"
#include "storage/rocks/rocks_database.h"
#include "storage/rocks/rocks_log_format.h"
#include "storage/rocks/rocks_status.h"
#include "storage/rocks/witness.h"

namespace forebay::storage {
namespace {

using Family = Database::Family;

// Holds the number of synced commits, in decimal.
constexpr const char* kCommitsKey = "#";
constexpr std::int64_t kPageBytes = 4096;

class RocksEngine final : public Engine {
 public:
  explicit RocksEngine(RocksOptions options)
      : options_(std::move(options)),
        env_(*options_.env),
        reserve_(env_, options_.folder, 4 * WriteBufferSize(options_)) {}

  Status Open() {
    const Status status = Recover();
    // What can be read can be drained, however full the disk.
    return database_ ? Ok() : status;
  }

  Status Write(std::span<const Mutation> batch, Sync sync, std::string_view summary) override {
    const std::shared_lock lock(reopening_);
    RETURN_IF_ERROR(writable_);
    rocksdb::WriteBatch writes;
    for (const Mutation& mutation : batch) {
      ASSIGN_OR_RETURN(Family * family, database_->FindOrCreate(mutation.space));
      RETURN_IF_ERROR(Convert(Add(mutation, family, writes)));
    }
    rocksdb::WriteOptions options;
    options.sync = sync != Sync::kNo;
    if (options.sync) RETURN_IF_ERROR(Convert(writes.Put(kCommitsKey, std::to_string(++commits_))));
    RETURN_IF_ERROR(Convert(database_->db().Write(options, &writes)));
    return sync == Sync::kNo ? Ok() : witness_->Record(commits_, summary, sync == Sync::kYes);
  }

  Status Recover() override {
    const std::unique_lock lock(reopening_);
    database_.reset();
    writable_ = Reopen();
    return writable_;
  }

  Result<std::optional<std::string>> Get(const std::string& space,
                                         const std::string& key) override {
    const std::shared_lock lock(reopening_);
    if (!database_) return writable_;
    Family* family = database_->Find(space);
    if (family == nullptr) return std::nullopt;
    std::string value;
    rocksdb::ReadOptions options;
    rocksdb::Status status = database_->db().Get(options, family, key, &value);
    // Damage to one blob harms no other. The value's own checksum will judge it.
    if (status.IsCorruption() && status.ToString().find("lob ") != std::string::npos) {
      options.verify_checksums = false;
      status = database_->db().Get(options, family, key, &value);
    }
    if (status.IsNotFound()) return std::nullopt;
    RETURN_IF_ERROR(ConvertRead(status));
    return value;
  }

  Result<std::vector<Entry>> Scan(const std::string& space, const KeyRange& range,
                                  std::size_t limit) override {
    const std::shared_lock lock(reopening_);
    if (!database_) return writable_;
    std::vector<Entry> entries;
    Family* family = database_->Find(space);
    if (family == nullptr) return entries;
    const rocksdb::Slice until(range.until);
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &until;
    const std::unique_ptr<rocksdb::Iterator> cursor(database_->db().NewIterator(options, family));
    for (cursor->Seek(range.from); cursor->Valid(); cursor->Next()) {
      entries.push_back({cursor->key().ToString(), cursor->value().ToString()});
      if (entries.size() == limit) break;
    }
    RETURN_IF_ERROR(ConvertRead(cursor->status()));
    return entries;
  }

  std::vector<std::string> Spaces() override {
    const std::shared_lock lock(reopening_);
    std::vector<std::string> names;
    if (!database_) return names;
    for (const Family* family : database_->All()) names.push_back(family->GetName());
    return names;
  }

  Status Reclaim(const std::vector<std::string>& spaces) override {
    const std::shared_lock lock(reopening_);
    RETURN_IF_ERROR(writable_);
    // RocksDB's write-ahead file goes only when every column family has been flushed.
    RETURN_IF_ERROR(Convert(database_->db().Flush({}, database_->All())));
    for (const std::string& space : spaces) {
      if (Family* family = database_->Find(space)) RETURN_IF_ERROR(database_->Compact(family));
    }
    return Ok();
  }

  DiskUsage Measure() override {
    const std::shared_lock lock(reopening_);
    DiskUsage usage;
    for (const std::string& name : Files()) {
      std::uint64_t size = 0;
      if (!env_.GetFileSize(options_.folder / name, &size).ok()) continue;
      usage.total += (static_cast<std::int64_t>(size) + kPageBytes - 1) / kPageBytes * kPageBytes;
    }
    if (!database_) return usage;
    for (Family* family : database_->All()) {
      for (const char* property : {"rocksdb.total-sst-files-size", "rocksdb.total-blob-file-size",
                                   "rocksdb.cur-size-all-mem-tables"}) {
        std::uint64_t bytes = 0;
        database_->db().GetIntProperty(family, property, &bytes);
        usage.by_space[family->GetName()] += static_cast<std::int64_t>(bytes);
      }
    }
    return usage;
  }

  std::int64_t Spare() override { return options_.read_only ? 0 : reserve_.Tend(); }

  Status Verify() override {
    const std::shared_lock lock(reopening_);
    if (!database_) return writable_;
    RETURN_IF_ERROR(ConvertRead(database_->db().VerifyChecksum()));
    if (!options_.read_only || witness_->files_whole() == 2) return Ok();
    return Fail(Code::kDataLoss,
                "one of the two witness files is torn or damaged, which costs no event; the relay "
                "rewrites it when it starts");
  }

 private:
  static rocksdb::Status Add(const Mutation& mutation, Family* family, rocksdb::WriteBatch& to) {
    if (mutation.kind == Mutation::Kind::kPut) return to.Put(family, mutation.key, mutation.value);
    if (mutation.kind == Mutation::Kind::kDelete) return to.Delete(family, mutation.key);
    return to.DeleteRange(family, mutation.key, mutation.value);
  }

  std::vector<std::string> Files() {
    std::vector<std::string> names;
    env_.GetChildren(options_.folder, &names).PermitUncheckedError();
    return names;
  }

  // Looks before it writes, since opening for writing deletes whatever RocksDB could not read.
  // After a failure that is not damage, the database is open for reading if it can be.
  Status Reopen() {
    witness_.emplace(env_, options_.folder);
    const std::vector<std::string> files = Files();
    if (!options_.being_rebuilt && std::ranges::count(files, kSalvageFolder) > 0) {
      return StoreDamage("a salvage was interrupted");
    }
    const bool exists = std::ranges::count(files, "CURRENT") > 0;
    if (exists) {
      RETURN_IF_ERROR(Inspect());
    } else if (witness_->files_found() > 0 || std::ranges::any_of(files, HoldsRecords)) {
      return StoreDamage("the file CURRENT is missing");
    }
    if (options_.read_only) {
      if (exists) return Fail(Code::kFailedPrecondition, "the log is open for reading only");
      return Fail(Code::kNotFound, "there is no log in {}", options_.folder.string());
    }
    if (!reserve_.MakeRoom()) return Fail(Code::kResourceExhausted, "the volume is full");

    database_.reset();
    auto opened =
        Database::Open(options_, exists ? Database::Access::kWrite : Database::Access::kCreate);
    Status status = opened.ok() ? witness_->OpenForWriting() : opened.status();
    if (opened.ok()) database_ = *std::move(opened);
    if (!database_ && exists && !IsStoreDamage(status)) RETURN_IF_ERROR(Inspect());
    return status;
  }

  Status Inspect() {
    std::string text;
    RETURN_IF_ERROR(
        ConvertRead(rocksdb::ReadFileToString(&env_, options_.folder / "CURRENT", &text)));
    const std::string manifest = text.substr(0, text.find('\n'));
    if (std::ranges::count(Files(), manifest) == 0) return StoreDamage("CURRENT names no manifest");
    RETURN_IF_ERROR(
        ConvertRead(rocksdb::ReadFileToString(&env_, options_.folder / manifest, &text)));
    if (HasDamagedLength(text)) return StoreDamage("a record of the manifest has a wrong length");

    ASSIGN_OR_RETURN(auto database, Database::Open(options_, Database::Access::kRead));
    const rocksdb::Status read = database->db().Get({}, kCommitsKey, &text);
    if (!read.IsNotFound()) RETURN_IF_ERROR(ConvertRead(read));
    commits_ = read.ok() ? std::strtoull(text.c_str(), nullptr, 10) : 0;
    const std::optional<WitnessRecord>& latest = witness_->latest();
    if (!latest && commits_ > 0) return StoreDamage("both witness files are gone or damaged");
    if (latest && latest->commits > commits_) {
      return StoreDamage(fmt::format("{} commits were synced, and only {} can be read",
                                     latest->commits, commits_));
    }
    database_ = std::move(database);
    return Ok();
  }

  const RocksOptions options_;
  rocksdb::Env& env_;
  Reserve reserve_;
  std::shared_mutex reopening_;  // exclusive only while the rest are replaced
  std::unique_ptr<Database> database_;
  Status writable_;  // never Ok without database_
  std::optional<Witness> witness_;
  std::uint64_t commits_ = 0;
};

}  // namespace

bool HoldsRecords(const std::string& file_name) {
  return file_name.ends_with(".sst") || file_name.ends_with(".blob") || file_name.ends_with(".log");
}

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
