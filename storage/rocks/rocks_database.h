// An open RocksDB database and its column families, tuned for blocks that are written once.
#pragma once

#include <rocksdb/db.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "storage/rocks/rocks_engine.h"

namespace forebay::storage {

std::int64_t WriteBufferSize(const RocksOptions& options);

// Thread-safe.
class Database {
 public:
  // Whoever holds one may go on reading it after it has been removed.
  using Family = std::shared_ptr<rocksdb::ColumnFamilyHandle>;
  enum class Access {
    kRead,
    kWrite,
    kWriteWithoutFlush,  // needs the least free space
    kCreate,
  };

  // A torn or damaged write-ahead file is read up to that point: the caller must judge the result.
  static Result<std::unique_ptr<Database>> Open(const RocksOptions& options, Access access);

  rocksdb::DB& db() { return *db_; }
  // Null if there is none.
  Family Find(const std::string& space);

  std::vector<Family> All();

  // Creates the spaces that `batch` needs.
  Status CreateSpaces(std::span<const Mutation> batch);
  // `notes` go into the default space, in the same atomic write.
  Status Write(std::span<const Mutation> batch, std::span<const Entry> notes, bool sync);
  // The manifest's name and how many bytes of it are synced, with a space between them.
  std::string DescribeManifest();
  Result<std::optional<std::string>> Get(const std::string& space, const std::string& key);
  Result<std::vector<Entry>> Scan(const std::string& space, const KeyRange& range,
                                  std::size_t limit);

  DiskUsage::Space Measure(const Family& family);
  // Writes every column family's memory to files. Only then can the write-ahead files go.
  Status Flush();
  // Gives the room of deleted keys back, also where live ones pin their blob files.
  Status Compact(const Family& family);
  // Not at the same time as a Write.
  Status Remove(const std::string& space);

 private:
  explicit Database(RocksOptions options);
  Result<Family> FindOrCreate(const std::string& space);

  const RocksOptions options_;
  const rocksdb::ColumnFamilyOptions space_options_;
  std::unique_ptr<rocksdb::DB> db_;
  Mutex mutex_;
  std::map<std::string, Family> families_ ABSL_GUARDED_BY(mutex_);  // released before db_
};

}  // namespace forebay::storage
