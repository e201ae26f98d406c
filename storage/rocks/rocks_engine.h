// The Engine that ships: RocksDB, with a column family for each space and blocks in blob files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "storage/log/engine.h"

namespace rocksdb {
class Env;
}

namespace forebay::storage {

// While this subfolder exists, the store is incomplete.
inline const std::string kSalvageFolder = "salvaging";

struct RocksOptions {
  std::filesystem::path folder;
  std::int64_t max_size = 0;    // the log's cap; buffers and files are sized to suit it
  bool read_only = false;       // undefined on a store that is being written: see FolderLock
  rocksdb::Env* env = nullptr;  // the machine's, unless a test supplies one
  bool being_rebuilt = false;   // by Salvage
};

// Creates the store if the folder holds no trace of one, unless read_only. On a volume too full to
// write to, it opens all the same, and writes fail until Recover finds room.
Result<std::unique_ptr<Engine>> OpenRocksEngine(RocksOptions options);

// True for the name of a table, blob or write-ahead file.
bool HoldsRecords(const std::string& file_name);

}  // namespace forebay::storage
