#include "storage/rocks/rocks_database.h"

#include <rocksdb/env.h>
#include <rocksdb/table.h>

#include <algorithm>

#include "storage/log/records.h"
#include "storage/rocks/rocks_status.h"

namespace forebay::storage {
namespace {

constexpr std::int64_t kKiB = 1024;
constexpr std::int64_t kMiB = 1024 * kKiB;

// RocksDB's info log would grow outside our control and write while the relay is idle.
class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::DBOptions StoreOptions(const RocksOptions& options) {
  rocksdb::DBOptions store;
  store.env = options.env;
  store.create_missing_column_families = true;
  // The stricter modes refuse an ordinary torn write.
  store.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  store.info_log = std::make_shared<SilentLogger>();
  store.stats_dump_period_sec = 0;
  store.stats_persist_period_sec = 0;
  store.max_open_files = 64;
  store.table_cache_numshardbits = 0;
  store.max_file_opening_threads = 1;
  store.skip_stats_update_on_db_open = true;
  store.max_background_jobs = 2;
  store.max_bgerror_resume_count = 0;
  store.db_host_id = "";
  store.allow_fallocate = false;
  store.fail_if_options_file_error = false;  // nothing reads that file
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
  // No compaction may need much more room than the reserve gives.
  space.target_file_size_base = WriteBufferSize(options);
  space.max_compaction_bytes = 3 * WriteBufferSize(options);
  space.max_bytes_for_level_base = 4 * WriteBufferSize(options);
  space.level0_file_num_compaction_trigger = 8;
  space.compression = rocksdb::kNoCompression;
  space.ttl = 0;
  space.enable_blob_files = true;
  space.min_blob_size = kKiB;
  space.blob_file_size = 2 * WriteBufferSize(options);
  rocksdb::BlockBasedTableOptions table;
  table.block_restart_interval = 1;  // whole keys, which salvage can find
  // Later versions of RocksDB would write tables that earlier ones, and salvage, cannot read.
  table.format_version = 5;
  table.block_cache = rocksdb::NewLRUCache(2 * kMiB, 0);
  space.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return space;
}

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

rocksdb::Status Add(const Mutation& mutation, rocksdb::ColumnFamilyHandle* family,
                    rocksdb::WriteBatch& to) {
  if (mutation.kind == Mutation::Kind::kPut) return to.Put(family, mutation.key, mutation.value);
  if (mutation.kind == Mutation::Kind::kDelete) return to.Delete(family, mutation.key);
  return to.DeleteRange(family, mutation.key, mutation.value);
}

// Whatever RocksDB cannot make sense of in files that it wrote itself is damage.
Status ConvertOpen(const rocksdb::Status& status) {
  if (status.IsNotFound() || status.IsInvalidArgument() || status.IsNotSupported()) {
    return StoreDamage(status.ToString());
  }
  return Convert(status);
}

}  // namespace

std::int64_t WriteBufferSize(const RocksOptions& options) {
  return std::clamp(options.max_size / 64, 256 * kKiB, 4 * kMiB);
}

Database::Database(RocksOptions options)
    : options_(std::move(options)), space_options_(SpaceOptions(options_)) {}

Result<std::unique_ptr<Database>> Database::Open(const RocksOptions& options, Access access) {
  auto self = std::unique_ptr<Database>(new Database(options));
  rocksdb::DBOptions store = StoreOptions(options);
  store.create_if_missing = access == Access::kCreate;
  store.avoid_flush_during_recovery = access == Access::kWriteWithoutFlush;
  const std::string path = options.folder;
  std::vector<std::string> names = {kMetaSpace};
  if (access != Access::kCreate) {
    RETURN_IF_ERROR(ConvertOpen(rocksdb::DB::ListColumnFamilies(store, path, &names)));
  }
  std::vector<rocksdb::ColumnFamilyDescriptor> spaces;
  spaces.reserve(names.size());
  for (const std::string& name : names) {
    spaces.emplace_back(name, self->space_options_);
    spaces.back().options.enable_blob_files = name != kMetaSpace;
  }
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  rocksdb::DB* db = nullptr;
  RETURN_IF_ERROR(ConvertOpen(access == Access::kRead
                                  ? rocksdb::DB::OpenForReadOnly(store, path, spaces, &handles, &db)
                                  : rocksdb::DB::Open(store, path, spaces, &handles, &db)));
  self->db_.reset(db);
  const MutexLock lock(self->mutex_);
  for (auto* handle : handles) self->families_[handle->GetName()].reset(handle);
  return self;
}

Database::Family Database::Find(const std::string& space) {
  const MutexLock lock(mutex_);
  const auto found = families_.find(space);
  return found == families_.end() ? nullptr : found->second;
}

Result<Database::Family> Database::FindOrCreate(const std::string& space) {
  if (Family family = Find(space)) return family;
  rocksdb::ColumnFamilyHandle* created = nullptr;
  const rocksdb::Status status = db_->CreateColumnFamily(space_options_, space, &created);
  const Family family(created);  // a failure may leave one too
  RETURN_IF_ERROR(Convert(status));
  const MutexLock lock(mutex_);
  return families_[space] = family;
}

std::vector<Database::Family> Database::All() {
  const MutexLock lock(mutex_);
  std::vector<Family> all;
  all.reserve(families_.size());
  for (const auto& [name, family] : families_) all.push_back(family);
  return all;
}

Status Database::CreateSpaces(std::span<const Mutation> batch) {
  for (const Mutation& mutation : batch) RETURN_IF_ERROR(FindOrCreate(mutation.space).status());
  return Ok();
}

std::string Database::DescribeManifest() {
  std::vector<std::string> files;
  std::uint64_t bytes = 0;
  db_->GetLiveFiles(files, &bytes, /*flush_memtable=*/false).PermitUncheckedError();
  for (const std::string& file : files) {
    if (file.starts_with("/MANIFEST-")) return fmt::format("{} {}", file.substr(1), bytes);
  }
  return "";
}

Status Database::Write(std::span<const Mutation> batch, std::span<const Entry> notes, bool sync) {
  // Sized at once, since growing would hold a large block twice.
  std::size_t bytes = 128;
  for (const Mutation& mutation : batch) bytes += mutation.key.size() + mutation.value.size() + 16;
  rocksdb::WriteBatch writes(bytes);
  for (const Mutation& mutation : batch) {
    const Family family = Find(mutation.space);
    FOREBAY_CHECK(family != nullptr);
    RETURN_IF_ERROR(Convert(Add(mutation, family.get(), writes)));
  }
  for (const Entry& note : notes) RETURN_IF_ERROR(Convert(writes.Put(note.key, note.value)));
  rocksdb::WriteOptions options;
  options.sync = sync;
  return Convert(db_->Write(options, &writes));
}

Result<std::optional<std::string>> Database::Get(const std::string& space, const std::string& key) {
  const Family family = Find(space);
  if (family == nullptr) return std::nullopt;
  std::string value;
  rocksdb::ReadOptions options;
  rocksdb::Status status = db_->Get(options, family.get(), key, &value);
  // Damage to one blob harms no other, and the value's own checksum will show it.
  if (status.IsCorruption() && status.ToString().find("lob ") != std::string::npos) {
    options.verify_checksums = false;
    status = db_->Get(options, family.get(), key, &value);
  }
  if (status.IsNotFound()) return std::nullopt;
  RETURN_IF_ERROR(ConvertRead(status));
  return value;
}

Result<std::vector<Entry>> Database::Scan(const std::string& space, const KeyRange& range,
                                          std::size_t limit) {
  std::vector<Entry> entries;
  const Family family = Find(space);
  if (family == nullptr) return entries;
  const rocksdb::Slice until(range.until);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &until;
  const std::unique_ptr<rocksdb::Iterator> iterator(db_->NewIterator(options, family.get()));
  for (iterator->Seek(range.from); iterator->Valid(); iterator->Next()) {
    entries.push_back({iterator->key().ToString(), iterator->value().ToString()});
    if (entries.size() == limit) break;
  }
  RETURN_IF_ERROR(ConvertRead(iterator->status()));
  return entries;
}

DiskUsage::Space Database::Measure(const Family& family) {
  const auto property = [&](const char* name) {
    std::uint64_t bytes = 0;
    db_->GetIntProperty(family.get(), name, &bytes);
    return static_cast<std::int64_t>(bytes);
  };
  const std::int64_t tables = property("rocksdb.total-sst-files-size");
  return {tables + property("rocksdb.total-blob-file-size") +
              property("rocksdb.cur-size-all-mem-tables"),
          tables};
}

Status Database::Flush() {
  const std::vector<Family> all = All();
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  handles.reserve(all.size());
  for (const Family& family : all) handles.push_back(family.get());
  return Convert(db_->Flush({}, handles));
}

Status Database::Remove(const std::string& space) {
  const Family family = Find(space);
  if (family == nullptr) return Ok();
  RETURN_IF_ERROR(Convert(db_->DropColumnFamily(family.get())));
  const MutexLock lock(mutex_);
  families_.erase(space);
  return Ok();
}

Status Database::Compact(const Family& family) {
  constexpr int kMaxPasses = 16;
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    RETURN_IF_ERROR(Convert(db_->CompactRange(options, family.get(), nullptr, nullptr)));
    rocksdb::ColumnFamilyMetaData files;
    db_->GetColumnFamilyMetaData(family.get(), &files);
    options.blob_garbage_collection_policy = rocksdb::BlobGarbageCollectionPolicy::kForce;
    options.blob_garbage_collection_age_cutoff = BlobFilesToRewrite(files.blob_files, options_);
    if (options.blob_garbage_collection_age_cutoff == 0) break;
  }
  return Ok();
}

}  // namespace forebay::storage
