#include "storage/rocks_engine.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "storage/budget.h"

namespace forebay::storage {
namespace {

using Family = rocksdb::ColumnFamilyHandle;

constexpr std::int64_t kKiB = 1024;
constexpr std::int64_t kMiB = 1024 * kKiB;

Status Convert(const rocksdb::Status& status) {
  if (status.ok()) return Ok();
  Code code = Code::kUnavailable;
  if (status.IsCorruption()) code = Code::kDataLoss;
  if (status.IsNoSpace()) code = Code::kResourceExhausted;
  return Fail(code, "{}", status.ToString());
}

// RocksDB's own log would grow outside our control and write while the relay is idle.
class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

std::int64_t WriteBufferSize(const RocksOptions& options) {
  return std::clamp(options.max_size / 64, 256 * kKiB, 4 * kMiB);
}

rocksdb::DBOptions StoreOptions(const RocksOptions& options) {
  rocksdb::DBOptions store;
  if (options.env != nullptr) store.env = options.env;
  store.create_missing_column_families = true;
  // The default mode drops synced writes behind a bad checksum and reports success.
  store.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  store.info_log = std::make_shared<SilentLogger>();
  store.stats_dump_period_sec = 0;
  store.stats_persist_period_sec = 0;
  store.max_open_files = 64;
  store.table_cache_numshardbits = 0;
  store.max_file_opening_threads = 1;
  store.skip_stats_update_on_db_open = true;
  store.max_background_jobs = 2;
  store.max_bgerror_resume_count = 0;
  store.allow_fallocate = false;
  store.db_write_buffer_size = 3 * WriteBufferSize(options);
  store.max_total_wal_size = 4 * WriteBufferSize(options);
  store.max_manifest_file_size = std::max(128 * kKiB, options.max_size / 4096);
  store.writable_file_max_buffer_size = 256 * kKiB;
  return store;
}

rocksdb::ColumnFamilyOptions SpaceOptions(const RocksOptions& options) {
  rocksdb::ColumnFamilyOptions space;
  space.write_buffer_size = WriteBufferSize(options);
  space.arena_block_size = 64 * kKiB;
  space.target_file_size_base = 4 * kMiB;
  space.max_bytes_for_level_base = 32 * kMiB;
  space.level0_file_num_compaction_trigger = 8;
  space.compression = rocksdb::kNoCompression;
  space.ttl = 0;
  space.enable_blob_files = true;
  space.min_blob_size = kKiB;
  space.blob_file_size = 2 * WriteBufferSize(options);
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(2 * kMiB, 0);
  space.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return space;
}

// An open database and its column families.
class Database {
 public:
  static Result<std::unique_ptr<Database>> Open(const RocksOptions& options) {
    auto self = std::unique_ptr<Database>(new Database(SpaceOptions(options)));
    rocksdb::DBOptions store = StoreOptions(options);
    const std::string path = options.folder;
    std::vector<std::string> names = {rocksdb::kDefaultColumnFamilyName};
    if (store.env->FileExists(path + "/CURRENT").ok()) {
      RETURN_IF_ERROR(Convert(rocksdb::DB::ListColumnFamilies(store, path, &names)));
    } else {
      store.create_if_missing = true;
    }
    std::vector<rocksdb::ColumnFamilyDescriptor> spaces;
    spaces.reserve(names.size());
    for (const std::string& name : names) spaces.emplace_back(name, self->space_options_);
    std::vector<Family*> handles;
    rocksdb::DB* db = nullptr;
    RETURN_IF_ERROR(Convert(options.read_only
                                ? rocksdb::DB::OpenForReadOnly(store, path, spaces, &handles, &db)
                                : rocksdb::DB::Open(store, path, spaces, &handles, &db)));
    self->db_.reset(db);
    for (Family* handle : handles) self->families_[handle->GetName()].reset(handle);
    return self;
  }

  rocksdb::DB& db() { return *db_; }

  Family* Find(const std::string& space) {
    const std::scoped_lock lock(mutex_);
    const auto found = families_.find(space);
    return found == families_.end() ? nullptr : found->second.get();
  }

  Result<Family*> FindOrCreate(const std::string& space) {
    if (Family* family = Find(space)) return family;
    Family* created = nullptr;
    RETURN_IF_ERROR(Convert(db_->CreateColumnFamily(space_options_, space, &created)));
    const std::scoped_lock lock(mutex_);
    families_[space].reset(created);
    return created;
  }

  std::vector<Family*> All() {
    const std::scoped_lock lock(mutex_);
    std::vector<Family*> all;
    all.reserve(families_.size());
    for (const auto& [name, family] : families_) all.push_back(family.get());
    return all;
  }

 private:
  explicit Database(rocksdb::ColumnFamilyOptions options) : space_options_(std::move(options)) {}

