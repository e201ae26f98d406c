// For a store with damage outside its blocks. Nothing else may have the folder open.
#pragma once

#include <filesystem>
#include <vector>

#include "storage/log/lane.h"
#include "storage/rocks/rocks_engine.h"

namespace forebay::storage {

struct Salvaged {
  std::vector<Skip> missing;  // the relay fetches these again, or records their loss
  std::filesystem::path original;
  std::int64_t unplaced_blocks = 0;  // whole, but of no known lane; they stay in `original`
};

enum class Keep {
  kEverything,  // needs as much free space again as the store takes
  // Deletes each file of blocks that was copied whole, and replaces what an earlier such salvage
  // kept.
  kWhatIsDamaged,
};

// Builds a new store in place from every record that is whole, and moves the old files into a
// subfolder. If it is interrupted, the store will not open until another call has finished the job.
Result<Salvaged> Salvage(RocksOptions options, Keep keep);

// True if the folder has any file of a store, whole or not.
bool HoldsStore(const std::filesystem::path& folder);

// What Salvage would find missing. It changes nothing.
Result<std::vector<Skip>> FindMissing(const std::filesystem::path& folder);

}  // namespace forebay::storage
