// The Engine that ships: RocksDB, with a column family for each space and blocks in blob files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "storage/log/engine.h"

namespace rocksdb {
class Env;
}

namespace forebay::storage {

// While this subfolder exists, the store is incomplete.
inline const std::string kSalvageFolder = "salvaging";

// The relay keeps the damaged files of its last salvage here.
inline const std::string kDamagedFolder = "damaged";

struct RocksOptions {
  std::filesystem::path folder;
  std::int64_t max_size = 0;    // the log's cap; buffers and files are sized to suit it
  bool read_only = false;       // undefined on a store that is being written: see FolderLock
  rocksdb::Env* env = nullptr;  // the machine's, unless a test supplies one
  bool being_rebuilt = false;   // by Salvage
  bool for_command = false;     // a command may not know the cap, and so writes no reserve
  // Another program deleted this write-ahead file, and its content has been written out again.
  std::function<void(const std::string& name)> on_file_replaced = [](const std::string&) {};
};

// Creates the store if the folder holds no trace of one, unless read_only. On a volume too full to
// write to, it opens all the same, and writes fail until Recover finds room.
Result<std::unique_ptr<Engine>> OpenRocksEngine(RocksOptions options);

}  // namespace forebay::storage