  const rocksdb::ColumnFamilyOptions space_options_;
  std::unique_ptr<rocksdb::DB> db_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Family>> families_;  // released before db_
};

// A blob file lives while any key points into it, so a lane that stands still pins files that are
// mostly garbage. Returns the fraction of the oldest files to rewrite next, or 0 if not worthwhile.
double BlobFilesToRewrite(const std::vector<rocksdb::BlobMetaData>& files,
                          const RocksOptions& options) {
  std::int64_t live = 0;
  std::int64_t garbage = 0;
  std::size_t chosen = 0;
  for (const rocksdb::BlobMetaData& file : files) {
    live += static_cast<std::int64_t>(file.total_blob_bytes - file.garbage_blob_bytes);
    garbage += static_cast<std::int64_t>(file.garbage_blob_bytes);
    // The copies exist beside the originals for a moment, and must fit in the headroom.
    if (chosen == 0 || live <= Headroom(options.max_size) / 4) ++chosen;
  }
  if (garbage < std::max(2 * WriteBufferSize(options), live / 4)) return 0;
  return std::min(1.0, (static_cast<double>(chosen) + 0.5) / static_cast<double>(files.size()));
}

class RocksEngine final : public Engine {
 public:
  explicit RocksEngine(RocksOptions options) : options_(std::move(options)) {}

  Status Write(std::span<const Mutation> batch, Sync sync) override {
    const std::shared_lock lock(reopening_);
    if (!database_) return Closed();
    rocksdb::WriteBatch writes;
    for (const Mutation& mutation : batch) {
      ASSIGN_OR_RETURN(Family * family, database_->FindOrCreate(mutation.space));
      RETURN_IF_ERROR(Convert(Add(mutation, family, writes)));
    }
    rocksdb::WriteOptions options;
    options.sync = sync == Sync::kYes;
    return Convert(database_->db().Write(options, &writes));
  }

  Status Recover() override {
    const std::unique_lock lock(reopening_);
    database_.reset();
    ASSIGN_OR_RETURN(database_, Database::Open(options_));
    return Ok();
  }

  Result<std::optional<std::string>> Get(const std::string& space,
                                         const std::string& key) override {
    const std::shared_lock lock(reopening_);
    if (!database_) return Closed();
    Family* family = database_->Find(space);
    if (family == nullptr) return std::nullopt;
    std::string value;
    const rocksdb::Status status = database_->db().Get({}, family, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    RETURN_IF_ERROR(Convert(status));
    return value;
  }

  Result<std::vector<Entry>> Scan(const std::string& space, const KeyRange& range,
                                  std::size_t limit) override {
    const std::shared_lock lock(reopening_);
    if (!database_) return Closed();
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
    RETURN_IF_ERROR(Convert(cursor->status()));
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
    if (!database_) return Closed();
    // RocksDB's write-ahead file goes only when every column family has been flushed.
    RETURN_IF_ERROR(Convert(database_->db().Flush({}, database_->All())));
    for (const std::string& space : spaces) {
      if (Family* family = database_->Find(space)) RETURN_IF_ERROR(Compact(family));
    }
    return Ok();
  }

  DiskUsage Measure() override {
    const std::shared_lock lock(reopening_);
    DiskUsage usage;
    std::error_code error;
    for (std::filesystem::directory_iterator file(options_.folder, error), end;
         !error && file != end; file.increment(error)) {
      std::error_code gone;
      const auto size = static_cast<std::int64_t>(file->file_size(gone));
      if (!gone) usage.total += (size + 4 * kKiB - 1) / (4 * kKiB) * (4 * kKiB);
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

 private:
  static Status Closed() { return Fail(Code::kUnavailable, "the store could not be reopened"); }

  static rocksdb::Status Add(const Mutation& mutation, Family* family, rocksdb::WriteBatch& to) {
    if (mutation.kind == Mutation::Kind::kPut) return to.Put(family, mutation.key, mutation.value);
    if (mutation.kind == Mutation::Kind::kDelete) return to.Delete(family, mutation.key);
    return to.DeleteRange(family, mutation.key, mutation.value);
  }

  Status Compact(Family* family) {
    constexpr int kMaxPasses = 16;
    rocksdb::CompactRangeOptions options;
    options.exclusive_manual_compaction = false;
    options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
    for (int pass = 0; pass < kMaxPasses; ++pass) {
      RETURN_IF_ERROR(Convert(database_->db().CompactRange(options, family, nullptr, nullptr)));
      rocksdb::ColumnFamilyMetaData files;
      database_->db().GetColumnFamilyMetaData(family, &files);
      options.blob_garbage_collection_policy = rocksdb::BlobGarbageCollectionPolicy::kForce;
      options.blob_garbage_collection_age_cutoff = BlobFilesToRewrite(files.blob_files, options_);
      if (options.blob_garbage_collection_age_cutoff == 0) break;
    }
    return Ok();
  }

  const RocksOptions options_;
  std::shared_mutex reopening_;  // exclusive only while database_ is replaced
  std::unique_ptr<Database> database_;
};

}  // namespace

Result<std::unique_ptr<Engine>> OpenRocksEngine(const RocksOptions& options) {
  auto engine = std::make_unique<RocksEngine>(options);
  RETURN_IF_ERROR(engine->Recover());
  return engine;
}

}  // namespace forebay::storage
