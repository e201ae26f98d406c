// The Engine that ships: RocksDB, with a column family for each space and blocks in blob files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "storage/engine.h"

namespace rocksdb {
class Env;
}

namespace forebay::storage {

struct RocksOptions {
  std::filesystem::path folder;
  std::int64_t max_size = 0;    // the log's cap; buffers and files are sized to suit it
  bool read_only = false;       // undefined on a store that is being written: see FolderLock
  rocksdb::Env* env = nullptr;  // the machine's, unless a test supplies one
};

// Creates the store if the folder holds none, unless read_only.
Result<std::unique_ptr<Engine>> OpenRocksEngine(const RocksOptions& options);

}  // namespace forebay::storage
