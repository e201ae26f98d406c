// An open RocksDB database and its column families, tuned for blocks that are written once.
#pragma once

#include <rocksdb/db.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "storage/rocks/rocks_engine.h"

namespace forebay::storage {

std::int64_t WriteBufferSize(const RocksOptions& options);

// Thread-safe.
class Database {
 public:
  using Family = rocksdb::ColumnFamilyHandle;
  enum class Access { kRead, kWrite, kCreate };

  // A torn or damaged write-ahead file is read up to that point: the witness must judge the result.
  static Result<std::unique_ptr<Database>> Open(const RocksOptions& options, Access access);

  rocksdb::DB& db() { return *db_; }
  // Null if there is none.
  Family* Find(const std::string& space);
  Result<Family*> FindOrCreate(const std::string& space);
  std::vector<Family*> All();

  // Gives the room of deleted keys back, also where live ones pin their blob files.
  Status Compact(Family* family);

 private:
  explicit Database(RocksOptions options);

  const RocksOptions options_;
  const rocksdb::ColumnFamilyOptions space_options_;
  std::unique_ptr<rocksdb::DB> db_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Family>> families_;  // released before db_
};

}  // namespace forebay::storage
