// Notices when another program deletes files of an open store. Writing to a deleted file succeeds,
// and so does syncing it, so nothing else would.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace rocksdb {
class Env;
}

namespace forebay::storage {

// True for the name of a table, blob or write-ahead file.
bool HoldsRecords(const std::string& file_name);
// True for those, and for every other file that RocksDB or the witness writes.
bool IsStoreFile(const std::string& file_name);

// Thread-safe.
class FileWatch {
 public:
  // Call it while no database is open on the folder. It expects the files that are there now.
  FileWatch(rocksdb::Env& env, const std::filesystem::path& folder);
  ~FileWatch();

  // RocksDB must use this, so that the watch learns of the files that it creates and deletes.
  rocksdb::Env* env() const { return env_.get(); }

  // Rises whenever RocksDB creates or deletes a file.
  std::uint64_t changes() const;
  // Looks only at the write-ahead files, and so is quick enough to follow every sync.
  bool WriteAheadFilesExist() const;
  // The names of all the files that should exist and do not.
  std::vector<std::string> Missing() const;
  // Copies back those of `names` that this process still has open, and the folder if that is gone.
  void Restore(const std::vector<std::string>& names) const;

 private:
  class FileSystem;

  const std::filesystem::path folder_;
  const Descriptor folder_handle_;  // follows the folder if it is renamed or deleted
  const std::shared_ptr<FileSystem> files_;
  const std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace forebay::storage
